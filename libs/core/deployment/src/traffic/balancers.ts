import { type Applied, type BackendView, takeAll } from '@billet/contracts';
import type { ReconcileContext } from '../reconcile/context';

/** How long a balancer's report counts as current. It sends one every second. */
const FRESH_MS = 5000;
/** How long a silent balancer is waited for: long enough for it to restart. */
const BALANCER_PATIENCE_MS = 60_000;

interface BalancerStatus {
  readonly heardAt: number;
  /** When the balancer last reported no error, and what it had applied by then. */
  readonly soundAt: number;
  readonly version: number;
  readonly draining: ReadonlySet<string>;
  readonly error: string | null;
}

const UNHEARD: BalancerStatus = {
  heardAt: -Infinity,
  soundAt: -Infinity,
  version: -1,
  draining: new Set(),
  error: null,
};

/** The balancers' latest reports. They are not stored, since balancers repeat them. */
export class Balancers {
  private readonly statuses = new Map<string, BalancerStatus>();
  private listeningSince = Infinity;

  listenFrom(now: number): void {
    this.listeningSince = Math.min(this.listeningSince, now);
  }

  /** Returns false if a newer report has already been taken. */
  take({ balancer, stamp: { version }, draining, error }: Applied, now: number): boolean {
    const before = this.of(balancer);
    if (version < before.version) return false;
    const sound = error === null ? { soundAt: now, version, draining: new Set(draining) } : {};
    this.statuses.set(balancer, { ...before, ...sound, heardAt: now, error });
    return true;
  }

  hasApplied(name: string, version: number, now: number): boolean {
    const status = this.of(name);
    return status.version >= version && now - status.soundAt < FRESH_MS;
  }

  hasDrained(name: string, vm: string, version: number): boolean {
    const status = this.of(name);
    return status.version >= version && !status.draining.has(vm);
  }

  givenUpAt(name: string): number {
    return Math.max(this.of(name).soundAt, this.listeningSince) + BALANCER_PATIENCE_MS;
  }

  view(name: string, version: number, now: number): BackendView['balancers'][number] {
    const { heardAt, error } = this.of(name);
    if (now - heardAt >= FRESH_MS) return { name, state: 'silent', error: null };
    return { name, state: error === null && this.hasApplied(name, version, now) ? 'in-step' : 'behind', error };
  }

  private of(name: string): BalancerStatus {
    return this.statuses.get(name) ?? UNHEARD;
  }
}

export function takeApplied(context: ReconcileContext, applied: Applied): void {
  const { state, workQueue } = context;
  const { balancer, backends, missing, stamp } = applied;
  if (stamp.version < workQueue.backends.changedAt) workQueue.backends.repeat();
  if (!context.balancers.take(applied, context.now)) return;
  const serves = (backend: string): boolean => state.balancers.get(backend)?.has(balancer) ?? false;
  for (const backend of backends) if (!serves(backend)) context.record({ type: 'BalancerJoined', backend, balancer });
  for (const backend of missing) if (serves(backend)) context.record({ type: 'BalancerLeft', backend, balancer });
  for (const instance of takeAll(workQueue.waitingForBalancers)) workQueue.dirty.add(instance);
}
