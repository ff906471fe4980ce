import type { Instance } from '../state/state';

const FIRST_WAIT_MS = 5_000;
const LONGEST_WAIT_MS = 5 * 60_000;
/** An instance that has had no failure for this long starts over with the shortest wait. */
const FORGOTTEN_MS = 15 * 60_000;

export const backoffMs = (setbacks: number): number => Math.min(FIRST_WAIT_MS * 2 ** (setbacks - 1), LONGEST_WAIT_MS);

/** How many heals and failures the instance has had in a row. */
export function setbacksOf({ setbacks }: Instance): number {
  const first = setbacks.findLastIndex((at, position) => at - (setbacks[position - 1] ?? -Infinity) > FORGOTTEN_MS);
  return setbacks.length - Math.max(0, first);
}

/** When the instance may be healed again. If it was retried since its last failure, it has already waited. */
export function healAt(instance: Instance): number {
  const last = instance.setbacks.at(-1);
  return last === undefined || instance.retried ? 0 : last + backoffMs(setbacksOf(instance));
}
