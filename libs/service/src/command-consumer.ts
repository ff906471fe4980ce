import { setTimeout } from 'node:timers/promises';
import { type Bus, type Channel, decode, ensureStreams, Malformed } from '@billet/bus';
import {
  type Command,
  COMMAND_QUEUES,
  messageOf,
  nameSchema,
  type QueueName,
  STREAMS,
  subjectFor,
} from '@billet/contracts';
import { rejection } from '@billet/narration';
import { AckPolicy, type ConsumerMessages, jetstream, jetstreamManager, type JsMsg } from '@nats-io/jetstream';
import { headers, nanos } from '@nats-io/transport-node';
import type { Logger } from 'pino';
import { z } from 'zod';

/** A killed service's commands go to the next one after this long. A live one keeps saying that it is working. */
const ACK_WAIT_MS = 3000;

export interface Backoff {
  readonly firstMs: number;
  /** Deliveries before a command is parked. */
  readonly tries: number;
}

/** About four minutes in all, which outlasts a restart of the store or of another service. */
const BACKOFF: Backoff = { firstMs: 250, tries: 14 };
const LONGEST_WAIT_MS = 30_000;

const senderSchema = z.object({ id: nameSchema });

/** Takes one queue's commands from JetStream. Those on one subject are handled one at a time, in order. */
export class CommandConsumer {
  private readonly channel: Channel<Command>;
  private readonly tails = new Map<string, Promise<void>>();
  private readonly inHand = new Set<JsMsg>();
  private messages: ConsumerMessages | null = null;
  private closed = false;

  constructor(
    private readonly bus: Bus,
    private readonly queue: QueueName,
    private readonly handle: (command: Command) => Promise<unknown>,
    private readonly log: Logger,
    private readonly backoff: Backoff = BACKOFF,
  ) {
    this.channel = COMMAND_QUEUES[queue];
  }

  async start(): Promise<void> {
    await this.attach();
    void this.supervise();
    void this.followReconnects();
  }

  async close(): Promise<void> {
    this.closed = true;
    this.messages?.stop();
    await Promise.race([Promise.all(this.tails.values()), setTimeout(5000, null, { ref: false })]);
  }

  /** Makes whatever is missing first, so a wiped bus is the ordinary case. */
  private async attach(): Promise<void> {
    const { connection } = this.bus;
    const manager = await jetstreamManager(connection);
    await ensureStreams(manager);
    await manager.consumers.add(STREAMS.commands.name, {
      durable_name: this.queue,
      filter_subject: subjectFor(this.channel.subject, {}),
      ack_policy: AckPolicy.Explicit,
      ack_wait: nanos(ACK_WAIT_MS),
    });
    const consumer = await jetstream(connection).consumers.get(STREAMS.commands.name, this.queue);
    const pull = { max_messages: 256, expires: 5000, idle_heartbeat: 1000, abort_on_missing_resource: true };
    const messages = await consumer.consume({ ...pull, callback: (message) => this.receive(message) });
    this.messages = messages;
    void messages.closed().then(() => {
      if (this.messages === messages) this.messages = null;
    });
  }

  private async supervise(): Promise<void> {
    while (!this.closed && !this.bus.connection.isClosed()) {
      for (const message of this.inHand) message.working();
      if (!this.messages)
        await this.attach().catch((error: unknown) => this.log.warn(`cannot take commands: ${messageOf(error)}`));
      await setTimeout(ACK_WAIT_MS / 6, null, { ref: false });
    }
  }

  private async followReconnects(): Promise<void> {
    for await (const { type } of this.bus.connection.status()) if (type === 'reconnect') this.messages?.stop();
  }

  private receive(message: JsMsg): void {
    const { subject } = message;
    this.inHand.add(message);
    const tail = (this.tails.get(subject) ?? Promise.resolve())
      .then(() => this.process(message))
      .catch((error: unknown) => this.log.warn(`cannot settle a command on ${subject}: ${messageOf(error)}`))
      .finally(() => {
        this.inHand.delete(message);
        if (this.tails.get(subject) === tail) this.tails.delete(subject);
      });
    this.tails.set(subject, tail);
  }

  private async process(message: JsMsg): Promise<void> {
    const { deliveryCount } = message.info;
    try {
      // It has outlived every service that took it, so it may be what kills them.
      if (deliveryCount > this.backoff.tries) throw new Error(`It was delivered ${this.backoff.tries} times.`);
      await this.handle(decode(this.channel, message));
      message.ack();
    } catch (error) {
      if (error instanceof Malformed || deliveryCount >= this.backoff.tries) return this.park(message, error);
      this.log.warn(`a command on ${message.subject} will be tried again: ${messageOf(error)}`);
      message.nak(Math.min(this.backoff.firstMs * 2 ** (deliveryCount - 1), LONGEST_WAIT_MS));
    }
  }

  private async park(message: JsMsg, error: unknown): Promise<void> {
    const reason = messageOf(error);
    const labels = headers();
    labels.set('Billet-Subject', message.subject);
    labels.set('Billet-Reason', reason.replace(/[^ -~]/g, ' ').slice(0, 500));
    // Room is left for the headers, so that a message at the server's limit can still be parked.
    const body = message.data.subarray(0, (this.bus.connection.info?.max_payload ?? Infinity) - 2048);
    await jetstream(this.bus.connection).publish(`billet.parked.${this.queue}`, body, { headers: labels });
    message.ack();
    this.log.error(`parked a command from ${message.subject}: ${reason}`);
    const id = idOf(message);
    const command = { id: id ?? '', type: 'unknown', actor: 'unknown' };
    if (id !== undefined)
      this.bus.publish({ kind: 'task', body: rejection(command, `The command was parked. ${reason}`, Date.now()) });
  }
}

function idOf(message: JsMsg): string | undefined {
  try {
    return senderSchema.parse(message.json()).id;
  } catch {
    return undefined;
  }
}
