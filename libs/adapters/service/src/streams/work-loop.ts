/**
 * Runs one piece of work at a time: soon after it is nudged, so that inputs gather into a batch, or when its timer
 * fires.
 */
export class WorkLoop {
  private running: Promise<void> | null = null;
  private nudged = false;
  private timer: NodeJS.Timeout | undefined;
  private stopped = false;

  /** `work` must not throw, and returns the time at which it wants to run again. */
  constructor(private readonly work: () => Promise<number> | number) {}

  nudge(): void {
    this.nudged = true;
    if (!this.stopped) this.running ??= this.run();
  }

  /** Nudges the loop, and resolves once it has run. */
  async runNow(): Promise<void> {
    this.nudge();
    await this.running;
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await this.running;
    clearTimeout(this.timer);
  }

  private async run(): Promise<void> {
    clearTimeout(this.timer);
    let wakeAt = Infinity;
    while (this.nudged && !this.stopped) {
      await new Promise(setImmediate);
      this.nudged = false;
      wakeAt = await this.work();
    }
    this.running = null;
    // Node warns of a delay that is negative or too large.
    const delayMs = Math.max(0, Math.min(wakeAt - Date.now(), 2 ** 30));
    if (wakeAt !== Infinity) this.timer = setTimeout(() => this.nudge(), delayMs);
  }
}
