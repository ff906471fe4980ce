import { localSizeOf, type Boot } from '../boots';
import { type History, overlaps } from '../history';
import { decidedAfter, wasServing } from '../promises/floor';
import { limitOf } from '../promises/sharing';
import type { Period } from '../timeline';
import { bootMsOf, type Group, matches, staticIpsOf } from '../written';

/* What docs/updates.md says of rollouts, beyond the promises. */

/** The specs that a VM asked for in this period may have: any, if the group has no released one. */
function mayHave(history: History, period: Period, boot: Boot) {
  const [declared, released] = [history.declaredIn(period, boot), history.releasedIn(period, boot)];
  if (!declared || !released || matches(released, boot)) return true;
  if (period.rollout === 'running' && matches(declared, boot)) return true;
  // A group that left the manifest, and whose name came back, is a new one.
  const since = history.timelineOf(boot).periods.filter((one) => one.released === period.released);
  const isRenamed = declared.migrated_from?.some(({ name }) => name === released.name);
  if (!isRenamed && since.some((one) => one.from <= period.from && !one.declared.has(declared.name))) return true;
  // An instance that has been healthy on a newer spec keeps it.
  return history
    .bootsOf(boot.id)
    .some(
      (one) => one.began < boot.began && one.healthy.length > 0 && one.image === boot.image && one.ram === boot.ram,
    );
}

/** Outside a running rollout, a new VM gets the released spec. */
export function unreleasedSpecs(history: History): string[] {
  return history.boots
    .filter((boot) => {
      if (boot.createdAt !== boot.time) return false;
      // What is in flight at a pause finishes, on another host if need be.
      const previous = history
        .bootsOf(boot.id)
        .findLast(
          ({ began, image, ram, healthy }) =>
            began < boot.began && healthy.length > 0 && (image !== boot.image || ram !== boot.ram),
        );
      const attempts = history.listingOf(boot.id)?.attempts ?? [];
      const first = attempts.find((at) => at >= (previous?.time ?? -Infinity) && at <= boot.time) ?? boot.time;
      const timeline = history.timelineOf(boot);
      const last = history.requestedAfter(boot);
      const inFlight = timeline.between(last, last).some(({ rollout }) => rollout === 'paused');
      return !timeline.between(inFlight ? first : last, boot.time).some((period) => mayHave(history, period, boot));
    })
    .map(({ vm, instance, image }) => `${vm} of ${instance} got ${image} outside its rollout`);
}

/**
 * The periods before and of the deploy that stopped this healthy VM, if nothing else can have. A VM with a static IP is
 * left out, since it may have to go early for another to have that.
 */
function loneDeployBehind(history: History, boot: Boot) {
  if (!wasServing(history, boot)) return null;
  const timeline = history.timelineOf(boot);
  const { declaredAt, declaredBy } = timeline.between(boot.endedAt, boot.endedAt)[0]!;
  const [before, ...later] = timeline.between(declaredAt - 1, boot.endedAt) as [Period, ...Period[]];
  const [period, old] = [later.at(-1), history.declaredIn(before, boot)];
  if (!period || !old || before.rollout !== 'complete' || staticIpsOf(old).length > 0) return null;
  // A conductor hears late that a drain has ended, and sees an eviction through.
  const drainedSince = history.lagBefore(Math.min(declaredAt, decidedAfter(history, boot)));
  const isAlone = !history.commands.some(
    (one) =>
      one !== declaredBy &&
      (one.deployment ?? boot.deployment) === boot.deployment &&
      !['pause', 'resume'].includes(one.type) &&
      overlaps(one, ['drain', 'consolidate'].includes(one.type) ? drainedSince : declaredAt, boot.endedAt),
  );
  const isFirstTry = declaredBy?.type === 'deploy' && period.declaredAt === declaredBy.at;
  const mayBeEarlier =
    decidedAfter(history, boot) < declaredAt && history.settledBefore(boot.deployment, declaredAt) < before.from;
  return isAlone && isFirstTry && !mayBeEarlier ? { before, period } : null;
}

/** Until a blue/green swap, which needs a whole new set, no VM of the old set goes for the rollout's sake. */
export function earlySwaps(history: History): string[] {
  return history.boots.flatMap((boot) => {
    const { period } = loneDeployBehind(history, boot) ?? {};
    const group = period && history.declaredIn(period, boot);
    if (!period || boot.disk !== null || group?.update.strategy !== 'blue-green' || matches(group, boot)) return [];
    // With no old VM that serves there is nothing to swap, and the group is updated in place.
    const serves = ({ deployment, host, healthy }: Boot) =>
      deployment === boot.deployment &&
      !history.disturbed(period.declaredAt, period.declaredAt, (one) => one.host === host) &&
      healthy.some(({ from, until }) => from < period.declaredAt && period.declaredAt < until);
    if (!history.boots.some((one) => history.groupAt(one.id, period.declaredAt) === group.name && serves(one)))
      return [];
    const ready = history.boots.filter(
      (one) =>
        one.deployment === boot.deployment &&
        history.groupAt(one.id, boot.endedAt) === group.name &&
        matches(group, one) &&
        one.healthy.some(({ began }) => began < boot.ended),
    );
    const share = parseFloat(String(group.update.min_successful_percent ?? 100)) / 100;
    const needed = Math.ceil(history.wantedIn(period, group.name, period.declaredAt) * share);
    return ready.length < needed
      ? `${boot.vm} of the old set went with ${ready.length} of the ${needed} new VMs healthy`
      : [];
  });
}

