import { entry, type Launch, type MigrationOrder, type ObservedMigration, type Orders } from '@billet/contracts';
import {
  type MigrationJob,
  type MigrationNames,
  type MigrationSituation,
  type MigrationState,
  nextActionOf,
} from './migration';
import { planOf } from './vm';

interface LocalMigration extends MigrationNames {
  order: MigrationOrder | null;
  launch: Launch | undefined;
  observed: ObservedMigration | null;
  /** `failed`: its last job did, and is tried again at the next heartbeat. */
  work: 'none' | 'running' | 'failed';
}

function jobFor(
  { id, vm, deployment, order, launch }: LocalMigration,
  action: MigrationJob['action'],
): MigrationJob | null {
  const names = { id, vm, deployment };
  if (action === 'receive')
    return order?.step === action && launch
      ? { ...names, action, plan: planOf(order.order, launch, deployment), source: order.source }
      : null;
  if (action === 'send')
    return order?.step === action && order.ticket
      ? { ...names, action, ticket: order.ticket, maxPauseMs: order.maxPauseMs }
      : null;
  return { ...names, action };
}

/** A source that is told to give up, and has no record, has never begun. Its stamp keeps it from beginning later. */
function observationOf({ id, order, observed, work }: LocalMigration): ObservedMigration | null {
  const givenUp = order?.step === 'hold' || order?.step === 'resume';
  if (!givenUp || work === 'running' || (observed && observed.phase !== 'failed')) return observed;
  return { id, phase: 'stayed', error: observed?.error ?? null };
}

/** One deployment's live migrations on this host: their orders, and what the hypervisor has said of them. */
export class LocalMigrations {
  private readonly all = new Map<string, LocalMigration>();

  constructor(private readonly deployment: string) {}

  get size(): number {
    return this.all.size;
  }

  takeOrders({ launches, migrations = [] }: Orders): void {
    for (const one of this.all.values()) one.order = null;
    for (const order of migrations) {
      const launch = order.step === 'receive' ? launches[order.order.launch] : undefined;
      Object.assign(this.local(order), { order, launch });
    }
  }

  takeState(state: MigrationState): void {
    this.local(state).observed = state.observed;
  }

  takeResult({ id, vm, action }: MigrationJob, error: string | null): void {
    const one = this.local({ id, vm });
    const begins = action === 'receive' || action === 'send';
    one.work = error === null || begins ? 'none' : 'failed';
    if (error !== null && begins) one.observed ??= { id, phase: 'failed', error };
    if (error === null && action === 'forget') one.observed = null;
  }

  retry(): void {
    for (const one of this.all.values()) if (one.work === 'failed') one.work = 'none';
  }

  /** Whether the VM's own jobs have to wait, since its guest is on its way out, or has come before its orders. */
  holds(vm: string, isOrdered: boolean): boolean {
    return this.of(vm).some(
      ({ observed, work }) =>
        work === 'running' ||
        observed?.phase === 'sending' ||
        observed?.phase === 'handed-over' ||
        (observed?.phase === 'ran' && !isOrdered),
    );
  }

  /** Whether the VM is between two hosts, so that this copy is not to be judged. */
  hides(vm: string, isOrdered: boolean): boolean {
    return this.of(vm).some(
      ({ observed }) => observed?.phase === 'handed-over' || (observed?.phase === 'ran' && !isOrdered),
    );
  }

  /** Takes the jobs that can begin now, one at a time for each VM. `wantedOf` is null for a VM that has a job. */
  takeJobs(wantedOf: (vm: string) => MigrationSituation['wanted'] | null): MigrationJob[] {
    return [...this.all.values()].flatMap((one) => {
      const wanted = wantedOf(one.vm);
      if (one.work === 'none' && !one.order && !one.observed) this.all.delete(one.id);
      if (wanted === null || one.work === 'failed' || this.of(one.vm).some(({ work }) => work === 'running')) return [];
      const action = nextActionOf({ ...one, wanted });
      const job = action && jobFor(one, action);
      if (job) one.work = 'running';
      return job ?? [];
    });
  }

  observations(): ObservedMigration[] {
    return [...this.all.values()].flatMap((one) => observationOf(one) ?? []);
  }

  private of(vm: string): LocalMigration[] {
    return this.all.size === 0 ? [] : [...this.all.values()].filter((one) => one.vm === vm);
  }

  private local({ id, vm }: Pick<MigrationNames, 'id' | 'vm'>): LocalMigration {
    const { deployment } = this;
    return entry(this.all, id, () => ({
      id,
      vm,
      deployment,
      order: null,
      launch: undefined,
      observed: null,
      work: 'none',
    }));
  }
}
