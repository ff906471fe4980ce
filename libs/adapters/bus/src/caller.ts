import { setTimeout } from 'node:timers/promises';
import { Refused } from '@billet/contracts';
import { type Msg, type NatsConnection, RequestError } from '@nats-io/transport-node';
import { isReplySubject, WAITING_HEADER } from './wire';

const PROBE_MS = 500;
/** Long enough for a client to reach another NATS server. */
const MOST_MISSES = 4;

/**
 * The sender of a query. NATS cannot call a request off, so a sender that may wait long names a subject, and stays
 * subscribed to it for as long as it waits.
 */
export class Caller {
  private leaving: AbortController | null = null;
  private answered = false;

  constructor(
    private readonly connection: NatsConnection,
    private readonly message: Msg,
  ) {}

  /** Fires once the sender has left. It is watched only from the first call on. */
  get left(): AbortSignal {
    if (!this.leaving) void this.watch((this.leaving = new AbortController()));
    return this.leaving.signal;
  }

  /** Whether the sender waits for longer than is usual. */
  get mayWaitLong(): boolean {
    return Boolean(this.message.headers?.get(WAITING_HEADER));
  }

  forget(): void {
    this.answered = true;
  }

  private async watch(leaving: AbortController): Promise<void> {
    const subject = this.message.headers?.get(WAITING_HEADER);
    if (!subject || !isReplySubject(subject)) return;
    for (let misses = 0; misses < MOST_MISSES;) {
      await setTimeout(PROBE_MS, null, { ref: false });
      if (this.answered || this.connection.isClosed()) return;
      const nobody = await this.connection.request(subject, '', { timeout: PROBE_MS }).then(
        () => false,
        (error: unknown) => error instanceof RequestError && error.isNoResponders(),
      );
      misses = nobody ? misses + 1 : 0;
    }
    leaving.abort(new Refused('The query was given up, since its sender had left.'));
  }
}