/** Whether these VMs would have fitted where they went, beside every VM that may have held room there at `time`. */
function wouldHaveFitted(history: History, added: readonly Boot[], time: number) {
  const config = history.configAt(time);
  if (config.quotas?.length || history.disturbed(history.lagBefore(time), added.at(-1)!.time)) return false;
  return added.every(({ host, time: until }) => {
    const all = history.boots.filter(
      (one) => one.host === host && one.time <= until && history.removedAt(one.id) >= time,
    );
    const total = (of: (boot: Boot) => number) => all.reduce((sum, one) => sum + of(one), 0);
    const load = {
      cpu: total(({ cpu }) => cpu),
      ram: total(({ ram }) => ram),
      disk: total((one) => one.root_disk + localSizeOf(one)),
    };
    return (['cpu', 'ram', 'disk'] as const).every((one) => load[one] <= limitOf(history, host, one, time, time));
  });
}

/** A group that a deploy drops goes after the groups that it adds are healthy, where there is room for both. */
export function earlyDrops(history: History): string[] {
  return history.boots.flatMap((boot) => {
    const { before, period } = loneDeployBehind(history, boot) ?? {};
    if (!before || !period || history.declaredIn(period, boot) || period.declaredBy?.outcome !== 'done') return [];
    const { at, endedAt } = period.declaredBy;
    const hasRules = ({ affinity_groups: groups = [] }: Group) => groups.length > 0;
    const groups = [...period.declared.values()];
    if (groups.some((one) => hasRules(one) || staticIpsOf(one).length > 0)) return [];
    const made = history.boots.filter(
      (one) => one.deployment === boot.deployment && one.time >= at && one.time <= endedAt,
    );
    const isEarly = made.some(
      (one) =>
        history.listingOf(one.id)!.names[0]!.since === at &&
        one.began > boot.ended &&
        history.bootsOf(one.id)[0] === one,
    );
    return isEarly && wouldHaveFitted(history, made, at)
      ? `${boot.vm} of ${boot.instance} went before the groups that take over had started`
      : [];
  });
}

const checksOver = (history: History, boot: Boot, until: number) =>
  new Set(
    history
      .timelineOf(boot)
      .between(history.requestedAfter(boot), until)
      .flatMap((period) => history.declaredIn(period, boot) ?? [])
      .map(({ health_check: check }) => JSON.stringify(check)),
  );

/** A changed health check is tried beside the old one, so it takes no healthy VM out of service. */
export function harmfulChecks(history: History): string[] {
  return history.boots.flatMap((boot) =>
    boot.healthy
      .filter(({ endedBy, until }) => endedBy === 'unhealthy' && checksOver(history, boot, until).size > 1)
      .filter(({ until }) => !history.disturbed(until, until, ({ kind }) => kind === 'sickness'))
      .map(() => `a changed health check made ${boot.vm} of ${boot.instance} unhealthy`),
  );
}

/** A VM that was healthy in time, and stayed so, fails no task, whether or not anybody was watching. */
export function misjudgedVms(history: History): string[] {
  return history.commands.flatMap(({ failure, log, type, id }) => {
    const boot = failure?.code === 'unhealthy' && history.boots.findLast(({ vm }) => vm === failure.vm);
    const failedAt = log.find(({ step }) => step === 'failed')?.at;
    if (!boot || failedAt === undefined || boot.createdAt !== boot.time) return [];
    const groups = history
      .timelineOf(boot)
      .between(history.requestedAfter(boot), failedAt)
      .flatMap((period) => [history.declaredIn(period, boot) ?? [], history.releasedIn(period, boot) ?? []].flat());
    const { from = Infinity, until = 0 } = boot.healthy.at(0) ?? {};
    const inTime = from + history.evidence.lagMs < boot.time + Math.min(...groups.map(bootMsOf));
    const isSound = inTime && until > failedAt && checksOver(history, boot, failedAt).size === 1;
    return isSound && !history.disturbed(boot.time, failedAt, ({ host }) => host === boot.host)
      ? `${type} ${id} failed on ${boot.vm}, which was healthy in time`
      : [];
  });
}
