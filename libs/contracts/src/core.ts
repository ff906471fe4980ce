import type { Recorded } from './events';
import type { Notice } from './notices';

/** How often a core repeats itself. `Infinity` is never, for a rehearsal in which nothing is lost. */
export interface Pace {
  /** Whatever is still waited for. */
  readonly resendMs: number;
  /** Whole inventories, orders and verdicts, waited for or not. */
  readonly refreshMs: number;
  readonly heartbeatMs: number;
  /** After a start, how long to listen before a stored deadline counts as missed. */
  readonly graceMs: number;
}

export const PACE: Pace = { resendMs: 1000, refreshMs: 30_000, heartbeatMs: 1000, graceMs: 10_000 };

/** A service's decisions, with no I/O and no clock. The services and the rehearsal drive the same ones. */
export interface Core<Input, Outcome extends { readonly notices: readonly Notice[] }> {
  decide(inputs: readonly Input[], now: number): Outcome;
  /** When to call `decide` again if no input comes. */
  wakeAt(): number;
}

/** The events are already part of the core's state. If they cannot be stored, the core is thrown away. */
export interface Decision<E> {
  readonly events: readonly Recorded<E>[];
  /** Sent only once the events are stored. */
  readonly notices: readonly Notice[];
}

/** The head of a command, once the shell has read and checked the rest. */
export interface Accepted {
  readonly id: string;
  readonly actor: string;
  readonly digest: string;
}

/** True once in each period, starting now. */
export class Metronome {
  next = 0;

  constructor(private readonly periodMs: number) {}

  due(now: number): boolean {
    if (now < this.next) return false;
    this.next = now + this.periodMs;
    return true;
  }
}
