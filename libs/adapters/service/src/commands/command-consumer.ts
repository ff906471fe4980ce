import { setTimeout } from 'node:timers/promises';
import { type Channel, CommandQueue, decode, ensureStreams, QUICKLY } from '@billet/bus';
import { type Command, COMMAND_QUEUES, entry, type Finding, messageOf, STREAMS, subjectFor } from '@billet/contracts';
import {
  AckPolicy,
  type ConsumerMessages,
  jetstream,
  JetStreamApiCodes,
  JetStreamApiError,
  jetstreamManager,
  type JsMsg,
} from '@nats-io/jetstream';
import { nanos } from '@nats-io/transport-node';
import { HeldCommands, type HeldCommand } from './held-commands';
import { CommandRunner, type Delivery, type RunnerOptions } from './command-runner';
import { WorkLoop } from '../streams/work-loop';
import type { Replicas } from '../streams/replicas';
import type { Route } from '../routes';
import type { SelfChecks } from '../monitoring/self-checks';

/** A killed service's commands are redelivered after this long. A live one keeps saying that it is working on them. */
const ACK_WAIT_MS = 1500;
const HOLD_ON_MS = 300;
/** The shortest that the client allows. A replica that hangs is still sent commands until its last pull has run out. */
const PULL = { max_messages: 256, expires: 1000, idle_heartbeat: 500, abort_on_missing_resource: true };

/** NATS says that a stream is deleted before it has removed its folder, which a new stream of that name would share. */
const AFTER_DELETION_MS = 2000;

interface Surroundings extends RunnerOptions {
  readonly replicas: Replicas;
  readonly selfChecks: SelfChecks;
}

/**
 * Takes one queue's commands from JetStream, while this replica leads. Only the leader takes any, so that those on one
 * subject are handled in order.
 */
export class CommandConsumer {
  private readonly channel: Channel<Command>;
  private readonly runner: CommandRunner;
  private readonly bySubject = new Map<string, HeldCommands>();
  private messages: ConsumerMessages | null = null;
  private fault: string | null = null;
  private attachAt = 0;
  private readonly loop = new WorkLoop(() => this.supervise());
  private readonly keepAlive = setInterval(() => this.holdOn(), HOLD_ON_MS).unref();

  constructor(
    private readonly route: Extract<Route, { type: 'command' }>,
    handle: (command: Command, delivery: Delivery) => Promise<unknown>,
    private readonly around: Surroundings,
  ) {
    this.channel = COMMAND_QUEUES[route.name];
    this.runner = new CommandRunner(route.name, handle, around);
    around.replicas.onChange(() => this.loop.runNow());
    around.selfChecks.add('bus', () => Promise.resolve(this.examine()));
    void this.followReconnects();
  }

  async close(): Promise<void> {
    await this.loop.stop();
    this.detach();
    await Promise.race([Promise.all(this.held().map(({ left }) => left)), setTimeout(5000, null, { ref: false })]);
    clearInterval(this.keepAlive);
  }

  /** Starts to consume. It first makes any missing stream or consumer, so a wiped bus needs no special case. */
  private async attach(): Promise<void> {
    const { connection } = this.around.bus;
    const { name } = this.route;
    const manager = await jetstreamManager(connection, QUICKLY);
    await ensureStreams(connection, manager);
    const settings = { ack_wait: nanos(ACK_WAIT_MS) };
    const filter = subjectFor(this.channel.subject, {});
    // A consumer that an earlier version made has other settings, which only an update may change.
    await manager.consumers.update(STREAMS.commands.name, name, settings).catch((error: unknown) => {
      if (!(error instanceof JetStreamApiError && error.code === JetStreamApiCodes.ConsumerNotFound)) throw error;
      const whole = { ...settings, durable_name: name, filter_subject: filter, ack_policy: AckPolicy.Explicit };
      return manager.consumers.add(STREAMS.commands.name, whole);
    });
    const consumer = await jetstream(connection, QUICKLY).consumers.get(STREAMS.commands.name, name);
    const queue = new CommandQueue(manager, name);
    const messages = await consumer.consume({ ...PULL, callback: (message) => void this.receive(message, queue) });
    this.messages = messages;
    void messages.closed().then(() => {
      if (this.messages !== messages) return;
      this.attachAt = Date.now() + AFTER_DELETION_MS;
      this.detach();
    });
  }

  /** Stops consuming. The commands in hand go back to JetStream, for whichever replica attaches next. */
  private detach(): void {
    this.messages?.stop();
    this.messages = null;
    for (const one of this.held()) one.release();
  }

  private async supervise(): Promise<number> {
    const { bus, log, replicas } = this.around;
    if (!replicas.leads) this.detach();
    else if (!this.messages && Date.now() >= this.attachAt) {
      const fault = await this.attach().then(() => null, messageOf);
      if (fault !== null && fault !== this.fault) log.warn(`cannot take commands: ${fault}`);
      this.fault = fault;
    }
    return replicas.leads && !bus.connection.isClosed() ? Date.now() + HOLD_ON_MS : Infinity;
  }

  private examine(): Finding[] {
    if (this.fault === null || !this.around.replicas.leads) return [];
    return [{ check: 'bus', level: 'fail', text: `JetStream gives no commands: ${this.fault.slice(0, 500)}` }];
  }

  private held(): HeldCommand[] {
    return [...this.bySubject.values()].flatMap(({ held }) => [...held]);
  }

  private holdOn(): void {
    if (!this.around.bus.connection.isClosed()) for (const { message } of this.held()) message.working();
  }

  private async followReconnects(): Promise<void> {
    for await (const { type } of this.around.bus.connection.status()) if (type === 'reconnect') this.detach();
  }

  private receive(message: JsMsg, queue: CommandQueue): Promise<void> {
    return this.take(message, queue).catch((error: unknown) =>
      this.around.log.warn(`cannot settle a command on ${message.subject}: ${messageOf(error)}`),
    );
  }

  private async take(message: JsMsg, queue: CommandQueue): Promise<void> {
    const { subject } = message;
    let command: Command;
    try {
      command = decode(this.channel, message);
    } catch (error) {
      return this.runner.park(message, messageOf(error));
    }
    const onSubject = entry(this.bySubject, subject, () => new HeldCommands(this.route.dependsOn ?? (() => true)));
    const held = onSubject.join(message, command, queue);
    if (!held) return;
    try {
      await this.runner.run(held, onSubject);
    } finally {
      onSubject.leave(held);
      if (onSubject.held.size === 0) this.bySubject.delete(subject);
    }
  }
}
