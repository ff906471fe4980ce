import { setTimeout } from 'node:timers/promises';
import pLimit from 'p-limit';
import { abortable } from '../../abortable';

/** A burst of creates must not starve the guests that are running. */
const BUILDS_AT_ONCE = 4;
/** Work that takes longer is probably hung. It goes on, but no longer keeps other work waiting. */
const LONGEST_HOLD_MS = 15_000;

/** Limits how many VMs a host builds or launches at once. */
export class BuildSlots {
  private readonly limit = pLimit(BUILDS_AT_ONCE);

  constructor(private readonly longestHoldMs = LONGEST_HOLD_MS) {}

  async run(work: () => Promise<void>, signal?: AbortSignal): Promise<void> {
    const over = new AbortController();
    const granted = new Promise<void>((grant) => {
      void this.limit(() => {
        grant();
        return setTimeout(this.longestHoldMs, null, { signal: over.signal }).catch(() => null);
      });
    });
    try {
      await abortable(granted, signal);
      await work();
    } finally {
      over.abort();
    }
  }
}
