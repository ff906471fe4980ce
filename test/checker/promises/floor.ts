import { type Boot, spans, type Stretch } from '../boots';
import { groupedBy, type History } from '../history';
import type { Period } from '../timeline';
import { drainMsOf, floorOf, matches } from '../written';
import { askersOf } from './force';

/*
 * Promise 3. The journal shows when a VM stopped, and not when that was decided. So each stop is judged by the lowest
 * floor, and the most healthy instances, that Billet can have gone by.
 */

/** The earliest that the VM's stop can have been decided. */
export function decidedAfter(history: History, boot: Boot) {
  const periods = history.timelineOf(boot).between(boot.time, boot.endedAt);
  const groups = periods.flatMap((one) => [history.declaredIn(one, boot), history.releasedIn(one, boot)]);
  const drainMs = Math.max(0, ...groups.map((group) => (group ? drainMsOf(group) : 0)));
  const earliest = history.lagBefore(boot.endedAt, drainMs);
  return Math.max(earliest, history.settledBefore(boot.deployment, boot.endedAt), boot.time);
}

/** It is one of a blue/green set that may never have been given traffic. */
function isStandby(history: History, boot: Boot) {
  const periods = history.timelineOf(boot).between(history.requestedAfter(boot), boot.endedAt);
  const first = periods.findIndex((one) => {
    const group = history.declaredIn(one, boot);
    return one.rollout === 'running' && group?.update.strategy === 'blue-green' && matches(group, boot);
  });
  return first >= 0 && !periods.slice(first).some(({ rollout, from }) => rollout === 'complete' && from < boot.endedAt);
}

/** Whether the VM was stopped on purpose while Billet knew it to be healthy. */
export function wasServing(history: History, boot: Boot) {
  const { endedAt, deployment, host, vm } = boot;
  const stretch = boot.healthy.at(-1);
  if (stretch?.endedBy !== 'stop') return false;
  const since = decidedAfter(history, boot);
  // A rollout that is done has waited for every boot. Failing that, the news takes time.
  const waitedFor = boot.healthy.length === 1 && stretch.from <= history.settledBefore(deployment, endedAt);
  const heardBy = boot.healthy.length === 1 ? history.lagBefore(endedAt) : since;
  return (
    (waitedFor || stretch.from < history.seenBefore(heardBy, host)) &&
    !history.disturbed(endedAt, endedAt, ({ kind }) => kind === 'shutdown') &&
    !history.disturbed(history.lagBefore(since), endedAt, (one) => one.kind === 'unreachable' && one.host === host) &&
    !history.commands.some(({ failure }) => failure?.code === 'unhealthy' && failure.vm === vm) &&
    !history.wasBetweenHosts(boot, since, endedAt) &&
    !isStandby(history, boot)
  );
}

/** `min_in_service` holds for the VMs that a rollout replaces. */
function isUpdated(history: History, period: Period, boot: Boot) {
  const next = history.bootsOf(boot.id).find(({ began }) => began > boot.began);
  const group = history.declaredIn(period, boot);
  if (period.rollout !== 'running' || period.stopped.has(boot.id) || !group || !next) return false;
  return !matches(group, boot) && matches(group, next) && next.time <= period.until;
}

function floorIn(history: History, period: Period, boot: Boot, since: number) {
  const declared = history.declaredIn(period, boot);
  if (!declared) return 0;
  // Under a rollout that is held up, the rules do not say which of the two manifests' budgets counts.
  const released = period.rollout === 'running' ? undefined : history.releasedIn(period, boot);
  const wanted = history.wantedIn(period, declared.name, since);
  return Math.min(
    floorOf(declared, wanted, isUpdated(history, period, boot)),
    floorOf(released ?? declared, wanted, !released),
  );
}

export function brokenFloors(history: History): string[] {
  const faults: string[] = [];
  for (const [deployment, boots] of groupedBy(history.boots, (boot) => boot.deployment)) {
    /** Stops that Billet has to count against the floor from the moment that it decides them. */
    const accountable = new Set<Boot>();
    const stops = boots.filter((boot) => wasServing(history, boot)).sort((a, b) => a.ended - b.ended);
    for (const boot of stops) {
      const since = decidedAfter(history, boot);
      if (askersOf(history, boot, since).some(({ force }) => force)) continue;
      accountable.add(boot);

      const group = history.groupAt(boot.id, boot.endedAt);
      const periods = history.timelineOf(boot).between(since, boot.endedAt);
      const floor = Math.min(...periods.map((period) => floorIn(history, period, boot, since)));
      const counts = (one: Boot, stretch: Stretch) =>
        spans(stretch, boot.ended) ||
        (stretch.ended < boot.ended &&
          !(stretch.endedBy === 'stop' && accountable.has(one)) &&
          stretch.until >= history.seenBefore(since, one.host));
      const healthy = new Set(
        boots
          .filter((one) => one !== boot && one.healthy.some((stretch) => counts(one, stretch)))
          .filter(({ id }) => history.groupAt(id, boot.endedAt) === group || history.groupAt(id, since) === group)
          .map(({ id }) => id),
      );
      if (healthy.size < floor && !healthy.has(boot.id))
        faults.push(
          `stopping ${boot.vm} left ${deployment}/${group} with ${healthy.size} healthy, under its floor of ${floor}`,
        );
    }
  }
  return faults;
}
