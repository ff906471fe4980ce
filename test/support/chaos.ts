import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { bug, type TaskView } from '@billet/contracts';
import { ownersAmong, partitionOf } from '../../libs/adapters/service/src/streams/replicas';
import { journalIn } from './evidence';
import { cloudConfig, fleet as fleetFile, group, host, manifestOf, vmType } from './fixtures';
import type { GuideFleet } from './guide-fleet';
import { Logbook } from './logbook';
import type { Machine } from './machine';
import { eventually } from './wait';

/** Does the harm, and returns how to undo it. */
type Fault = () => Promise<() => unknown>;

export const INSTANCES = 600;

/** One VM at a time, slowly enough to outlast every fault. */
const SLOWLY = { max_in_flight: 1, update_watch_time: '700-600000' };

const shop = (version: string, update: object): object =>
  manifestOf(
    [
      group({
        instances: INSTANCES,
        azs: ['z3'],
        disruption_budget: { min_available: '70%' },
        affinity_groups: ['shy'],
      }),
    ],
    { version, update: { canaries: 0, update_watch_time: '0-600000', ...update } },
  );

/** A rollout on simulated hosts that joins the guide's fleet, and the faults to do to it. */
export class Chaos {
  readonly logbook = new Logbook();
  private readonly simulate: string[];
  private count = 0;

  constructor(private readonly fleet: GuideFleet) {
    this.simulate = ['--simulate', join(fleet.folder, fleet.write(fleetFile([host('sim', 'z3', { count: 30 })])))];
  }

  readonly faults: Record<string, Fault> = {
    'SIGKILL the conductor that has the rollout': () => this.kill(this.owner(), 'billet@conductor'),
    'SIGKILL the scheduler that commits': () => this.kill(this.leading('billet@scheduler'), 'billet@scheduler'),
    'SIGKILL a health-signal': () => this.kill(this.leading('billet@health-signal'), 'billet@health-signal'),
    'SIGKILL the agent, and start it again': async () => {
      await this.fleet.workstation.kill('agent');
      this.startAgent();
      return () => undefined;
    },
    'SIGSTOP the conductor that has the rollout': () => this.hang(this.owner(), 'billet@conductor'),
    'SIGSTOP the scheduler that commits': () => this.hang(this.leading('billet@scheduler'), 'billet@scheduler'),
    'SIGSTOP a health-signal': () => this.hang(this.leading('billet@health-signal'), 'billet@health-signal'),
    'Stop the conductor gracefully': () => this.kill(this.owner(), 'billet@conductor', 'SIGTERM'),
    'SIGKILL the MongoDB primary': () => this.kill(this.heads.store, 'billet-store'),
    'SIGKILL the JetStream leader': () => this.kill(this.heads.bus, 'billet-bus'),
    "Wipe JetStream's data on every server": async () => {
      const { servers } = this.fleet;
      await Promise.all(servers.map((server) => server.kill('billet-bus')));
      for (const server of servers) {
        rmSync(join(server.root, 'var/lib/billet-bus'), { recursive: true });
        server.start('billet-bus');
      }
      return () => undefined;
    },
    "Pull the cable of the server with the rollout's conductor": () => this.cutOff(this.owner()),
    "Pull the cable of the server with MongoDB's primary": () => this.cutOff(this.heads.store),
  };

  private heads!: Awaited<ReturnType<GuideFleet['leaders']>>;

  journal(): ReturnType<typeof journalIn> {
    return journalIn(this.fleet.home);
  }

  starts(deployment: string): number[] {
    return this.journal().flatMap((one) => (one.action === 'start' && one.deployment === deployment ? one.time : []));
  }

  async begin(): Promise<void> {
    const { fleet } = this;
    this.startAgent();
    const config = cloudConfig({ health: { host_timeout: '10m' }, vm_types: [vmType('small', 512)] });
    await this.command('update-cloud-config', fleet.write(config));
    for (const version of ['1', '2'])
      await fleet.ok(
        'upload-image',
        fleet.write(Buffer.alloc(1024, Number(version)), `${version}.raw`),
        '--os',
        'app',
        '--version',
        version,
      );
    await eventually(async () => (await fleet.json('hosts')).filter(({ az }) => az === 'z3').length === 30);
    await this.command('deploy', fleet.write(shop('1', {})));
    await this.command('deploy', fleet.write(manifestOf([group({ instances: 0, azs: ['z3'] })], { name: 'blog' })));
    await this.command('--no-wait', 'deploy', fleet.write(shop('2', SLOWLY)));
  }

