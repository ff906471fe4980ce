import { type ChildProcess, spawn } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { sha256 } from '@billet/contracts';
import { Billet, type Running } from './billet';
import { DataCentre, within } from './namespaces';
import { eventually } from './wait';

export const BRIDGED_CLOUD = {
  azs: [{ name: 'z1' }, { name: 'z2' }],
  health: { host_timeout: '10m' },
  vm_types: [{ name: 'small', cloud_properties: { cpu: 1, ram: 128, disk: 200 } }],
  networks: [
    {
      name: 'default',
      subnets: [
        {
          azs: ['z1', 'z2'],
          range: '10.7.0.0/24',
          gateway: '10.7.0.1',
          dns: ['10.7.0.1'],
          static: ['10.7.0.200'],
          bridge: 'br0',
        },
      ],
    },
    { name: 'storage', subnets: [{ azs: ['z1', 'z2'], range: '10.7.1.0/24', bridge: 'br0' }] },
  ],
};

/** Separate services in a data centre of their own. The bus, the control plane, HAProxy and the CLI run on its front machine. */
export class BridgedFleet extends Billet {
  readonly centre = new DataCentre();
  readonly services = new Map<string, Running>();
  readonly hosts: Record<string, string> = {};
  bus!: ChildProcess;

  constructor() {
    super({ BILLET_NATS_URL: 'nats://10.6.0.1:4222' });
    this.env.BILLET_STORE = join(this.folder, 'events.db');
    this.prefix = ['ip', 'netns', 'exec', this.centre.front];
  }

  async serveControlPlane() {
    this.bus = this.atFront(
      'nats-server',
      '-c',
      this.write('host: 10.6.0.1\nmax_payload: 8MB\njetstream { store_dir: "." }\n', 'nats.conf'),
    );
    await eventually(async () => (await this.run('hosts')).stderr.includes('No service'));
    await this.serve('scheduler', this.prefix, 'scheduler');
    await Promise.all(['conductor', 'health-signal'].map((name) => this.serve(name, this.prefix, name)));
    await this.ok('update-cloud-config', this.write(BRIDGED_CLOUD));
  }

  /** `wrapper` goes before the agent's command. */
  async serveAgent(name: string, az: string, { bridge = true, ram = 1024, wrapper = [] as string[] } = {}) {
    const namespace = (this.hosts[name] ??= this.centre.addHost(name, { bridge }));
    const flags = [
      '--name',
      name,
      '--az',
      az,
      '--ram',
      String(ram),
      '--data',
      join(this.folder, name),
      '--accelerator',
      'tcg',
      '--migration-address',
      this.centre.addresses[name]!,
    ];
    await this.serve(name, ['ip', 'netns', 'exec', namespace, ...wrapper], 'compute-agent', ...flags);
    await eventually(async () => (await this.json('hosts')).some((host) => host.name === name));
  }

  async serve(name: string, prefix: string[], ...args: string[]) {
    const running = this.startUnder(prefix, ['serve', ...args]);
    this.services.set(name, running);
    await eventually(() => running.output.stderr.includes('"msg":"ready"') || running.child.exitCode !== null);
    if (running.child.exitCode !== null) throw new Error(`${name} did not start:\n${running.output.stderr}`);
  }

  async kill(...names: string[]) {
    await Promise.all(
      names.map((name) => (this.services.get(name)!.child.kill('SIGKILL'), this.services.get(name)!.ended)),
    );
  }

  atFront(...command: string[]) {
    return spawn('ip', ['netns', 'exec', this.centre.front, ...command], {
      cwd: this.folder,
      env: { PATH: `${process.env.PATH}:/usr/sbin` },
      stdio: ['pipe', 'pipe', 'ignore'],
    });
  }

  /** Runs a script in a guest that has the `SHELL` CGI program. */
  inGuest(ip: string, script: string) {
    const curl = ['curl', '-sS', '--noproxy', '*', '--http0.9', '-m', '100', '-d', script];
    return within(this.centre.front, ...curl, `http://${ip}:8080/cgi-bin/run`).trim();
  }

  /** The taps, nftables tables and resolvers that are on a host. */
  wiringOf(host: string) {
    const found = (pattern: RegExp, ...command: string[]) => within(this.hosts[host]!, ...command).match(pattern) ?? [];
    return [
      ...found(/\bbt\w{13}/g, 'ip', '-o', 'link'),
      ...found(/billet\w+/g, 'nft', 'list', 'tables'),
      ...found(/\S+:53/g, 'ss', '-Hlun'),
    ];
  }

  async task(...args: string[]) {
    const { status, stdout } = await this.run('-n', '--json', ...args);
    return { ok: status === 0, error: JSON.parse(stdout).error ?? '' };
  }

  close() {
    this.centre.remove();
    for (const host of Object.keys(this.hosts))
      rmSync(join('/run/billet', sha256(join(this.folder, host)).slice(0, 16)), { recursive: true, force: true });
    this.removeFolder();
  }
}
