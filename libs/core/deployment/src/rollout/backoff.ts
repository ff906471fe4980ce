import type { Instance } from '../state/state';

const FIRST_WAIT_MS = 5_000;
const LONGEST_WAIT_MS = 5 * 60_000;
/** An instance that has had no failure for this long starts over with the shortest wait. */
const FORGOTTEN_MS = 15 * 60_000;

export const backoffMs = (failures: number): number => Math.min(FIRST_WAIT_MS * 2 ** (failures - 1), LONGEST_WAIT_MS);

/** How many heals and failures the instance has had in a row. */
export function failuresInARow({ failureTimes }: Instance): number {
  const first = failureTimes.findLastIndex(
    (at, position) => at - (failureTimes[position - 1] ?? -Infinity) > FORGOTTEN_MS,
  );
  return failureTimes.length - Math.max(0, first);
}

/** When the instance may be healed again. If it was retried since its last failure, it has already waited. */
export function healAt(instance: Instance): number {
  const last = instance.failureTimes.at(-1);
  return last === undefined || instance.retried ? 0 : last + backoffMs(failuresInARow(instance));
}
