import { readFileSync } from 'node:fs';
import { BilletClient } from '@billet/client';
import { bug, type CommandDraft } from '@billet/contracts';
import { Billet, type Running } from '../support/billet';
import { cloudConfig, fileOf, group, manifestOf } from '../support/fixtures';
import { startMongo, startNats } from '../support/servers';
import { eventually } from '../support/wait';

export const HOST = { az: 'z1', cpu: 64, ram: 262_144, disk: 2_000_000 };

/** To its end. Following it would have its whole log sent. */
export async function carryOut(client: BilletClient, command: CommandDraft): Promise<void> {
  const { error } = await client.untilEnded(await client.submit(command));
  if (error !== null) throw new Error(error);
}

/** Each service a process of its own, on real NATS and on MongoDB with majority writes. */
export class BenchFleet {
  readonly services = new Map<string, Running>();
  private commands = 0;

  private constructor(
    readonly billet: Billet,
    readonly client: BilletClient,
    readonly store: string,
    private readonly flags: Record<string, string[]>,
  ) {}

  /** `simulated` is how many hosts an agent simulates. With none, there is no agent. */
  static async run<T>(simulated: number, use: (fleet: BenchFleet) => Promise<T>): Promise<T> {
    const [nats, mongo] = await Promise.all([startNats(), startMongo()]);
    const store = mongo.url('bench');
    const billet = new Billet({ BILLET_NATS_URL: nats.url, BILLET_STORE: store });
    // As the systemd unit has it.
    billet.nodeFlags = ['--max-semi-space-size=32'];
    // A folder for each service's CPU profile.
    if (process.env.PROFILE) billet.nodeFlags.push('--cpu-prof', `--cpu-prof-dir=${process.env.PROFILE}`);
    const images = ['1', '2'].map((version) => ({ os: 'app', version }));
    const simulate = ['--simulate', billet.write({ hosts: [{ name: 'h', count: simulated || 1, ...HOST }], images })];
    const agent: Record<string, string[]> =
      simulated > 0 ? { 'compute-agent': ['--data', billet.home, ...simulate] } : {};
    const flags = { scheduler: simulate, conductor: [], 'health-signal': [], ...agent };
    const fleet = new BenchFleet(billet, await BilletClient.connect(nats), store, flags);
    try {
      await Promise.all(Object.keys(flags).map((service) => fleet.serve(service)));
      await fleet.configure();
      await fleet.untilHosts(simulated);
      return await use(fleet);
    } finally {
      await fleet.client.close();
      for (const { child } of fleet.services.values()) child.kill(process.env.PROFILE ? 'SIGTERM' : 'SIGKILL');
      await Promise.all(Array.from(fleet.services.values(), ({ ended }) => ended));
      await Promise.all([nats.stop(), mongo.stop()]);
      billet.removeFolder();
    }
  }

  /** `name` tells a further replica from the first. */
  async serve(service: string, name = service): Promise<void> {
    const running = this.billet.start('serve', service, ...(this.flags[service] ?? []));
    this.services.set(name, running);
    await new Promise((resolve, reject) => {
      running.child.stderr.on('data', (text: string) => text.includes('"msg":"ready"') && resolve(null));
      void running.ended.then(({ stderr }) => reject(new Error(stderr)));
    });
  }

  async kill(service: string): Promise<void> {
    const { child, ended } = this.services.get(service) ?? bug(service);
    child.kill('SIGKILL');
    await ended;
  }

  configure(more: object = {}): Promise<void> {
    const networks = [{ name: 'default', subnets: [{ az: 'z1', range: '10.0.0.0/12' }] }];
    const config = { file: fileOf(cloudConfig({ networks, health: { host_timeout: '1h' }, ...more })) };
    return this.carryOut({ id: `config-${++this.commands}`, type: 'update-cloud-config', config });
  }

  untilHosts(count: number): Promise<unknown> {
    return eventually(async () => (await this.client.bus.ask('hosts', {})).length === count);
  }

  deployment(name: string, instances: number, version = '1', more: object = {}): CommandDraft {
    const manifest = { file: fileOf(manifestOf([group({ instances, ...more })], { name, version })) };
    return { id: `bench-${++this.commands}`, type: 'deploy', deployment: name, manifest };
  }

  carryOut(command: CommandDraft): Promise<void> {
    return carryOut(this.client, command);
  }

  /** Resident, in MB: its highest, or what it is now. */
  memory(service: string, kind: 'VmHWM' | 'VmRSS' = 'VmHWM'): number {
    const status = readFileSync(`/proc/${this.services.get(service)?.child.pid ?? bug(service)}/status`, 'utf8');
    return Number(new RegExp(`${kind}:\\s*(\\d+)`).exec(status)?.[1]) / 1024;
  }
}
