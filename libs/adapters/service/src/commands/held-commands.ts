import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import type { CommandQueue } from '@billet/bus';
import type { Command } from '@billet/contracts';
import type { JsMsg } from '@nats-io/jetstream';

/** Whether a command has to wait for an earlier one on its subject. */
export type DependsOn = (later: Command, earlier: Command) => boolean;

const LOOK_AGAIN_MS = { first: 2, longest: 250 };

/** A command that has been delivered to this replica, and is not yet acknowledged. */
export class HeldCommand {
  readonly heldSince = Date.now();
  /** Whether the sender has repeated the command since its last try began, and so may have missed the answer. */
  askedAgain = false;
  private readonly releasing = new AbortController();
  readonly whenReleased = once(this.releasing.signal, 'abort');
  private leave = (): void => undefined;
  readonly left = new Promise<void>((resolve) => (this.leave = resolve));

  constructor(
    public message: JsMsg,
    readonly command: Command,
    readonly queue: CommandQueue,
  ) {}

  /** Whether this replica has given the command up. A try that has begun still ends. */
  get released(): boolean {
    return this.releasing.signal.aborted;
  }

  release(): void {
    this.releasing.abort();
  }

  /** Waits, but no longer than until the command is released. */
  pause(ms: number): Promise<unknown> {
    return setTimeout(ms, null, { signal: this.releasing.signal }).catch(() => null);
  }

  markLeft(): void {
    this.leave();
  }
}

/**
 * Keeps the commands of one subject in the order in which JetStream stored them. The order of delivery is not enough:
 * what a lost replica held is redelivered seconds after newer commands have arrived.
 */
export class HeldCommands {
  readonly held = new Set<HeldCommand>();

  constructor(private readonly dependsOn: DependsOn) {}

  /** Adds a delivered command. Returns null for a repeat of one that is held, which keeps the first one's place. */
  join(message: JsMsg, command: Command, queue: CommandQueue): HeldCommand | null {
    const isSame = (one: HeldCommand): boolean =>
      !one.released && one.command.id === command.id && Buffer.compare(one.message.data, message.data) === 0;
    const twin = [...this.held].find(isSame);
    if (twin && twin.message.seq <= message.seq) {
      if (twin.message.seq === message.seq) twin.message = message;
      else message.ack();
      twin.askedAgain = true;
      return null;
    }
    twin?.message.ack();
    twin?.release();
    const joined = new HeldCommand(message, command, queue);
    this.held.add(joined);
    return joined;
  }

  leave(one: HeldCommand): void {
    this.held.delete(one);
    one.markLeft();
  }

  /** Waits until no earlier command holds this one up. Returns false if it is no longer this replica's to try. */
  async waitForTurn(one: HeldCommand): Promise<boolean> {
    const isHeld = (seq: number): boolean =>
      [...this.held].some((other) => !other.released && other.message.seq === seq);
    for (let pauseMs = LOOK_AGAIN_MS.first; !one.released;) {
      const ahead = this.aheadOf(one);
      if (ahead) {
        await Promise.race([ahead.left, one.whenReleased]);
        continue;
      }
      // While JetStream does not answer, the order cannot be known.
      const place = await one.queue.placeOf(one.message, isHeld).catch(() => 'behind');
      if (place === 'gone') return false;
      if (place === 'next' && !this.aheadOf(one)) return !one.released;
      await one.pause(pauseMs);
      pauseMs = Math.min(pauseMs * 2, LOOK_AGAIN_MS.longest);
    }
    return false;
  }

  /**
   * The newest command that this one waits for. A released one counts as older whatever its number, since a wiped bus
   * counts from 1 again.
   */
  private aheadOf(one: HeldCommand): HeldCommand | undefined {
    return [...this.held].findLast(
      (other) => (other.released || other.message.seq < one.message.seq) && this.dependsOn(one.command, other.command),
    );
  }
}
