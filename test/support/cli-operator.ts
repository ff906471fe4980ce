import { Bus, type BusAddress } from '@billet/bus';
import type { SimulatedFault } from '@billet/contracts';
import { Billet } from './billet';
import type { Request, WrittenManifest } from '../checker';
import { journalIn, liveViews, REAL_LAG_MS, storedIn } from './evidence';
import { Logbook } from './logbook';
import type { Change, DeployOptions, Maintenance, Operator, Outcome, Started } from './operator';
import { eventually } from './wait';

const SWITCHES = {
  hard: '--hard',
  force: '--force',
  freshDisk: '--fresh-disk',
  moveDisks: '--move-disks',
  reattach: '--reattach',
};

const switchesOf = (fields: object) =>
  Object.entries(SWITCHES).flatMap(([key, flag]) => (Reflect.get(fields, key) ? flag : []));

const deployRequest = (manifest: object, options: DeployOptions): Request => ({
  ...options,
  type: 'deploy',
  manifest: manifest as WrittenManifest,
});

function changeWords(change: Change, deployment: string) {
  const target =
    'group' in change
      ? [[change.group, ...('instance' in change && change.instance !== null ? [change.instance] : [])].join('/')]
      : [];
  const operand = ['count', 'disk', 'snapshot', 'revision', 'balancer', 'vmType'].flatMap(
    (key) => Reflect.get(change, key)?.toString() ?? [],
  );
  return [
    '-d',
    deployment,
    change.type,
    ...target,
    ...operand,
    ...switchesOf(change),
    ...('to' in change ? [`--to=${change.to}`] : []),
  ];
}

function maintenanceWords({ type, hosts = [], zone, disks, timeoutMs, force, live }: Maintenance) {
  const flags = [
    zone && `--zone=${zone}`,
    disks && { move: '--move-disks', 'in-place': '--in-place' }[disks],
    timeoutMs && `--timeout=${timeoutMs}ms`,
    force && '--force',
    live && '--live',
  ];
  return [type, ...hosts, ...flags.filter((flag) => typeof flag === 'string')];
}

/** An operator at the command line. */
export abstract class CliOperator extends Billet implements Operator {
  readonly logbook = new Logbook();
  readonly acknowledged = this.logbook.acknowledged;
  abstract readonly address: BusAddress;
  abstract readonly store: string;

  configure(config: object) {
    return this.task({ type: 'update-cloud-config', config }, 'update-cloud-config', this.write(config));
  }

  async plan(manifest: object, options: DeployOptions = {}) {
    const { status, stdout } = await this.run('--json', 'plan', this.write(manifest), ...switchesOf(options));
    const plan = JSON.parse(stdout);
    expect(status).toBe(plan.fits ? 0 : 1);
    return plan;
  }

  deploy(manifest: object, options: DeployOptions = {}) {
    return this.task(deployRequest(manifest, options), 'deploy', this.write(manifest), ...switchesOf(options));
  }

  change(change: Change, deployment = 'shop') {
    return this.task(change, ...changeWords(change, deployment));
  }

  maintain(command: Maintenance) {
    return this.task(command, ...maintenanceWords(command));
  }

  startDeploy(manifest: object, options: DeployOptions = {}) {
    return this.startTask(deployRequest(manifest, options), 'deploy', this.write(manifest), ...switchesOf(options));
  }

  startChange(change: Change, deployment = 'shop') {
    return this.startTask(change, ...changeWords(change, deployment));
  }

  startMaintenance(command: Maintenance) {
    return this.startTask(command, ...maintenanceWords(command));
  }

  async waitUntil(holds: () => boolean | Promise<boolean>) {
    await eventually(holds);
  }

  async simulate(action: SimulatedFault['action'], target: string, deployment = 'shop') {
    await this.ok('-d', deployment, 'simulate', action, target);
  }

  deleteDisk(disk: string) {
    return this.task({ type: 'delete-disk', disk }, 'delete-disk', disk);
  }

  /* Changes go through the command. Looks go straight to the bus, as the command's do: a process for each doubles the time. */

  instances(deployment = 'shop') {
    return this.onBus((bus) => bus.ask('instances', { deployment }));
  }

  async endpoints(deployment = 'shop') {
    return (await this.onBus((bus) => bus.ask('endpoints', { deployment }))).flatMap(({ endpoints }) => endpoints);
  }

  history() {
    return this.onBus((bus) => bus.ask('history', { deployment: 'shop' }));
  }

  hosts() {
    return this.onBus((bus) => bus.ask('hosts', {}));
  }

  disks() {
    return this.onBus((bus) => bus.ask('disks', {}));
  }

  snapshots() {
    return this.onBus((bus) => bus.ask('snapshots', {}));
  }

  journal() {
    return journalIn(this.home);
  }

  async onBus<T>(use: (bus: Bus) => Promise<T>) {
    const bus = await Bus.connect(this.address, 'test', 'service');
    return use(bus).finally(() => bus.close());
  }

  async evidence(store = this.store) {
    const live = await this.onBus(liveViews);
    const seen = { live, journal: this.journal(), now: Date.now(), lagMs: REAL_LAG_MS };
    return this.logbook.evidence(await storedIn(store), seen);
  }

  /** Tells the checker of the commands that are faults, however a test comes to run them. */
  override async run(...args: string[]) {
    const from = Date.now();
    const ended = await super.run(...args);
    const [action, target = ''] = args.includes('simulate') ? args.slice(args.indexOf('simulate') + 1) : [];
    if (args.includes('down')) this.logbook.disturb('shutdown', null, from, Date.now());
    else if (action === 'unhealthy') this.logbook.disturb('sickness', null, from, Date.now());
    else if (action === 'host-off' || action === 'host-cut') this.logbook.disturb('unreachable', target, from);
    else if (action === 'host-on') this.logbook.restore('unreachable', target, Date.now());
    return ended;
  }

  private async task(request: Request, ...args: string[]): Promise<Outcome> {
    const { id, outcome } = await this.taskAfter(args);
    if (id) this.note(id, request);
    return outcome;
  }

  private async startTask(request: Request, ...args: string[]): Promise<Started> {
    const { id, outcome } = await this.taskAfter(['--no-wait', ...args]);
    if (id) this.note(id, request);
    return { outcome: async () => (outcome.ok ? (await this.taskAfter(['task', id])).outcome : outcome) };
  }

  private note(id: string, request: Request) {
    this.acknowledged.push(id);
    this.logbook.sent.set(id, structuredClone(request));
  }

  private async taskAfter(args: string[]) {
    const { status, stdout } = await this.run('-n', '--json', ...args);
    const { id, error } = JSON.parse(stdout);
    expect(status === 0).toBe(error === null);
    return { id, outcome: { ok: status === 0, error: error ?? '' } };
  }
}
