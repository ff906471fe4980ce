import type { Boot } from '../boots';
import type { Command } from '../evidence';
import { type History, overlaps } from '../history';
import type { Period } from '../timeline';
import { matches } from '../written';

/* Which commands asked for a VM to stop. `--force` excuses only what its own command asked for. */

const ON_INSTANCES = new Set(['stop', 'start', 'restart', 'recreate', 'evict', 'attach-disk', 'restore-disk']);

const nextBootAfter = (history: History, boot: Boot) =>
  history.bootsOf(boot.id).find(({ began }) => began > boot.began);

/** Whether the command names the VM: by its host, by its instance, or as one of those that a lower count removes. */
function names(history: History, command: Command, boot: Boot) {
  const { type, hosts = [], zone, deployment, instances } = command;
  if (type === 'consolidate') return true;
  if (type === 'drain')
    return (
      hosts.includes(boot.host) || history.factsBetween(boot.host, command.at, command.at).some(({ az }) => az === zone)
    );
  if (deployment !== boot.deployment || !instances.includes(boot.id)) return false;
  if (type !== 'scale') return ON_INSTANCES.has(type);
  // An instance that gets another VM was not scaled in, unless a later command called it back.
  const next = nextBootAfter(history, boot);
  const periods = history.timelineOf(boot).between(command.at + 1, next?.time ?? Infinity);
  return !next || next.time >= command.endedAt || periods.some(({ counts }) => counts !== periods[0]!.counts);
}

/** Whether the manifest of this period may differ, for this VM, from the one that it was made by. */
function mayBeOutdated(history: History, period: Period, boot: Boot) {
  const wanted = history.declaredIn(period, boot);
  if (!wanted || !matches(wanted, boot)) return true;
  const [since, until] = [history.requestedAfter(boot), boot.endedAt];
  if (since > period.declaredAt) return false;
  const earlier = history.timelineOf(boot).between(since, period.declaredAt);
  const shapeIn = (one: Period) => JSON.stringify({ ...history.declaredIn(one, boot), update: undefined });
  return (
    earlier.some((one) => one.rollout !== 'complete' && one.declaredAt !== period.declaredAt) ||
    earlier.some((one) => shapeIn(one) !== shapeIn(period)) ||
    history.configsBetween(-Infinity, until).length > 2 ||
    history.factsBetween(boot.host, since, until).length > 1
  );
}

/** A rollout asks for a VM to go while it runs. After a pause it only finishes what was in flight. */
function rolloutAsks(history: History, period: Period, boot: Boot, namedByOthers: boolean) {
  if (period.rollout === 'running') return !namedByOthers || mayBeOutdated(history, period, boot);
  const next = nextBootAfter(history, boot);
  const asked = history.listingOf(boot.id)?.attempts.findLast((at) => at <= boot.endedAt) ?? Infinity;
  const wanted = history.declaredIn(period, boot);
  const isUpdate = wanted && next && matches(wanted, next) && !matches(wanted, boot);
  return period.rollout === 'paused' && (isUpdate || (asked <= period.from && asked >= period.declaredAt));
}

/** The commands that may have asked for the VM's stop, if that was decided at `since` or later. */
export function askersOf(history: History, boot: Boot, since: number): Command[] {
  const direct = history.commands.filter((one) => overlaps(one, since, boot.endedAt) && names(history, one, boot));
  const rollouts = history
    .timelineOf(boot)
    .between(since, boot.endedAt)
    .flatMap((period) => (rolloutAsks(history, period, boot, direct.length > 0) ? period.drivers : []));
  return [...direct, ...rollouts];
}
