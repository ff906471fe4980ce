import type { Instance } from './state';

const FIRST_WAIT_MS = 5_000;
const LONGEST_WAIT_MS = 5 * 60_000;
/** An instance that has had no setback for this long starts over. */
const FORGOTTEN_MS = 15 * 60_000;

export const backoffMs = (setbacks: number): number => Math.min(FIRST_WAIT_MS * 2 ** (setbacks - 1), LONGEST_WAIT_MS);

export function noteSetback(instance: Instance, at: number): void {
  instance.setbacks = at - instance.setbackAt > FORGOTTEN_MS ? 1 : instance.setbacks + 1;
  instance.setbackAt = at;
  instance.healAt = at + backoffMs(instance.setbacks);
}
