import {
  type Body,
  type Identity,
  mayAsk,
  messageOf,
  type Notice,
  type NoticeKind,
  NOTICES,
  QUERIES,
  type QueryDraft,
  type QueryName,
  type Reply,
  type Status,
  subjectFor,
} from '@billet/contracts';
import {
  AuthorizationError,
  connect,
  createInbox,
  headers,
  type Msg,
  type NatsConnection,
  nkeys,
  NoRespondersError,
  PermissionViolationError,
  type QueuedIterator,
  type Subscription,
} from '@nats-io/transport-node';
import { type BusAddress, connectionOptions } from './address';
import { BusUnreachable, Forbidden, ForbiddenSubject, Unanswered } from './errors';
import { retry } from './retry';
import { type Destination, type Sender, throughGateway } from './senders';
import { type Channel, decode, PARTS_HEADER, unwrap, WAITING_HEADER } from './wire';

const USUAL_MS = 30_000;

function isSeed(seed: string): boolean {
  try {
    nkeys.fromSeed(Buffer.from(seed));
    return true;
  } catch {
    return false;
  }
}

/** Typed notices and queries over one NATS connection. */
export class Bus {
  private readonly watchers = new Map<(error: Forbidden) => void, string>();
  /** The replies that are awaited. Null while a server that is known to restart is away. */
  private awaited: Set<QueuedIterator<Msg>> | null = new Set();

  private constructor(
    readonly connection: NatsConnection,
    private readonly restartMs: number,
    private readonly inbox: string | undefined,
    /** Who this side is known as, if it is a person. */
    readonly sender: Sender | null,
  ) {
    void this.watchStatus();
  }

  /**
   * A service reconnects for ever. A client fails at once if it cannot connect, and after a minute if it loses the
   * connection.
   */
  static async connect(address: BusAddress, name: string, role: 'service' | 'client'): Promise<Bus> {
    const { url, seed, inbox, ca, identity, restartMs = 0 } = address;
    try {
      const isAbsent = (error: unknown): boolean => !(error instanceof AuthorizationError);
      return new Bus(
        await retry(restartMs, () => connect(connectionOptions(address, name, role)), isAbsent),
        restartMs,
        inbox,
        identity ? { identity, by: 'credentials' } : null,
      );
    } catch (error) {
      const where = url.replace(/\/\/[^/,]*@/g, '//');
      if (seed !== undefined && !isSeed(seed)) throw new Forbidden('The key in these credentials is damaged.');
      if (error instanceof AuthorizationError)
        throw new Forbidden(
          `NATS at ${where} does not take these credentials. If they are new, its users.conf has to be copied to it and reloaded.`,
        );
      throw new BusUnreachable(`Cannot reach NATS at ${where}: ${messageOf(error)}.`, ca !== undefined);
    }
  }

  /** Resolves once the server has all subscriptions so far. A lost connection delays that, since the client makes them again. */
  subscribed(): Promise<void> {
    const { connection } = this;
    return retry(
      60_000,
      () => connection.flush(),
      () => !connection.isClosed(),
    );
  }

  /** The team to which this side is confined. */
  get team(): string | null {
    return this.sender?.identity.team ?? null;
  }

  /** The same connection of a service, with no more rights than its caller has. */
  onBehalfOf(identity: Identity): Bus {
    return Object.assign(Object.create(this) as Bus, { sender: { identity, by: 'service' } });
  }

  newInbox(): string {
    return createInbox(this.inbox);
  }

  publish({ kind, body }: Notice): void {
    if (!this.connection.isClosed())
      this.connection.publish(subjectFor(NOTICES[kind].subject, body), JSON.stringify(body));
  }

  /** Subscribes to one kind of notice. A message that fails its schema is ignored. */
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

