import type { Core, Notice } from '@billet/contracts';
import type { Clock } from './clock';

/** Drives one core as its service would: drain the inbox, decide once, act on the outcome. */
export class Actor<Input, Outcome extends { readonly notices: readonly Notice[] }, C extends Core<Input, Outcome>> {
  private inbox: Input[] = [];
  private wakeAt = Infinity;
  private down = false;

  constructor(
    private readonly clock: Clock,
    public core: C,
    private readonly act: (outcome: Outcome) => void,
  ) {
    this.wake(clock.now);
  }

  get running(): boolean {
    return !this.down;
  }

  give(input: Input): void {
    if (this.down) return;
    this.inbox.push(input);
    this.wake(this.clock.now);
  }

  /** Stops the service. Its inbox is lost, and so is everything sent to it until it is revived. */
  kill(): void {
    this.down = true;
    this.inbox = [];
  }

  revive(core: C): void {
    this.core = core;
    this.down = false;
    this.wake(this.clock.now);
  }

  private wake(wanted: number): void {
    const at = Math.max(wanted, this.clock.now);
    if (at >= this.wakeAt) return;
    this.wakeAt = at;
    this.clock.at(at, () => {
      if (this.wakeAt !== at) return;
      this.wakeAt = Infinity;
      if (this.down) return;
      const inputs = this.inbox;
      this.inbox = [];
      this.act(this.core.decide(inputs, this.clock.now));
      this.wake(this.core.wakeAt());
    });
  }
}
