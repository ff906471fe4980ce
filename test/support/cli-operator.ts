import { Bus, type BusAddress } from '@billet/bus';
import { Billet } from './billet';
import { evidenceOf, journalIn } from './evidence';
import type { Change, Maintenance, Operator, Outcome } from './operator';

/** An operator at the command line. */
export abstract class CliOperator extends Billet implements Operator {
  readonly acknowledged: string[] = [];
  abstract readonly address: BusAddress;
  abstract readonly store: string;

  configure(config: object) {
    return this.task('update-cloud-config', this.write(config));
  }

  async plan(manifest: object) {
    const { status, stdout } = await this.run('--json', 'plan', this.write(manifest));
    const plan = JSON.parse(stdout);
    expect(status).toBe(plan.fits ? 0 : 1);
    return plan;
  }

  deploy(manifest: object, { force = false } = {}) {
    return this.task('deploy', this.write(manifest), ...(force ? ['--force'] : []));
  }

  change(change: Change, deployment = 'shop') {
    const target =
      'group' in change
        ? [[change.group, ...('instance' in change && change.instance !== null ? [change.instance] : [])].join('/')]
        : [];
    const operand = ['count', 'disk', 'revision', 'balancer', 'vmType'].flatMap(
      (key) => Reflect.get(change, key)?.toString() ?? [],
    );
    const flags = Object.entries({ hard: '--hard', force: '--force', freshDisk: '--fresh-disk' }).flatMap(
      ([key, flag]) => (Reflect.get(change, key) ? flag : []),
    );
    return this.task('-d', deployment, change.type, ...target, ...operand, ...flags);
  }

  maintain({ type, hosts = [], zone, disks, timeoutMs, force }: Maintenance) {
    const flags = [
      zone && `--zone=${zone}`,
      disks && { move: '--move-disks', 'in-place': '--in-place' }[disks],
      timeoutMs && `--timeout=${timeoutMs}ms`,
      force && '--force',
    ];
    return this.task(type, ...hosts, ...flags.filter((flag) => typeof flag === 'string'));
  }

  deleteDisk(disk: string) {
    return this.task('delete-disk', disk);
  }

  /* Changes go through the command. Looks go straight to the bus, as the command's do: a process for each doubles the time. */

  instances(deployment = 'shop') {
    return this.onBus((bus) => bus.ask('instances', { deployment }));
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
    const { status, stdout } = await this.run('-n', '--json', ...args);
    const { id, error } = JSON.parse(stdout);
    if (id) this.acknowledged.push(id);
    expect(status === 0).toBe(error === null);
    return { ok: status === 0, error: error ?? '' };
  }
}