  /** With a longer timeout than the usual one, the service gives the work up once this side no longer waits. */
  ask<Name extends QueryName>(
    name: Name,
    query: QueryDraft<Name>,
    timeoutMs = USUAL_MS,
    signal?: AbortSignal,
  ): Promise<Reply<Name>> {
    const isAbsent = (error: unknown): boolean => error instanceof Unanswered && !error.timedOut;
    const usual = subjectFor(QUERIES[name].subject, query);
    const askAt = (destination: Destination): Promise<Reply<Name>> =>
      this.askOnce(name, destination, query, timeoutMs, signal);
    const { sender, team } = this;
    // A fleet-wide sender uses the gateway only for what the audit log should have, and can do without it.
    const isDirect = !sender || (team === null && !usual.startsWith('billet.admin.') && mayAsk(sender.identity, name));
    const attempt = (): Promise<Reply<Name>> =>
      isDirect
        ? askAt({ subject: usual })
        : askAt(throughGateway(sender, usual)).catch((error: unknown) => {
            if (team === null && (isAbsent(error) || error instanceof ForbiddenSubject))
              return askAt({ subject: usual });
            throw error;
          });
    return retry(this.restartMs, attempt, isAbsent);
  }

  private async askOnce<Name extends QueryName>(
    name: Name,
    { subject, labels }: Destination,
    query: QueryDraft<Name>,
    timeoutMs: number,
    signal?: AbortSignal,
  ): Promise<Reply<Name>> {
    signal?.throwIfAborted();
    // A query that is sent while the server is away is lost, so it fails at once instead of waiting out its timeout.
    const { awaited } = this;
    if (!awaited) throw new Unanswered(subject, false);
    const parts: Uint8Array[] = [];
    let replies: QueuedIterator<Msg> | undefined;
    const waiting =
      timeoutMs > USUAL_MS ? this.connection.subscribe(this.newInbox(), { callback: () => undefined }) : null;
    const stop = (): void => replies?.stop();
    signal?.addEventListener('abort', stop);
    try {
      const options = {
        strategy: 'timer',
        maxWait: timeoutMs,
        headers: labels ?? (waiting ? headers() : undefined),
      } as const;
      if (waiting) options.headers?.set(WAITING_HEADER, waiting.getSubject());
      replies = (await this.connection.requestMany(subject, JSON.stringify(query), options)) as QueuedIterator<Msg>;
      awaited.add(replies);
      for await (const part of replies) {
        if (parts.push(part.data) < Number(part.headers?.get(PARTS_HEADER) ?? 1)) continue;
        return QUERIES[name].reply.parse(unwrap(Buffer.concat(parts).toString())) as Reply<Name>;
      }
    } catch (error) {
      if (error instanceof PermissionViolationError) throw new ForbiddenSubject(subject);
      throw error instanceof NoRespondersError ? new Unanswered(subject, false) : error;
    } finally {
      if (replies) awaited.delete(replies);
      waiting?.unsubscribe();
      signal?.removeEventListener('abort', stop);
    }
    signal?.throwIfAborted();
    throw new Unanswered(subject, awaited === this.awaited);
  }

  /** The status of every process that answers within `forMs`, with how long each answer took. */
  async rollCall(examine: boolean, forMs: number): Promise<(Status & { askedAt: number; heardAt: number })[]> {
    const { subject, reply } = QUERIES.status;
    const askedAt = Date.now();
    const answers = [];
    try {
      const options = { strategy: 'timer', maxWait: forMs } as const;
      for await (const message of await this.connection.requestMany(subject, JSON.stringify({ examine }), options)) {
        const status = await Promise.resolve(message.string())
          .then((text) => reply.parse(unwrap(text)))
          .catch(() => null);
        if (status) answers.push({ ...status, askedAt, heardAt: Date.now() });
      }
    } catch (error) {
      if (error instanceof PermissionViolationError) throw new ForbiddenSubject(subject);
      if (!(error instanceof NoRespondersError)) throw error;
    }
    return answers;
  }

  /** Calls back if the server refuses a publish on this subject. NATS reports that only on the connection's status. */
  onForbidden(subject: string, tell: (error: Forbidden) => void): () => void {
    this.watchers.set(tell, subject);
    return () => this.watchers.delete(tell);
  }

  private async watchStatus(): Promise<void> {
    for await (const status of this.connection.status()) {
      if (status.type === 'reconnect') this.awaited ??= new Set();
      if (status.type === 'disconnect' && this.restartMs > 0) {
        for (const replies of this.awaited ?? []) replies.stop();
        this.awaited = null;
      }
      if (status.type !== 'error' || !(status.error instanceof PermissionViolationError)) continue;
      for (const [tell, subject] of this.watchers)
        if (subject === status.error.subject) tell(new ForbiddenSubject(subject));
    }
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
