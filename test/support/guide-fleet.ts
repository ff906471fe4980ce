import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { bug, sha256 } from '@billet/contracts';
import { BILLET, Billet } from './billet';
import { Machine } from './machine';
import { DataCentre } from './namespaces';
import { SERVER_PATH } from './paths';

/** The fleet of docs/fleet.md, made by running that page's own commands. Its `billet` runs on the workstation. */
export class GuideFleet extends Billet {
  readonly centre = new DataCentre();
  readonly workstation: Machine;
  readonly servers: Machine[];
  readonly hosts: Machine[];

  constructor() {
    super();
    mkdirSync(join(this.folder, 'bin'));
    symlinkSync(BILLET, join(this.folder, 'bin/billet'));
    const env = { ...this.env, MACHINES: this.folder, PATH: `${join(this.folder, 'bin')}:${SERVER_PATH}` };
    const machine = (name: string, n: number): Machine =>
      new Machine(`10.6.0.${n}`, this.centre.addHost(name, { bridge: n > 4 }), env);
    this.workstation = new Machine('10.6.0.1', this.centre.front, env);
    this.servers = ['s1', 's2', 's3'].map((name, i) => machine(name, 2 + i));
    this.hosts = ['h1', 'h2'].map((name, i) => machine(name, 5 + i));
    this.prefix = ['ip', 'netns', 'exec', this.centre.front];
    this.env.BILLET_CREDENTIALS = join(this.workstation.root, 'fleet/operator.json');
  }

  get serviceCredentials(): string {
    return join(this.workstation.root, 'fleet/servers/10.6.0.2/service.json');
  }

  /** Each block of the guide that says where it runs. Returns what the last printed. */
  async follow(upTo = Infinity): Promise<string> {
    const where: Record<string, Machine[]> = {
      'your workstation': [this.workstation],
      'each server': this.servers,
      'one server': this.servers.slice(1, 2),
      'each host': this.hosts,
    };
    const blocks = [...readFileSync('docs/fleet.md', 'utf8').matchAll(/```sh\n# on (.*)\n([^]*?)```/g)].slice(0, upTo);
    let said: string[] = [];
    for (const [, place = '', script = ''] of blocks) {
      // As the guide says to for the second host, and as the agent says to on a machine without KVM.
      const adapted = (n: number): string =>
        script.replace('name: h1\nzone: z1', `name: h${n}\nzone: z${n}\naccelerator: tcg`);
      said = await Promise.all((where[place] ?? bug(place)).map((one, i) => one.run(adapted(i + 1))));
    }
    return said.join('');
  }

  /** `whole`: all three copies of the commands' stream are current. */
  async leaders(): Promise<{ bus: Machine; store: Machine; whole: boolean }> {
    const said = await this.workstation.run(`node ${resolve('test/support/leaders.mjs')} ${this.serviceCredentials}`);
    const { bus, store, whole } = JSON.parse(said) as { bus: string; store: string; whole: boolean };
    const at = (address: string): Machine =>
      this.servers.find((one) => one.address === address) ?? bug(`no server ${address}`);
    return { bus: at(bus), store: at(store), whole };
  }

  /** As a pulled cable: no connection is closed. */
  setLink({ namespace }: Machine, state: 'up' | 'down'): void {
    execFileSync('ip', ['-n', namespace, 'link', 'set', 'mgmt', state]);
  }

  close(): void {
    for (const machine of [this.workstation, ...this.servers, ...this.hosts]) machine.removed = true;
    this.centre.remove();
    for (const { root } of this.hosts)
      rmSync(join('/run/billet', sha256(join(root, 'var/lib/billet')).slice(0, 16)), { recursive: true, force: true });
    this.removeFolder();
  }
}
