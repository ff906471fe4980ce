import {
  AUDIT_STREAM,
  type AuditEvent,
  EventRecorder,
  type Identity,
  LIMITS,
  messageOf,
  type Proof,
} from '@billet/contracts';
import { batched, type EventStore, VersionConflict } from '@billet/event-store';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';

export type AuditedAction = Omit<AuditEvent, 'type'> & { readonly actor: string };

/** As much of a command as the audit log keeps. */
export interface AuditedCommand {
  readonly id: string;
  readonly type: string;
  readonly actor: string;
  readonly deployment?: string;
}

/** The actor of a command: the proven sender if there is one, and otherwise whoever the command says. */
export const actorOf = (
  { actor }: Pick<AuditedCommand, 'actor'>,
  sender?: Identity,
): { actor: string; proof?: Proof } =>
  sender ? { actor: sender.name, proof: { team: sender.team, claimed: actor } } : { actor };

export const actionOf = (
  command: AuditedCommand,
  sender: Identity | undefined,
  outcome: AuditEvent['outcome'],
  detail: string,
): AuditedAction => ({
  id: command.id,
  command: command.type,
  deployment: command.deployment ?? null,
  team: sender?.team ?? null,
  ...actorOf(command, sender),
  outcome,
  detail: detail.slice(0, 500),
});

const MINUTE_MS = 60_000;

/** Records what was done or refused, and has no task. Any service may append to its stream. */
export class AuditLog {
  /** By actor, the ids of the commands that were refused in this minute. A sender repeats one until it hears. */
  private readonly refused = new LRUCache<string, Set<string>>({ max: 10_000, ttl: MINUTE_MS });

  constructor(
    private readonly store: EventStore,
    private readonly log: Logger,
  ) {}

  readonly record = batched(async (actions: AuditedAction[]): Promise<undefined[]> => {
    const events = actions.flatMap(({ actor, ...action }) => {
      const recorder = new EventRecorder<AuditEvent>(Date.now(), actor, () => undefined);
      recorder.cause = 'command';
      recorder.record({ type: 'ActionAudited', ...action });
      return recorder.events;
    });
    for (;;) {
      try {
        await this.store.append(AUDIT_STREAM, await this.store.head(AUDIT_STREAM), events);
        return [];
      } catch (error) {
        if (!(error instanceof VersionConflict)) throw error;
      }
    }
  });

  /** It never throws, since the sender has to hear of a refusal even if the store is full. */
  async recordRefusal(command: AuditedCommand, sender: Identity | undefined, reason: string): Promise<void> {
    const action = actionOf(command, sender, 'refused', reason);
    const ids = this.refused.get(action.actor) ?? new Set();
    if (ids.size === 0) this.refused.set(action.actor, ids);
    const key = `${action.id} ${action.command} ${action.detail}`;
    if (ids.has(key) || ids.size >= LIMITS.auditedRefusals) return;
    const about = { actor: action.actor, task: action.id };
    if (ids.add(key).size === LIMITS.auditedRefusals)
      this.log.warn(about, 'no more refusals of this actor are recorded in this minute');
    await this.record(action).catch((error: unknown) =>
      this.log.warn(about, `cannot record a refusal: ${messageOf(error)}`),
    );
  }
}
