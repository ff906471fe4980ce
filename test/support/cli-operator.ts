import { Bus, type BusAddress } from '@billet/bus';
import { Billet } from './billet';
import { evidenceOf, journalIn } from './evidence';
import type { Change, Operator, Outcome } from './operator';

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
    const operand = 'count' in change ? [String(change.count)] : 'disk' in change ? [change.disk] : [];
    const flags = ['hard', 'force'].filter((flag) => Reflect.get(change, flag)).map((flag) => `--${flag}`);
    return this.task('-d', deployment, change.type, ...target, ...operand, ...flags);
  }

  deleteDisk(disk: string) {
    return this.task('delete-disk', disk);
  }

  instances(deployment = 'shop') {
    return this.json<Awaited<ReturnType<Operator['instances']>>>('-d', deployment, 'instances');
  }

  hosts() {
    return this.json<Awaited<ReturnType<Operator['hosts']>>>('hosts');
  }

  disks() {
    return this.json<Awaited<ReturnType<Operator['disks']>>>('disks');
  }

  journal() {
    return journalIn(this.home);
  }

  async onBus<T>(use: (bus: Bus) => Promise<T>) {
    const bus = await Bus.connect(this.address, 'test', 'service');
    return use(bus).finally(() => bus.close());
  }

  evidence() {
    return this.onBus((bus) => evidenceOf(bus, this.store, this.journal(), this.acknowledged));
  }

  private async task(...args: string[]): Promise<Outcome> {
    const { status, stdout } = await this.run('-n', '--json', ...args);
    const { id, error } = JSON.parse(stdout);
    if (id) this.acknowledged.push(id);
    expect(status === 0).toBe(error === null);
    return { ok: status === 0, error: error ?? '' };
  }
}
