import { type DrainStatus, type Straggler, toggle } from '@billet/contracts';
import type { Drain } from '../state/state';

const waitsForShift = ({ failure }: Straggler): boolean =>
  failure?.code === 'unplaced' && failure.refusal.code === 'room-being-made';

/** What one deployment's status says of one drain. */
interface Share {
  readonly stragglers: readonly Straggler[];
  /** Those that are not resting, those of them that wait for no other move, and those of these that may yet move. */
  readonly open: number;
  readonly active: number;
  readonly hopeful: number;
}

function shareOf({ task, hosts, shifts }: Drain, status: DrainStatus): Share {
  const stragglers = status.stragglers.filter(({ host }) => hosts.has(host) || shifts.has(host));
  const open = stragglers.filter(({ state }) => state !== 'resting');
  const active = open.filter((one) => !waitsForShift(one));
  // Planned moves do not wait for room, since they were planned to fit.
  const isStuck = ({ state, failure }: Straggler): boolean =>
    state === 'stuck' || (task.command !== 'drain' && failure?.code === 'unplaced');
  return {
    stragglers,
    open: open.length,
    active: active.length,
    hopeful: active.filter((one) => !isStuck(one)).length,
  };
}

/** The sum of the deployments' shares in one drain. It is kept up as statuses come, so that no decision counts them all. */
export class DrainTally {
  readonly shares = new Map<string, Share>();
  /** The deployments whose stragglers the drain's log may not have told of yet. */
  readonly untold = new Set<string>();
  private readonly silent: Set<string>;
  private readonly sums = { all: 0, open: 0, active: 0, hopeful: 0 };

  constructor(private readonly drain: Drain) {
    this.silent = new Set(drain.deployments);
  }

  take(status: DrainStatus): void {
    const { deployment, bulletin } = status;
    const share = bulletin > this.drain.task.firstVersion ? shareOf(this.drain, status) : undefined;
    for (const [one, sign] of [[this.shares.get(deployment), -1] as const, [share, 1] as const]) {
      this.sums.all += sign * (one?.stragglers.length ?? 0);
      for (const key of ['open', 'active', 'hopeful'] as const) this.sums[key] += sign * (one?.[key] ?? 0);
    }
    if (share) this.shares.set(deployment, share);
    else this.shares.delete(deployment);
    toggle(this.untold, deployment, share !== undefined);
    toggle(this.silent, deployment, !share && this.drain.deployments.has(deployment));
  }

  /** The claims that are left, less those of VMs that rest in place. */
  get claims(): number {
    return this.drain.claims - (this.sums.all - this.sums.open);
  }

  /** Whether the drain can get no further. */
  get atRest(): boolean {
    const { open, active, hopeful } = this.sums;
    return this.silent.size === 0 && this.claims <= open && hopeful === 0 && (active > 0 || open === 0);
  }
}
