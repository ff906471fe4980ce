import TinyQueue from 'tinyqueue';

/** A virtual clock. What is due at the same time runs in the order in which it was scheduled. */
export class Clock {
  private readonly later = new TinyQueue<{ at: number; order: number; run: () => void }>(
    [],
    (a, b) => a.at - b.at || a.order - b.order,
  );
  private soon: (() => void)[] = [];
  private scheduled = 0;

  constructor(public now: number) {}

  at(at: number, run: () => void): void {
    if (at <= this.now) this.soon.push(run);
    else if (at !== Infinity) this.later.push({ at, order: this.scheduled++, run });
  }

  /** Runs until `done` is true, the time is up, or nothing is left to happen. Returns whether `done` is true. */
  runUntil(done: () => boolean, until: number): boolean {
    for (;;) {
      while (this.soon.length > 0) {
        const due = this.soon;
        this.soon = [];
        for (const run of due) run();
      }
      if (done()) return true;
      const next = this.later.peek();
      if (!next || next.at > until) {
        if (until !== Infinity) this.now = until;
        return false;
      }
      this.now = next.at;
      while (this.later.peek()?.at === next.at) this.soon.push(this.later.pop()?.run ?? next.run);
    }
  }
}
