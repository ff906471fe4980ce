import type { Boot } from '../boots';
import type { History } from '../history';
import { diskChanges, isRecovery } from '../promises/disks';
import { decidedAfter, wasServing } from '../promises/floor';
import { askersOf } from '../promises/force';
import { TEN_MINUTES } from '../promises/healing';
import { matches } from '../written';

/* What the manual says of single instances, beyond the promises. */

/** A healthy VM of a deployment at rest stops only when some command asks for it. */
export function unaskedStops(history: History): string[] {
  return history.boots
    .filter((boot) => {
      if (!wasServing(history, boot)) return false;
      const since = decidedAfter(history, boot);
      const periods = history.timelineOf(boot).between(since, boot.endedAt);
      const group = history.declaredIn(periods[0]!, boot);
      // Work that a command began may outlast it, when it fails or is held up.
      const isLeftOver = history.commands.some(
        (one) =>
          (one.deployment ?? boot.deployment) === boot.deployment &&
          one.at <= boot.endedAt &&
          one.endedAt >= history.requestedAfter(boot) &&
          (one.outcome !== 'done' || one.type === 'scale' || one.type === 'drain'),
      );
      const atRest = periods.every(({ rollout, stopped }) => rollout === 'complete' && !stopped.has(boot.id));
      const wasAlwaysWell = boot.healthy.length === 1 && !history.disturbed(boot.time, boot.endedAt);
      const isCurrent =
        group !== undefined && matches(group, boot) && (group.update.min_successful_percent ?? 100) === 100;
      return atRest && wasAlwaysWell && isCurrent && !isLeftOver && askersOf(history, boot, since).length === 0;
    })
    .map(({ vm, instance }) => `${vm} of ${instance} was stopped, and no command asked for that`);
}

/** Whether every manifest that was deployed since the disk had data, but perhaps the very last, protected it. */
function wasProtected(history: History, boot: Boot, until: number) {
  const periods = history.timelineOf(boot).between(history.requestedAfter(boot), until);
  const last = periods.at(-1)!;
  const earlier = periods.filter(({ declaredAt }) => declaredAt !== last.declaredAt);
  // The protection that counts is that of the revision which the losing command found.
  const lostByScale = history
    .commandsTo(boot.deployment)
    .some(({ type, at }) => type === 'scale' && at >= last.declaredAt && at <= until);
  const deciding = earlier.length === 0 || lostByScale || last.rollout === 'complete' ? periods : earlier;
  return deciding.every((period) =>
    [history.declaredIn(period, boot), history.releasedIn(period, boot)].every((group) => group?.protect_disks),
  );
}

/** Under `protect_disks`, no instance is left without its disk, except by a command for recovery. */
export function unprotectedDisks(history: History): string[] {
  const removals = history.evidence.listings.flatMap(({ id, removedAt }) => {
    const before = history.bootsOf(id).findLast(({ healthy }) => healthy.length > 0);
    return before?.disk && removedAt !== Infinity ? { before, at: removedAt } : [];
  });
  const changes = diskChanges(history)
    .filter((change) => !isRecovery(history, change))
    .map(({ before, after }) => ({ before, at: after.time }));
  return [...removals, ...changes]
    .filter(({ before, at }) => wasProtected(history, before, at))
    .map(({ before }) => `${before.instance} lost ${before.disk}, which protect_disks was to keep`);
}

/** Three hosts for each of the waits that double from 5 seconds, with room to spare. */
const MOST_ATTEMPTS = 40;
/** A command, or a fault, may start an instance's attempts over. */
const ATTEMPTS_PER_CHANGE = 12;

export function endlessRetries(history: History): string[] {
  const changes = [...history.commands.map(({ at }) => at), ...history.evidence.disturbances.map(({ from }) => from)];
  return history.evidence.listings.flatMap(({ id, deployment, attempts }) => {
    if (attempts.length <= MOST_ATTEMPTS) return [];
    for (const from of attempts) {
      const within = (times: readonly number[]) => times.filter((at) => from <= at && at < from + TEN_MINUTES).length;
      if (within(attempts) > MOST_ATTEMPTS + ATTEMPTS_PER_CHANGE * within(changes))
        return `${deployment}/${history.groupAt(id, from)}/${id} was tried ${within(attempts)} times in ten minutes`;
    }
    return [];
  });
}
