const AGAIN_MS = 3000;
/** Most boots are over by then, and so need no probe. */
const BOOT_MS = 10_000;

/**
 * Whether a guest waits for its storage pool. Its health check then misses through no fault of its own, and another VM
 * would fare no better. So a miss counts only once the pool is known to answer.
 */
export class PoolPause {
  /** Why the pool does not answer. */
  fault: string | null = null;
  private held: (() => void) | null = null;
  private probesAt = 0;

  hold(miss: (() => void) | null): void {
    this.held = miss;
  }

  /** Probes the pool if there is a reason to. `bootingSince` is null for a guest that is up. Returns whether the pause has begun or ended. */
  async update(bootingSince: number | null, probe: () => Promise<string | null>): Promise<boolean> {
    const { held, fault: before } = this;
    const isSlow = bootingSince !== null && Date.now() > bootingSince + BOOT_MS;
    if (Date.now() < this.probesAt || (!held && before === null && !isSlow)) return false;
    this.probesAt = Infinity;
    this.fault = await probe();
    this.probesAt = Date.now() + AGAIN_MS;
    if (this.held === held) {
      this.held = null;
      if (this.fault === null) held?.();
    }
    return (this.fault === null) !== (before === null);
  }
}
