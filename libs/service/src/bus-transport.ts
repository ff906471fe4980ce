import { type Bus, type Channel, decode, errorEnvelope, Malformed, respond } from '@billet/bus';
import { BadInput, messageOf, NOTICES, QUERIES, Refused, subjectFor } from '@billet/contracts';
import type { Msg, Subscription } from '@nats-io/transport-node';
import { type CustomTransportStrategy, type MessageHandler, Server } from '@nestjs/microservices';
import type { Logger } from 'pino';
import { isObservable, lastValueFrom } from 'rxjs';
import { type Backoff, CommandConsumer } from './command-consumer';
import type { Route } from './routes';

export interface TransportOptions {
  readonly bus: Bus;
  readonly log: Logger;
  /** Replicas of one service share its queries. */
  readonly service: string;
  /** An agent listens on its own hosts' subjects only. Any other service listens on all. */
  readonly hosts?: readonly string[];
  readonly backoff?: Backoff;
}

async function invoke(handler: MessageHandler, body: unknown): Promise<unknown> {
  const result: unknown = await handler(body);
  return isObservable(result) ? lastValueFrom(result, { defaultValue: undefined }) : result;
}

/**
 * Nest's transport for Billet. The built-in one keeps nothing and wraps messages in an envelope of its own. This one
 * speaks plain JSON, checks it at the edge, and takes commands from JetStream.
 */
export class BusTransport extends Server implements CustomTransportStrategy {
  private readonly subscriptions: Subscription[] = [];
  private readonly consumers: CommandConsumer[] = [];

  constructor(private readonly options: TransportOptions) {
    super();
  }

  listen(done: (error?: unknown) => void): void {
    this.bind().then(() => done(), done);
  }

  async close(): Promise<void> {
    for (const subscription of this.subscriptions) subscription.unsubscribe();
    await Promise.all(this.consumers.map((consumer) => consumer.close()));
  }

  on(): never {
    throw new Error('BusTransport has no events. Watch the status of the connection that unwrap() gives.');
  }

  // eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- Nest's signature
  unwrap<T>(): T {
    return this.options.bus.connection as T;
  }

  private async bind(): Promise<void> {
    const { bus, log, service, backoff } = this.options;
    for (const handler of this.messageHandlers.values()) {
      const route = handler.extras?.route as Route;
      if (route.type === 'command') {
        this.consumers.push(new CommandConsumer(bus, route.name, (command) => invoke(handler, command), log, backoff));
      } else if (route.type === 'query') this.subscribe(QUERIES[route.name], handler, service);
      else this.subscribe(NOTICES[route.name], handler);
    }
    await Promise.all(this.consumers.map((consumer) => consumer.start()));
    await bus.connection.flush();
  }

  private subscribe(channel: Channel<object>, handler: MessageHandler, queue?: string): void {
    const { bus, hosts = [undefined] } = this.options;
    const callback = (error: Error | null, message: Msg): void => {
      if (error) this.options.log.error(`subscription to ${channel.subject}: ${error.message}`);
      else void this.dispatch(channel, handler, message, queue !== undefined);
    };
    for (const subject of new Set(hosts.map((host) => subjectFor(channel.subject, { host })))) {
      this.subscriptions.push(bus.connection.subscribe(subject, { queue, callback }));
    }
  }

  private async dispatch(
    channel: Channel<object>,
    handler: MessageHandler,
    message: Msg,
    replies: boolean,
  ): Promise<void> {
    const { bus, log } = this.options;
    const envelope = await Promise.resolve()
      .then(async () => ({ result: (await invoke(handler, decode(channel, message))) ?? null }))
      .catch((error: unknown) => {
        if (error instanceof Malformed) log.warn(`refused a message on ${message.subject}: ${error.message}`);
        else if (!(error instanceof BadInput || error instanceof Refused))
          log.error({ err: error }, `${message.subject}: ${messageOf(error)}`);
        return errorEnvelope(error);
      });
    if (replies && !bus.connection.isClosed()) respond(message, envelope);
  }
}
