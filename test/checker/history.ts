import { type Boot, bootsIn, staysIn } from './boots';
import type { Command, Disturbance, Evidence, Listing } from './evidence';
import { isRollout, type Period, Timeline } from './timeline';
import { durationOf, formerNamesOf, type WrittenConfig } from './written';

export function groupedBy<T>(items: Iterable<T>, keysOf: (item: T) => string | readonly string[]) {
  const groups = new Map<string, T[]>();
  for (const item of items)
    for (const key of [keysOf(item)].flat()) if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  return groups;
}

export const overlaps = ({ at, endedAt }: Command, from: number, until: number) => at <= until && endedAt >= from;

/** The evidence, arranged for the questions that several promises ask of it. */
export class History {
  readonly boots: readonly Boot[];
  readonly stays: readonly Boot[];
  /** The commands that were not refused. */
  readonly commands: readonly Command[];
  private readonly configs: readonly Command[];
  private readonly bootsById: Map<string, Boot[]>;
  private readonly listings: Map<string, Listing>;
  private readonly timelines = new Map<string, Timeline>();

  constructor(readonly evidence: Evidence) {
    this.boots = bootsIn(evidence.journal);
    this.stays = staysIn(this.boots, evidence.journal);
    this.commands = evidence.commands.filter(({ outcome }) => outcome !== 'refused');
    this.configs = this.commands.filter(({ config }) => config);
    this.bootsById = groupedBy(this.boots, ({ id }) => id);
    this.listings = new Map(evidence.listings.map((one) => [one.id, one]));
  }

  /** The migrations' claims that have to stay, because one of their instance's hosts is silent. */
  get stalledClaims() {
    const { claims, live } = this.evidence;
    const isSilent = ({ host }: { host: string }) =>
      !live.hosts.some(({ name, state }) => name === host && state === 'up');
    return claims.filter(
      ({ vm, instance }) =>
        vm.startsWith('migration-') && claims.some((one) => one.instance === instance && isSilent(one)),
    );
  }

  timelineOf({ deployment }: { deployment: string | null }) {
    const name = deployment ?? '';
    if (!this.timelines.has(name)) this.timelines.set(name, new Timeline(this.commandsTo(name), this.configAt));
    return this.timelines.get(name)!;
  }

  commandsTo(deployment: string | null) {
    return this.commands.filter((command) => command.deployment === deployment);
  }

  readonly configAt = (time: number): WrittenConfig => this.configs.findLast(({ at }) => at <= time)?.config ?? {};

  configsBetween(from: number, until: number) {
    const later = this.configs.filter(({ at }) => from <= at && at <= until);
    return [this.configAt(from - 1), ...later.map(({ config }) => config!)];
  }

  /** All that the host said of itself in that time. */
  factsBetween(host: string, from: number, until: number) {
    const said = this.evidence.hostFacts.filter(({ facts, since }) => facts.name === host && since <= until);
    const first = said.findLastIndex(({ since }) => since < from);
    return said.slice(Math.max(0, first)).map(({ facts }) => facts);
  }

  bootsOf(id: string) {
    return this.bootsById.get(id) ?? [];
  }

  listingOf(id: string) {
    return this.listings.get(id);
  }

  removedAt(id: string) {
    return this.listingOf(id)?.removedAt ?? Infinity;
  }

  nameAt(id: string, time: number) {
    const names = this.listingOf(id)?.names ?? [];
    return names.findLast(({ since }) => since <= time) ?? names.at(0);
  }

  /** The group that the instance was in. A running VM's journal entries keep the name that it started under. */
  groupAt(id: string, time: number) {
    return this.nameAt(id, time)?.group ?? '';
  }

  /** The group's settings in a period, if that period's manifest has it. */
  declaredIn(period: Period, boot: Boot) {
    const name = this.groupAt(boot.id, period.until - 1);
    const later = this.groupAt(boot.id, period.from);
    const heir = () =>
      [...period.declared.values()].find((one) => one.name === later || formerNamesOf(one).includes(name));
    return period.declared.get(name) ?? heir();
  }

  releasedIn(period: Period, boot: Boot) {
    return this.timelineOf(boot).groupIn(period.released, this.groupAt(boot.id, period.until - 1));
  }

  /** The fewest instances that the group may be meant to have running. */
  wantedIn({ counts, stopped, from, until }: Period, group: string, time: number) {
    const at = Math.min(until, Math.max(from, time));
    const isMember = (id: string) =>
      this.removedAt(id) >= at && [at - 1, at].some((when) => this.groupAt(id, when) === group);
    return Math.max(0, (counts.get(group)?.least ?? 0) - [...stopped].filter(isMember).length);
  }

  disturbed(from: number, until: number, test: (one: Disturbance) => boolean = () => true) {
    return this.evidence.disturbances.some((one) => one.from <= until && one.until >= from && test(one));
  }

  /**
   * How far back Billet may have been at `time`: by the usual lag and `extraMs`, and by all of any disturbance of a
   * service in that span. `also` picks further disturbances that count.
   */
  lagBefore(time: number, extraMs = 0, also: (one: Disturbance) => Disturbance | false = () => false) {
    const delays = this.evidence.disturbances
      .flatMap((one) => (one.kind === 'unreachable' && one.host === null ? one : also(one) || []))
      .sort((a, b) => b.until - a.until);
    const lagMs = this.evidence.lagMs + extraMs;
    let earliest = time - lagMs;
    for (const { from, until } of delays)
      if (from <= time && until >= earliest) earliest = Math.min(earliest, from - lagMs);
    return earliest;
  }

  /** Billet has had time to see what befell this host's VMs before the time returned. Silence shows by its timeout. */
  seenBefore(time: number, host: string) {
    const timeoutMs = durationOf(this.configAt(time).health?.host_timeout ?? '30s') + 5000;
    return this.lagBefore(
      time,
      0,
      (one) =>
        one.kind === 'unreachable' && one.host === host && { ...one, until: Math.min(one.until, one.from + timeoutMs) },
    );
  }

  /** When the deployment's last rollout before `time` was done. Nothing that was decided earlier is still to happen. */
  settledBefore(deployment: string, time: number) {
    const done = this.commandsTo(deployment).filter(
      (one) => isRollout(one) && one.outcome === 'done' && one.endedAt < time,
    );
    return Math.max(-Infinity, ...done.map(({ endedAt }) => endedAt));
  }

  /** Whether the guest stood paused on its source at some time of that span, and never ran on its target. */
  wasBetweenHosts({ id, vm }: Boot, from: number, until: number) {
    const hasRun = (since: number) =>
      this.evidence.journal.some(
        (one) => one.action === 'migrate' && one.vm === vm && one.time >= this.lagBefore(since),
      );
    const handovers = this.listingOf(id)?.handovers ?? [];
    return handovers.some((one) => one.vm === vm && one.from <= until && one.until >= from && !hasRun(one.from));
  }

  /** When the VM was asked for: it may have waited for its host, and for the VM before it. */
  requestedAfter(boot: Boot) {
    return this.listingOf(boot.id)?.requestedAt.get(boot.vm) ?? boot.createdAt;
  }
}
