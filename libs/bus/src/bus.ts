import {
  type Body,
  messageOf,
  type Notice,
  type NoticeKind,
  NOTICES,
  QUERIES,
  type QueryDraft,
  type QueryName,
  type Reply,
  subjectFor,
} from '@billet/contracts';
import { connect, type NatsConnection, NoRespondersError, type Subscription } from '@nats-io/transport-node';
import { type Channel, decode, PARTS_HEADER, unwrap } from './wire';

export interface BusAddress {
  /** One or more NATS URLs, separated by commas. */
  readonly url: string;
  readonly user?: string;
  readonly password?: string;
}

/** Nobody took the question, or whoever did gave no answer in time. Asking again may work. */
export class Unanswered extends Error {
  constructor(
    subject: string,
    readonly timedOut: boolean,
  ) {
    super(timedOut ? `There was no answer in time on ${subject}.` : `No service is listening on ${subject}.`);
  }
}

export class BusUnreachable extends Error {}

/** Typed notices and queries over one NATS connection. */
export class Bus {
  private constructor(readonly connection: NatsConnection) {}

  /** A service never gives up on the bus. A client gives up at once at first, and later after a minute. */
  static async connect({ url, user, password }: BusAddress, name: string, role: 'service' | 'client'): Promise<Bus> {
    // On loopback a server that is not there refuses at once, so only a busy machine could run into the limit.
    const timeout = role === 'service' || url.includes('//127.0.0.1:') ? 10_000 : 1200;
    const patience = { timeout, maxReconnectAttempts: role === 'service' ? -1 : 200 };
    try {
      const options = {
        servers: url.split(','),
        user,
        pass: password,
        name,
        reconnectTimeWait: 250,
        pingInterval: 10_000,
        noAsyncTraces: true,
      };
      return new Bus(await connect({ ...options, ...patience }));
    } catch (error) {
      throw new BusUnreachable(`Cannot reach NATS at ${url.replace(/\/\/[^/,]*@/g, '//')}: ${messageOf(error)}.`);
    }
  }

  publish({ kind, body }: Notice): void {
    if (!this.connection.isClosed())
      this.connection.publish(subjectFor(NOTICES[kind].subject, body), JSON.stringify(body));
  }

  /** What does not pass the notice's schema is passed over. */
  subscribe<Kind extends NoticeKind>(kind: Kind, fields: object, take: (body: Body<Kind>) => void): Subscription {
    const channel = NOTICES[kind] as unknown as Channel<Body<Kind>>;
    return this.connection.subscribe(subjectFor(channel.subject, fields), {
      callback: (error, message) => {
        let body: Body<Kind>;
        try {
          if (error) return;
          body = decode(channel, message);
        } catch {
          return;
        }
        take(body);
      },
    });
  }

  async ask<Name extends QueryName>(name: Name, query: QueryDraft<Name>, timeoutMs = 30_000): Promise<Reply<Name>> {
    const subject = subjectFor(QUERIES[name].subject, query);
    const parts: Uint8Array[] = [];
    try {
      for await (const part of await this.connection.requestMany(subject, JSON.stringify(query), {
        strategy: 'timer',
        maxWait: timeoutMs,
      })) {
        if (parts.push(part.data) < Number(part.headers?.get(PARTS_HEADER) ?? 1)) continue;
        return QUERIES[name].reply.parse(unwrap(Buffer.concat(parts).toString())) as Reply<Name>;
      }
    } catch (error) {
      throw error instanceof NoRespondersError ? new Unanswered(subject, false) : error;
    }
    throw new Unanswered(subject, true);
  }

  /** Sends what is still buffered, unless the server is out of reach. */
  async close(): Promise<void> {
    if (this.connection.isClosed()) return;
    const timer = setTimeout(() => void this.connection.close(), 1000);
    await Promise.race([this.connection.flush().catch(() => undefined), this.connection.closed()]);
    clearTimeout(timer);
    await this.connection.close();
  }
}
