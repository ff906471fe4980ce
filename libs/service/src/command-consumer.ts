import { setTimeout } from 'node:timers/promises';
import { type Bus, type Channel, decode, ensureStreams, headOf, Malformed, ParkedCommands, QUICKLY } from '@billet/bus';
import { type Command, COMMAND_QUEUES, messageOf, type QueueName, STREAMS, subjectFor } from '@billet/contracts';
import { rejection } from '@billet/narration';
import { AckPolicy, type ConsumerMessages, jetstream, jetstreamManager, type JsMsg } from '@nats-io/jetstream';
import { nanos } from '@nats-io/transport-node';
import type { Logger } from 'pino';
import type { Metrics } from './metrics';
import { Pump } from './pump';
import type { Replicas } from './replicas';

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

interface Surroundings {
  readonly bus: Bus;
  readonly log: Logger;
  readonly metrics: Metrics;
  readonly replicas: Replicas;
  readonly backoff?: Backoff;
}

/**
 * Takes one queue's commands from JetStream, while its replica leads. Those on one subject are handled one at a time,
 * in order, which they could not be if every replica took some.
 */
export class CommandConsumer {
  private readonly channel: Channel<Command>;
  private readonly tails = new Map<string, Promise<void>>();
  private readonly inHand = new Set<JsMsg>();
  private messages: ConsumerMessages | null = null;
  private fault: string | null = null;
  private readonly pump = new Pump(() => this.supervise());
  private readonly keepAlive = setInterval(() => this.holdOn(), ACK_WAIT_MS / 6).unref();

  constructor(
    private readonly queue: QueueName,
    private readonly handle: (command: Command) => Promise<unknown>,
    private readonly around: Surroundings,
  ) {
    this.channel = COMMAND_QUEUES[queue];
    around.replicas.onChange(() => this.pump.turn());
    void this.followReconnects();
  }

  async close(): Promise<void> {
    await this.pump.stop();
    this.messages?.stop();
    await Promise.race([Promise.all(this.tails.values()), setTimeout(5000, null, { ref: false })]);
    clearInterval(this.keepAlive);
  }

  /** Makes whatever is missing first, so a wiped bus is the ordinary case. */
  private async attach(): Promise<void> {
    const { connection } = this.around.bus;
    const manager = await jetstreamManager(connection, QUICKLY);
    await ensureStreams(connection, manager);
    await manager.consumers.add(STREAMS.commands.name, {
      durable_name: this.queue,
      filter_subject: subjectFor(this.channel.subject, {}),
      ack_policy: AckPolicy.Explicit,
      ack_wait: nanos(ACK_WAIT_MS),
    });
    const consumer = await jetstream(connection, QUICKLY).consumers.get(STREAMS.commands.name, this.queue);
    const pull = { max_messages: 256, expires: 5000, idle_heartbeat: 1000, abort_on_missing_resource: true };
    const messages = await consumer.consume({ ...pull, callback: (message) => this.receive(message) });
    this.messages = messages;
    void messages.closed().then(() => {
      if (this.messages === messages) this.messages = null;
    });
  }

  private async supervise(): Promise<number> {
    const { bus, log, replicas } = this.around;
    if (!replicas.leads) this.messages?.stop();
    else if (!this.messages) {
      const fault = await this.attach().then(() => null, messageOf);
      if (fault !== null && fault !== this.fault) log.warn(`cannot take commands: ${fault}`);
      this.fault = fault;
    }
    return replicas.leads && !bus.connection.isClosed() ? Date.now() + ACK_WAIT_MS / 6 : Infinity;
  }

  private holdOn(): void {
    if (!this.around.bus.connection.isClosed()) for (const message of this.inHand) message.working();
  }

  private async followReconnects(): Promise<void> {
    for await (const { type } of this.around.bus.connection.status()) if (type === 'reconnect') this.messages?.stop();
  }

  private receive(message: JsMsg): void {
    const { subject } = message;
    this.inHand.add(message);
    const tail = (this.tails.get(subject) ?? Promise.resolve())
      .then(() => this.process(message))
      .catch((error: unknown) => this.around.log.warn(`cannot settle a command on ${subject}: ${messageOf(error)}`))
      .finally(() => {
        this.inHand.delete(message);
        if (this.tails.get(subject) === tail) this.tails.delete(subject);
      });
    this.tails.set(subject, tail);
  }

  private async process(message: JsMsg): Promise<void> {
    const { log, metrics, backoff = BACKOFF } = this.around;
    const { deliveryCount } = message.info;
    try {
      // It has outlived every service that took it, so it may be what kills them.
      if (deliveryCount > backoff.tries) throw new Error(`It was delivered ${backoff.tries} times.`);
      await this.handle(decode(this.channel, message));
      message.ack();
      metrics.commands.inc({ outcome: 'taken' });
    } catch (error) {
      if (error instanceof Malformed || deliveryCount >= backoff.tries) return this.park(message, messageOf(error));
      metrics.commands.inc({ outcome: 'retried' });
      log.warn(
        { task: headOf(message).id },
        `a command on ${message.subject} will be tried again: ${messageOf(error)}`,
      );
      message.nak(Math.min(backoff.firstMs * 2 ** (deliveryCount - 1), LONGEST_WAIT_MS));
    }
  }

  private async park(message: JsMsg, reason: string): Promise<void> {
    const { bus, log, metrics } = this.around;
    await new ParkedCommands(bus.connection).add(this.queue, message, reason);
    message.ack();
    metrics.commands.inc({ outcome: 'parked' });
    const { id } = headOf(message);
    log.error({ task: id }, `parked a command from ${message.subject}: ${reason}`);
    if (id === null) return;
    const command = { id, type: 'unknown', actor: 'unknown' };
    bus.publish({ kind: 'task', body: rejection(command, `The command was parked. ${reason}`, Date.now()) });
  }
}
