import {
  type Bus,
  Caller,
  type Channel,
  check,
  type Envelope,
  Forbidden,
  gatewayEnvelope,
  Malformed,
  parse,
  respond,
  senderOf,
  newTaskId,
} from '@billet/bus';
import {
  type Command,
  COMMAND_QUEUES,
  describeIdentity,
  GATEWAY,
  type Identity,
  isTeamQuery,
  LIMITS,
  mayAsk,
  maySend,
  messageOf,
  QUERIES,
  type QueryName,
  Refused,
  tally,
} from '@billet/contracts';
import type { EventStore } from '@billet/event-store';
import { actionOf, AuditLog, BUS, LOG, type Logger, STORE } from '@billet/service';
import type { Msg, Subscription } from '@nats-io/transport-node';
import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { FleetOwner } from '../fleet-owner';
import { CommandRelay } from './command-relay';
import { type Ask, TEAM_SCOPES } from './team-queries';
import { TeamScope } from './team-scope';

const patternOf = (subject: string): RegExp =>
  new RegExp(`^${subject.replaceAll('.', '\\.').replace(/\{\w+\}/g, '[^.]+')}$`);
const QUERY_PATTERNS = (Object.keys(QUERIES) as QueryName[])
  .filter((name) => name !== 'status')
  .map((name) => [patternOf(QUERIES[name].subject), name] as const);

/** The longest that any query may take. One whose sender has left is given up sooner. */
const LONGEST_MS = 600_000;

/** The queries that change something, and that have no task to say who asked. */
const AUDITED: Partial<Record<QueryName, string>> = {
  settleParked: 'parked',
  confirmRestore: 'confirm-restore',
  simulate: 'simulate',
  simulateLoad: 'simulate',
};

/** The queries with which the CLI begins a command. */
const FIRST_STEPS: Partial<Record<QueryName, Command['type']>> = {
  plan: 'deploy',
  cloudConfigPlan: 'update-cloud-config',
  uploadChunk: 'register-image',
};

const forbidden = (identity: Identity, what: string): Forbidden =>
  new Forbidden(`These credentials do not allow that. ${describeIdentity(identity)} may not ${what}.`);

/**
 * Takes the commands and queries of senders who are known by their subjects. It checks each against the sender's role and
 * team, and passes it on with the sender's proven name. It is in the scheduler because the fleet stream says what is whose.
 */