  /** Seconds from the fault until a new command is stored, and until the rollout starts a VM that it asked for since. */
  async suffer(name: string): Promise<{ command: number; rollout: number }> {
    await this.untilWhole();
    this.logbook.disturb('unreachable', null, Date.now());
    const undo = await (this.faults[name] ?? bug(name))();
    const struck = Date.now();
    // It may be turned away at first, as a user's would be. It sets a count, so a second try is harmless.
    const count = String(++this.count);
    const task = await eventually(() => this.command('--no-wait', '-d', 'blog', 'scale', 'web', count));
    // The first may have been on its way already.
    const resumed = await eventually(() => this.starts('shop').filter((time) => time > struck)[1]);
    await undo();
    this.logbook.restore('unreachable', null, Date.now());
    return { command: (Date.parse(task.started_at) - struck) / 1000, rollout: (resumed - struck) / 1000 };
  }

  /** Lets the rest of the rollout go quickly. Returns how many instances the commands asked for. */
  async finish(): Promise<number> {
    await this.untilWhole();
    await this.command('deploy', this.fleet.write(shop('2', { max_in_flight: '25%' })));
    await eventually(async () => (await this.fleet.json('tasks')).every(({ state }) => state !== 'running'));
    return this.count;
  }

  private async command(...args: string[]): Promise<TaskView> {
    const task = await this.fleet.json<TaskView>('-n', ...args);
    this.logbook.acknowledged.push(task.id);
    return task;
  }

  private startAgent(): void {
    const { workstation, home, serviceCredentials } = this.fleet;
    workstation.spawn('agent', [
      'billet',
      'serve',
      'compute-agent',
      '--credentials',
      serviceCredentials,
      '--data',
      home,
      ...this.simulate,
    ]);
  }

  private async kill(server: Machine, unit: string, signal?: NodeJS.Signals): Promise<() => void> {
    await server.kill(unit, signal);
    return () => server.start(unit);
  }

  private hang(server: Machine, unit: string): Promise<() => void> {
    server.signal(unit, 'SIGSTOP');
    return Promise.resolve(() => server.signal(unit, 'SIGCONT'));
  }

  private cutOff(server: Machine): Promise<() => void> {
    this.fleet.setLink(server, 'down');
    return Promise.resolve(() => this.fleet.setLink(server, 'up'));
  }

  private viewOf(server: Machine, unit: string): { id: unknown; members: string[] } {
    const log = server.log(unit);
    const members = log.findLast(({ replicas }) => replicas)?.replicas as string[] | undefined;
    return { id: log.findLast(({ replica }) => replica)?.replica, members: members ?? [] };
  }

  private find(unit: string, pick: (members: string[]) => string | undefined): Machine {
    const isPicked = ({ id, members }: ReturnType<Chaos['viewOf']>): boolean => id === pick(members);
    return this.fleet.servers.find((server) => isPicked(this.viewOf(server, unit))) ?? bug(`no ${unit} has the work`);
  }

  private owner(): Machine {
    return this.find('billet@conductor', (members) => ownersAmong(members)[partitionOf('shop')]);
  }

  private leading(unit: string): Machine {
    return this.find(unit, ([oldest]) => oldest);
  }

  /** One fault at a time is what the fleet is built for. */
  private async untilWhole(): Promise<void> {
    const { servers } = this.fleet;
    const agree = (unit: string): boolean => {
      const views = servers.map((server) => this.viewOf(server, unit));
      return views.every(
        ({ members }) =>
          members.join() ===
          views
            .map(({ id }) => id)
            .sort()
            .join(),
      );
    };
    await eventually(async () => {
      const agreed = (): boolean =>
        ['conductor', 'scheduler', 'health-signal'].every((name) => agree(`billet@${name}`));
      return agreed() && (this.heads = await this.fleet.leaders()).whole && agreed();
    });
  }
}
