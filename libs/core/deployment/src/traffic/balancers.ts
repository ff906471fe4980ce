import { type Applied, type BackendView, drain } from '@billet/contracts';
import type { Turn } from '../reconcile/context';

/** How long a balancer's report counts as current. It sends one every second. */
const FRESH_MS = 5000;
/** How long a silent balancer is waited for: long enough for it to restart. */
export const BALANCER_PATIENCE_MS = 60_000;

interface Standing {
  readonly heardAt: number;
  /** When the balancer last reported no error, and what it had applied by then. */
  readonly soundAt: number;
  readonly version: number;
  readonly draining: ReadonlySet<string>;
  readonly error: string | null;
}

const UNHEARD: Standing = { heardAt: -Infinity, soundAt: -Infinity, version: -1, draining: new Set(), error: null };

/** The balancers' latest reports. They are not stored, since balancers repeat them. */
export class Balancers {
  private readonly standings = new Map<string, Standing>();
  private listeningSince = Infinity;

  listenFrom(now: number): void {
    this.listeningSince = Math.min(this.listeningSince, now);
  }

  /** Returns false if a newer report has already been taken. */
  take({ balancer, stamp: { version }, draining, error }: Applied, now: number): boolean {
    const before = this.of(balancer);
    if (version < before.version) return false;
    const sound = error === null ? { soundAt: now, version, draining: new Set(draining) } : {};
    this.standings.set(balancer, { ...before, ...sound, heardAt: now, error });
    return true;
  }

  hasApplied(name: string, version: number, now: number): boolean {
    const standing = this.of(name);
    return standing.version >= version && now - standing.soundAt < FRESH_MS;
  }

  hasDrained(name: string, vm: string, version: number): boolean {
    const standing = this.of(name);
    return standing.version >= version && !standing.draining.has(vm);
  }

  givenUpAt(name: string): number {
    return Math.max(this.of(name).soundAt, this.listeningSince) + BALANCER_PATIENCE_MS;
  }

  view(name: string, version: number, now: number): BackendView['balancers'][number] {
    const { heardAt, error } = this.of(name);
    if (now - heardAt >= FRESH_MS) return { name, state: 'silent', error: null };
    return { name, state: error === null && this.hasApplied(name, version, now) ? 'in-step' : 'behind', error };
  }

  private of(name: string): Standing {
    return this.standings.get(name) ?? UNHEARD;
  }
}

export function takeApplied(turn: Turn, applied: Applied): void {
  const { state, agenda } = turn;
  const { balancer, backends, missing, stamp } = applied;
  if (stamp.version < agenda.backends.changedAt) agenda.backends.repeat();
  if (!turn.balancers.take(applied, turn.now)) return;
  const serves = (backend: string): boolean => state.balancers.get(backend)?.has(balancer) ?? false;
  for (const backend of backends) if (!serves(backend)) turn.record({ type: 'BalancerJoined', backend, balancer });
  for (const backend of missing) if (serves(backend)) turn.record({ type: 'BalancerLeft', backend, balancer });
  for (const instance of drain(agenda.waitingForBalancers)) agenda.dirty.add(instance);
}
