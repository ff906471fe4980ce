import { messageOf, type StreamState } from '@billet/contracts';
import type { Logger } from 'pino';

/** Fewer events than this are quicker to replay than to checkpoint. */
const WORTH_SAVING = 2000;
/**
 * About a second of replay. A stream that is never quiet gets a checkpoint after this many events, if that costs little
 * enough.
 */
const OVERDUE = 50_000;
const QUIET_MS = 2000;
const MOST_OF_THE_TIME = 0.1;

/**
 * Decides when to save a checkpoint. Saving blocks the service for a pass over the state, so it waits for a quiet
 * moment.
 */
export class Checkpoints<State extends StreamState> {
  version = 0;
  saved: Promise<void> = Promise.resolve();
  private seen = { version: 0, at: 0 };
  private notBefore = 0;

  constructor(
    private readonly stream: { saveCheckpoint(state: State): Promise<void> },
    private readonly log: Logger,
  ) {}

  /** Saves a checkpoint if one is due. Call it after each decision, and again at the time that it returns. */
  async consider(state: State): Promise<number> {
    const now = Date.now();
    const behind = state.version - this.version;
    if (behind < WORTH_SAVING) return Infinity;
    if (state.version !== this.seen.version) this.seen = { version: state.version, at: now };
    const dueAt = Math.max(this.notBefore, behind >= OVERDUE ? now : this.seen.at + QUIET_MS);
    if (now < dueAt) return dueAt;
    await this.saveIfWorthIt(state);
    return Infinity;
  }

  async saveIfWorthIt(state: State): Promise<void> {
    if (state.version - this.version < WORTH_SAVING) return;
    this.version = state.version;
    await this.saved;
    const began = Date.now();
    this.saved = this.stream
      .saveCheckpoint(state)
      .catch((error: unknown) => this.log.warn(`cannot save a checkpoint: ${messageOf(error)}`));
    this.notBefore = began + (Date.now() - began) / MOST_OF_THE_TIME;
  }
}
