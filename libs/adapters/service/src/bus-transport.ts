import {
  type Bus,
  Caller,
  type Channel,
  check,
  type Envelope,
  errorEnvelope,
  Malformed,
  parse,
  respond,
} from '@billet/bus';
import { BadInput, messageOf, NOTICES, QUERIES, Refused, subjectFor } from '@billet/contracts';
import type { Msg, Subscription } from '@nats-io/transport-node';
import { type CustomTransportStrategy, type MessageHandler, Server } from '@nestjs/microservices';
import type { Logger } from 'pino';
import { isObservable, lastValueFrom } from 'rxjs';
import { CommandConsumer } from './commands/command-consumer';
import type { Backoff, Delivery } from './commands/command-runner';
import { Proofs } from './commands/proofs';
import type { Metrics } from './monitoring/metrics';
import type { Replicas } from './streams/replicas';
import type { Route } from './routes';
import type { SelfChecks } from './monitoring/self-checks';

export interface TransportOptions {
  readonly bus: Bus;
  readonly log: Logger;
  readonly metrics: Metrics;
  readonly replicas: Replicas;
  readonly selfChecks: SelfChecks;
  /** An agent listens on its own hosts' subjects only. Any other service listens on all. */
  readonly hosts?: readonly string[];
  readonly backoff?: Backoff;
  readonly proofs?: Proofs;
}

async function invoke(handler: MessageHandler, body: unknown, context?: Caller | Delivery): Promise<unknown> {
  const result: unknown = await handler(body, context);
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
    for (const handler of this.messageHandlers.values()) {
      const route = handler.extras?.route as Route;
      if (route.type === 'command')
        this.consumers.push(
          new CommandConsumer(route, (command, delivery) => invoke(handler, command, delivery), this.options),
        );
      else this.subscribe(route, handler);
    }
    await this.options.bus.subscribed();
  }

  private subscribe(route: Exclude<Route, { type: 'command' }>, handler: MessageHandler): void {
    const { bus, log, replicas, hosts = [undefined] } = this.options;
    const channel: Channel<object> = route.type === 'query' ? QUERIES[route.name] : NOTICES[route.name];
    // One replica answers a query, except for `status`, which every process answers.
    const queue = route.type === 'query' && route.name !== 'status' ? replicas.service : undefined;
    const callback = (error: Error | null, message: Msg): void => {
      if (error) log.error(`subscription to ${channel.subject}: ${error.message}`);
      else void this.dispatch(route, channel, handler, message);
    };
    for (const subject of new Set(hosts.map((host) => subjectFor(channel.subject, { host, replica: replicas.id })))) {
      this.subscriptions.push(bus.connection.subscribe(subject, { queue, callback }));
    }
  }

  private async dispatch(route: Route, channel: Channel<object>, handler: MessageHandler, message: Msg): Promise<void> {
    const { bus, log, metrics, replicas } = this.options;
    const caller = route.type === 'query' ? new Caller(bus.connection, message) : undefined;
    let envelope: Envelope;
    try {
      const json = parse(message);
      const key = route.type === 'notice' && route.by && (json as Record<string, unknown> | null)?.[route.by];
      if (typeof key === 'string' && !replicas.owns(key)) return;
      envelope = { result: (await invoke(handler, check(channel, message.subject, json), caller)) ?? null };
    } catch (error) {
      if (error instanceof Malformed) log.warn(`refused a message on ${message.subject}: ${error.message}`);
      else if (!(error instanceof BadInput || error instanceof Refused))
        log.error({ err: error }, `${message.subject}: ${messageOf(error)}`);
      envelope = errorEnvelope(error);
    }
    caller?.forget();
    metrics.messages.inc({ kind: route.name, outcome: envelope.error?.code ?? 'ok' });
    try {
      if (route.type === 'query' && !bus.connection.isClosed()) respond(message, envelope);
    } catch (error) {
      log.error(`cannot answer on ${message.subject}: ${messageOf(error)}`);
    }
  }
}
