import {
  type Command,
  COMMAND_QUEUES,
  isoTime,
  nameSchema,
  NotFound,
  type ParkedView,
  type QueueName,
  Refused,
  STREAMS,
} from '@billet/contracts';
import { jetstream, jetstreamManager, type StoredMsg } from '@nats-io/jetstream';
import { headers, type MsgHdrs, type NatsConnection } from '@nats-io/transport-node';
import { z } from 'zod';
import { COMMAND_LIFE_MS } from './streams';
import { PROOF_HEADER } from './wire';

const SUBJECT_HEADER = 'Billet-Subject';
const REASON_HEADER = 'Billet-Reason';
/** When the command was first queued, in milliseconds since 1970. A retry carries it too. */
const SENT_HEADER = 'Billet-Sent';
const { name: STREAM } = STREAMS.parked;

const named = nameSchema.nullable().catch(null);
const headSchema = z.object({ id: named, type: named });

/** The id and type of a command that may be malformed, as far as they can be read. */
export function headOf(message: { json(): unknown }): z.infer<typeof headSchema> {
  try {
    return headSchema.parse(message.json());
  } catch {
    return { id: null, type: null };
  }
}

/** When a retried command was first queued. Null for a command that has never been parked. */
export const firstSentAt = (labels: MsgHdrs | undefined): number | null => Number(labels?.get(SENT_HEADER)) || null;

/** The headers that stay with a command, parked or retried. */
function labelsFor(sentAt: number, own: MsgHdrs | undefined): MsgHdrs {
  const [labels, proof] = [headers(), own?.get(PROOF_HEADER)];
  labels.set(SENT_HEADER, String(sentAt));
  if (proof) labels.set(PROOF_HEADER, proof.slice(0, 1200));
  return labels;
}

const commandSchema = z.union([COMMAND_QUEUES.conductor.body, COMMAND_QUEUES.scheduler.body]);

function commandIn(message: StoredMsg): Command | null {
  try {
    return commandSchema.parse(message.json());
  } catch {
    return null;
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

  async add(
    queue: QueueName,
    { subject, data, headers: own }: { subject: string; data: Uint8Array; headers?: MsgHdrs },
    reason: string,
    sentAt = Date.now(),
  ): Promise<void> {
    const labels = labelsFor(sentAt, own);
    labels.set(SUBJECT_HEADER, subject.replace(/[^ -~]/g, '?').slice(0, 500));
    labels.set(REASON_HEADER, reason.replace(/[^ -~]/g, ' ').slice(0, 500));
    // Room is left for the headers, so that a message at the server's limit can still be parked.
    const body = data.subarray(0, (this.connection.info?.max_payload ?? Infinity) - 4096);
    await jetstream(this.connection).publish(`billet.parked.${queue}`, body, { headers: labels });
  }

  /** The newest `limit` parked commands, oldest first. */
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

  /**
   * Retries or discards a parked command. `vet` may refuse a retry by throwing. The retry is queued before the parked
   * copy is deleted, which is safe because a command that is queued twice is applied once.
   */
  async settle(
    seq: number,
    action: 'retry' | 'discard',
    vet: (command: Command, sentAt: number) => Promise<void>,
  ): Promise<ParkedView> {
    const { streams } = await jetstreamManager(this.connection);
    const message = await streams.getMessage(STREAM, { seq });
    if (!message) throw new NotFound(`There is no parked command ${seq}. "billet parked" lists them.`);
    const view = viewOf(message);
    if (action === 'retry') {
      if (!/^billet\.command\.[!-~]+$/.test(view.subject)) throw new Refused(`${seq} did not come as a command.`);
      // 0.2.0 set no such header, so its commands get the earliest time at which they can have been sent.
      const sentAt = firstSentAt(message.header) ?? message.time.getTime() - COMMAND_LIFE_MS;
      const command = commandIn(message);
      if (command) await vet(command, sentAt);
      await jetstream(this.connection).publish(view.subject, message.data, {
        headers: labelsFor(sentAt, message.header),
      });
    }
    await streams.deleteMessage(STREAM, seq, false);
    return view;
  }
}