@Injectable()
export class Gateway implements OnApplicationBootstrap, OnModuleDestroy {
  private subscriptions: Subscription[] = [];
  /** By team, its open requests. */
  private readonly open = new Map<string | null, number>();

  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(STORE) private readonly store: EventStore,
    @Inject(LOG) private readonly log: Logger,
    @Inject(FleetOwner) private readonly fleet: FleetOwner,
    @Inject(AuditLog) private readonly audit: AuditLog,
    @Inject(CommandRelay) private readonly commands: CommandRelay,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    const { connection } = this.bus;
    const take = (message: Msg): Promise<void> =>
      this.take(message).catch((error: unknown) =>
        this.log.warn(`cannot answer on ${message.subject}: ${messageOf(error)}`),
      );
    this.subscriptions = Object.values(GATEWAY).map((prefix) =>
      connection.subscribe(`${prefix}.>`, {
        queue: 'gateway',
        callback: (error, message) => void (error ?? take(message)),
      }),
    );
    await this.bus.subscribed();
  }

  onModuleDestroy(): void {
    for (const subscription of this.subscriptions) subscription.unsubscribe();
  }

  private async take(message: Msg): Promise<void> {
    const sender = senderOf(message);
    if (!sender) return;
    const { identity, usual } = sender;
    const { team } = identity;
    tally(this.open, team, 1);
    let envelope: Envelope | null;
    try {
      if (team !== null && (this.open.get(team) ?? 0) > LIMITS.teamRequests)
        throw new Refused(`Team ${team} has ${LIMITS.teamRequests} requests open, which is the limit.`);
      envelope = await (usual.startsWith('billet.command.')
        ? this.command(message, usual, identity)
        : this.query(message, usual, identity));
    } catch (error) {
      envelope = gatewayEnvelope(error);
    }
    tally(this.open, team, -1);
    if (envelope && !this.bus.connection.isClosed()) respond(message, envelope);
  }

  /** Null if there is no answer yet. The sender then sends the command again. */
  private async command(message: Msg, usual: string, identity: Identity): Promise<Envelope | null> {
    const queue: Channel<Command> =
      COMMAND_QUEUES[usual === COMMAND_QUEUES.scheduler.subject ? 'scheduler' : 'conductor'];
    const command = check(queue, usual, parse(message));
    try {
      if (!maySend(identity, command.type)) throw forbidden(identity, `send ${command.type}`);
      if (identity.team !== null) await (await this.scopeOf(identity.team)).requireCommand(command);
      const task = await this.commands.relay(usual, message.data, command, this.proven(identity));
      return task && { result: task };
    } catch (error) {
      if (!(error instanceof Refused)) {
        this.log.warn({ task: command.id }, `cannot pass a command on: ${messageOf(error)}`);
        return null;
      }
      await this.audit.recordRefusal(command, this.proven(identity), error.message);
      throw error;
    }
  }

  private async query(message: Msg, usual: string, identity: Identity): Promise<Envelope> {
    const [, name] = QUERY_PATTERNS.find(([pattern]) => pattern.test(usual)) ?? [];
    if (name === undefined) throw new Malformed(`There is no query on ${usual}.`);
    if (QUERIES[name].role !== 'viewer' && QUERIES[name].role !== 'operator')
      throw forbidden(identity, `ask on ${usual}`);
    const query = check<object>(QUERIES[name], usual, parse(message));
    const caller = new Caller(this.bus.connection, message);
    const ask: Ask = (one, body) => this.bus.ask(one, body, caller.mayWaitLong ? LONGEST_MS : undefined, caller.left);
    try {
      if (!mayAsk(identity, name)) throw forbidden(identity, `ask on ${usual}`);
      if (identity.team !== null && isTeamQuery(name))
        return { result: await TEAM_SCOPES[name](query as never, await this.scopeOf(identity.team), ask) };
      const result = await ask(name, { ...query, actor: identity.name } as never);
      await this.auditQuery(name, query, identity, result);
      return { result };
    } catch (error) {
      if (error instanceof Refused) await this.auditRefusedQuery(name, query, identity, error);
      throw error;
    } finally {
      caller.forget();
    }
  }

  private async auditQuery(name: QueryName, query: object, identity: Identity, result: unknown): Promise<void> {
    const type = AUDITED[name];
    // `confirm-restore` is repeated until it has taken effect.
    if (type === undefined || (result as { frozen?: boolean }).frozen) return;
    const { actor = identity.name, ...fields } = { ...query, confirmation: undefined } as { actor?: string };
    const command = { id: newTaskId(), type, actor };
    await this.audit.record(actionOf(command, this.proven(identity), 'done', JSON.stringify(fields)));
  }

  /** The CLI plans a command before it sends it, so a refusal often comes already at the plan. */
  private async auditRefusedQuery(
    name: QueryName,
    query: object,
    identity: Identity,
    { message }: Refused,
  ): Promise<void> {
    const { command } = query as { command?: Command };
    const type = command?.type ?? AUDITED[name] ?? FIRST_STEPS[name];
    if (type === undefined) return;
    const deployment = command && 'deployment' in command ? command.deployment : undefined;
    await this.audit.recordRefusal(
      { id: newTaskId(), type, actor: identity.name, deployment },
      this.proven(identity),
      message,
    );
  }

  /** On a bus that asks for no credentials, anyone can use any subject. */
  private proven(identity: Identity): Identity | undefined {
    return this.bus.connection.info?.auth_required || identity.team !== null ? identity : undefined;
  }

  private scopeOf(team: string): Promise<TeamScope> {
    return TeamScope.of(team, this.fleet, this.store);
  }
}
