import { Bus, type BusAddress } from '@billet/bus';
import type { SimulatedFault } from '@billet/contracts';
import { Billet } from './billet';
import { evidenceOf, journalIn } from './evidence';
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

function changeWords(change: Change, deployment: string) {
  const target =
    'group' in change
      ? [[change.group, ...('instance' in change && change.instance !== null ? [change.instance] : [])].join('/')]
      : [];
  const operand = ['count', 'disk', 'revision', 'balancer', 'vmType'].flatMap(
    (key) => Reflect.get(change, key)?.toString() ?? [],
  );
  return ['-d', deployment, change.type, ...target, ...operand, ...switchesOf(change)];
}

function maintenanceWords({ type, hosts = [], zone, disks, timeoutMs, force }: Maintenance) {
  const flags = [
    zone && `--zone=${zone}`,
    disks && { move: '--move-disks', 'in-place': '--in-place' }[disks],
    timeoutMs && `--timeout=${timeoutMs}ms`,
    force && '--force',
  ];
  return [type, ...hosts, ...flags.filter((flag) => typeof flag === 'string')];
}

/** An operator at the command line. */
export abstract class CliOperator extends Billet implements Operator {
  readonly acknowledged: string[] = [];
  abstract readonly address: BusAddress;
  abstract readonly store: string;

  configure(config: object) {
    return this.task('update-cloud-config', this.write(config));
  }

  async plan(manifest: object, options: DeployOptions = {}) {
    const { status, stdout } = await this.run('--json', 'plan', this.write(manifest), ...switchesOf(options));
    const plan = JSON.parse(stdout);
    expect(status).toBe(plan.fits ? 0 : 1);
    return plan;
  }

  deploy(manifest: object, options: DeployOptions = {}) {
    return this.task('deploy', this.write(manifest), ...switchesOf(options));
  }

  change(change: Change, deployment = 'shop') {
    return this.task(...changeWords(change, deployment));
  }

  maintain(command: Maintenance) {
    return this.task(...maintenanceWords(command));
  }

  startDeploy(manifest: object, options: DeployOptions = {}) {
    return this.startTask('deploy', this.write(manifest), ...switchesOf(options));
  }

  startChange(change: Change, deployment = 'shop') {
    return this.startTask(...changeWords(change, deployment));
  }

  startMaintenance(command: Maintenance) {
    return this.startTask(...maintenanceWords(command));
  }

  async waitUntil(holds: () => boolean | Promise<boolean>) {
    await eventually(holds);
  }

  async simulate(action: SimulatedFault['action'], target: string, deployment = 'shop') {
    await this.ok('-d', deployment, 'simulate', action, target);
  }

  deleteDisk(disk: string) {
    return this.task('delete-disk', disk);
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

  journal() {
    return journalIn(this.home);
  }

  async onBus<T>(use: (bus: Bus) => Promise<T>) {
    const bus = await Bus.connect(this.address, 'test', 'service');
    return use(bus).finally(() => bus.close());
  }

  evidence(store = this.store) {
    return this.onBus((bus) => evidenceOf(bus, store, this.journal(), this.acknowledged));
  }

  private async task(...args: string[]): Promise<Outcome> {
    const { id, outcome } = await this.taskAfter(args);
    if (id) this.acknowledged.push(id);
    return outcome;
  }

  private async startTask(...args: string[]): Promise<Started> {
    const { id, outcome } = await this.taskAfter(['--no-wait', ...args]);
    if (id) this.acknowledged.push(id);
    return { outcome: async () => (outcome.ok ? (await this.taskAfter(['task', id])).outcome : outcome) };
  }

  private async taskAfter(args: string[]) {
    const { status, stdout } = await this.run('-n', '--json', ...args);
    const { id, error } = JSON.parse(stdout);
    expect(status === 0).toBe(error === null);
    return { id, outcome: { ok: status === 0, error: error ?? '' } };
  }
}
