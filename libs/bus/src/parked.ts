import { isoTime, nameSchema, type ParkedView, type QueueName, Refused, STREAMS } from '@billet/contracts';
import { jetstream, jetstreamManager, type StoredMsg } from '@nats-io/jetstream';
import { headers, type NatsConnection } from '@nats-io/transport-node';
import { z } from 'zod';

const SUBJECT_HEADER = 'Billet-Subject';
const REASON_HEADER = 'Billet-Reason';
const { name: STREAM } = STREAMS.parked;

const named = nameSchema.nullable().catch(null);
const headSchema = z.object({ id: named, type: named });

/** As much as can be read of a command that may be anything. */
export function headOf(message: { json(): unknown }): z.infer<typeof headSchema> {
  try {
    return headSchema.parse(message.json());
  } catch {
    return { id: null, type: null };
  }
}

const viewOf = (message: StoredMsg): ParkedView => ({
  number: message.seq,
  time: isoTime(message.time.getTime()),
  subject: message.header.get(SUBJECT_HEADER),
  ...headOf(message),
  bytes: message.data.length,
  reason: message.header.get(REASON_HEADER),
});

/** Commands that no service could take. */
export class ParkedCommands {
  constructor(private readonly connection: NatsConnection) {}

  async add(queue: QueueName, { subject, data }: { subject: string; data: Uint8Array }, reason: string): Promise<void> {
    const labels = headers();
    labels.set(SUBJECT_HEADER, subject.replace(/[^ -~]/g, '?').slice(0, 500));
    labels.set(REASON_HEADER, reason.replace(/[^ -~]/g, ' ').slice(0, 500));
    // Room is left for the headers, so that a message at the server's limit can still be parked.
    const body = data.subarray(0, (this.connection.info?.max_payload ?? Infinity) - 2048);
    await jetstream(this.connection).publish(`billet.parked.${queue}`, body, { headers: labels });
  }

  /** The newest, oldest first. */
  async list(limit: number): Promise<ParkedView[]> {
    const { streams } = await jetstreamManager(this.connection);
    const { state } = await streams.info(STREAM);
    const views: ParkedView[] = [];
    for (let seq = state.last_seq; views.length < Math.min(limit, state.messages) && seq >= state.first_seq; seq--) {
      const message = await streams.getMessage(STREAM, { seq });
      if (message) views.push(viewOf(message));
    }
    return views.reverse();
  }

  /** A retry is queued before the parked copy goes. Queued twice, a command is still applied once. */
  async settle(seq: number, action: 'retry' | 'discard'): Promise<ParkedView> {
    const { streams } = await jetstreamManager(this.connection);
    const message = await streams.getMessage(STREAM, { seq });
    if (!message) throw new Refused(`There is no parked command ${seq}. "billet parked" lists them.`);
    const view = viewOf(message);
    if (action === 'retry') {
      if (!/^billet\.command\.[!-~]+$/.test(view.subject)) throw new Refused(`${seq} did not come as a command.`);
      await jetstream(this.connection).publish(view.subject, message.data);
    }
    await streams.deleteMessage(STREAM, seq, false);
    return view;
  }
}
