import {
  byName,
  type DrainStatus,
  entry,
  type EventRecorder,
  type Failure,
  type FleetEvent,
  LIMITS,
  type MigrationView,
  type Release,
  type Straggler,
} from '@billet/contracts';
import { type Claim, type Drain, type Fleet, hostOf } from '../state/state';
import { DrainTally } from './drain-tally';

/*
 * The scheduler's side of a drain. Each deployment moves its own VMs through its own gate, and reports those that are
 * left.
 */

const NAMED_IN_FAILURE = 20;

/** A key that changes only when the drain's log has something new to say about the instance. */
export const logKeyOf = ({ state, failure }: Straggler): string => `${state} ${failure?.code ?? ''}`;

export const labelOf = ({ deployment, shape, grant }: Claim): string => `${deployment}/${shape.group}/${grant.index}`;

export class DrainWatch {
  private readonly statuses = new Map<string, DrainStatus>();
  private readonly tallies = new Map<Drain, DrainTally>();
  /** Claims that the current decision was asked to release. */
  private leaving: Claim[] = [];

  take(status: DrainStatus): void {
    const known = this.statuses.get(status.deployment);
    if (known && (status.version - known.version || status.bulletin - known.bulletin) < 0) return;
    this.statuses.set(status.deployment, status);
    for (const tally of this.tallies.values()) tally.take(status);
  }

  noteReleases(fleet: Fleet, releases: readonly Release[]): void {
    for (const { vm } of fleet.drains.size > 0 ? releases : []) {
      const claim = fleet.claims.get(vm);
      if (claim && !claim.parked && !claim.grant.migration) this.leaving.push(claim);
    }
  }

  stragglers(fleet: Fleet, id: string): Straggler[] {
    const drain = fleet.drains.get(id);
    return drain ? [...this.tallyOf(drain).shares.values()].flatMap(({ stragglers }) => stragglers) : [];
  }

  migrations(id: string): MigrationView[] {
    return [...this.statuses.values()].flatMap(({ migrations = [] }) => migrations.filter(({ task }) => task === id));
  }

  remaining(fleet: Fleet, id: string): number {
    const drain = fleet.drains.get(id);
    if (!drain) return 0;
    const stragglers = this.stragglers(fleet, id);
    const shifting = stragglers.filter(({ host }) => !drain.hosts.has(host));
    return drain.claims + shifting.length - stragglers.filter(({ state }) => state === 'resting').length;
  }

  /** Records each drain's progress, and ends those that are over. Call it after a decision's inputs have been taken. */
  review(fleet: Fleet, recorder: EventRecorder<FleetEvent>): void {
    const left = this.leaving.filter((claim) => claim.parked || !fleet.claims.has(claim.grant.vm));
    this.leaving = [];
    for (const drain of fleet.drains.values()) {
      const { task, hosts, told } = drain;
      const instances = left.filter(({ grant }) => hosts.has(grant.host)).map(labelOf);
      if (instances.length > 0)
        recorder.record({ type: 'DrainAdvanced', id: task.id, instances, left: drain.claims }, task);
      const tally = this.tallyOf(drain);
      const news = [...tally.untold]
        .flatMap((name) => tally.shares.get(name)?.stragglers ?? [])
        .filter((one) => one.state !== 'moving' && told.get(one.instance) !== logKeyOf(one));
      if (news.length > 0)
        recorder.record({ type: 'DrainHeldUp', id: task.id, stragglers: news.slice(0, LIMITS.batch) }, task);
      if (news.length <= LIMITS.batch) tally.untold.clear();
      if (tally.atRest || recorder.now >= (drain.until ?? Infinity)) this.end(fleet, drain, recorder);
    }
    for (const drain of this.tallies.keys()) if (!fleet.drains.has(drain.task.id)) this.tallies.delete(drain);
    if (fleet.drains.size === 0) this.statuses.clear();
  }

  private tallyOf(drain: Drain): DrainTally {
    return entry(this.tallies, drain, () => {
      const tally = new DrainTally(drain);
      for (const status of this.statuses.values()) tally.take(status);
      return tally;
    });
  }

  private end(fleet: Fleet, drain: Drain, recorder: EventRecorder<FleetEvent>): void {
    const { task, until } = drain;
    const { atRest, claims } = this.tallyOf(drain);
    const stragglers = this.stragglers(fleet, task.id);
    const open = stragglers.filter(({ state }) => state !== 'resting');
    const resting = new Map<string, Straggler[]>();
    for (const one of stragglers) if (one.state === 'resting') entry(resting, one.host, () => []).push(one);
    const isDrained = (name: string): boolean => hostOf(fleet, name).vms === (resting.get(name)?.length ?? 0);
    const hosts = task.hosts.filter(isDrained);
    const disks = [...fleet.disks.values()]
      .filter(({ host, pool }) => pool === undefined && drain.hosts.has(host) && isDrained(host))
      .map(({ id }) => id);
    if (hosts.length > 0) recorder.record({ type: 'HostsDrained', hosts, disks }, task);
    // A consolidation uncordons the hosts that it could not empty.
    const kept = task.command === 'consolidate' ? task.hosts.filter((name) => !isDrained(name)) : [];
    if (kept.length > 0) recorder.record({ type: 'HostsUncordoned', hosts: kept }, task);
    const failure: Failure = {
      code: 'not-drained',
      timeoutMs: atRest ? null : (until ?? 0) - task.startedAt,
      left: Math.max(claims, open.length),
      stragglers: open
        .toSorted((a, b) => Number(!a.failure) - Number(!b.failure) || byName(a.instance, b.instance))
        .slice(0, NAMED_IN_FAILURE)
        .map(({ instance, host, failure: why }) => ({ instance, host, failure: why })),
    };
    recorder.record({ type: 'TaskEnded', id: task.id, failure: atRest && open.length === 0 ? null : failure }, task);
  }
}
