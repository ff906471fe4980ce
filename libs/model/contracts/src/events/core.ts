import type { Proof } from '../messages/identity';
import type { Recorded } from './events';
import type { Notice } from '../messages/notices';

/** How often a core repeats its messages. `Infinity` means never, which suits a rehearsal, where no message is lost. */
export interface Pace {
  /** How often to resend a message whose effect is still awaited. */
  readonly resendMs: number;
  /** How often to send whole inventories, orders and verdicts, awaited or not. */
  readonly refreshMs: number;
  readonly heartbeatMs: number;
  /** After a start, how long to listen before a stored deadline counts as missed. */
  readonly graceMs: number;
  /** Set in a forecast, whose clock must not bring scheduled snapshots on. */
  readonly skipsSchedules?: true;
}

export const PACE: Pace = { resendMs: 1000, refreshMs: 30_000, heartbeatMs: 1000, graceMs: 10_000 };

/** A service's decisions, with no I/O and no clock. The services and the rehearsal drive the same ones. */
export interface Core<Input, Outcome extends { readonly notices: readonly Notice[] }> {
  decide(inputs: readonly Input[], now: number): Outcome;
  /** When to call `decide` again if no input comes. */
  wakeAt(): number;
}

/**
 * The result of `decide`. Its events are already applied to the core's state, so a core whose events cannot be stored
 * is thrown away.
 */
export interface Decision<E> {
  readonly events: readonly Recorded<E>[];
  /** Sent only once the events are stored. */
  readonly notices: readonly Notice[];
}

/** What every command has, once the service has read and checked it. */
export interface Accepted {
  readonly id: string;
  readonly actor: string;
  /** Present if a credential proved the actor. */
  readonly proof?: Proof;
  readonly digest: string;
  readonly description: string;
}

/** A periodic timer for a pure core. `due` returns true at the first call, and then once in each period. */
export class Ticker {
  next = 0;

  constructor(private readonly periodMs: number) {}

  due(now: number): boolean {
    if (now < this.next) return false;
    this.next = now + this.periodMs;
    return true;
  }
}
