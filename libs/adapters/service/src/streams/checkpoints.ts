import { messageOf, type StreamState } from '@billet/contracts';
import type { StreamReader } from '@billet/event-store';
import type { Logger } from 'pino';

const QUIET_MS = 2000;
const MOST_OF_THE_TIME = 0.1;

/**
 * Decides when to save a checkpoint. Saving blocks the service for a pass over the state, so it waits for a quiet
 * moment. A stream that is never quiet gets one when it is overdue, if that costs little enough.
 */
export class Checkpoints<State extends StreamState> {
  /** The weight of the events since the last checkpoint. */
  behind = 0;
  saved: Promise<void> = Promise.resolve();
  private seen = { version: 0, at: 0 };
  private notBefore = 0;

  constructor(
    private readonly stream: Pick<StreamReader<State, never>, 'saveCheckpoint' | 'spacingFor'>,
    private readonly log: Logger,
  ) {}

  /** Saves a checkpoint if one is due. Call it after each decision, and again at the time that it returns. */
  async consider(state: State): Promise<number> {
    const now = Date.now();
    const { worthwhile, overdue } = this.stream.spacingFor(state);
    if (this.behind < worthwhile) return Infinity;
    if (state.version !== this.seen.version) this.seen = { version: state.version, at: now };
    const dueAt = Math.max(this.notBefore, this.behind >= overdue ? now : this.seen.at + QUIET_MS);
    if (now < dueAt) return dueAt;
    await this.saveIfWorthIt(state);
    return Infinity;
  }

  async saveIfWorthIt(state: State): Promise<void> {
    if (this.behind < this.stream.spacingFor(state).worthwhile) return;
    this.behind = 0;
    await this.saved;
    const began = Date.now();
    this.saved = this.stream
      .saveCheckpoint(state)
      .catch((error: unknown) => this.log.warn(`cannot save a checkpoint: ${messageOf(error)}`));
    this.notBefore = began + (Date.now() - began) / MOST_OF_THE_TIME;
  }
}
