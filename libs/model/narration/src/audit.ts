import {
  type AuditEntry,
  type AuditEvent,
  type EventView,
  isoTime,
  type Proof,
  type TaskView,
  type TeamQuota,
  type TeamView,
  thousands,
} from '@billet/contracts';

const whoOf = (actor: string, proof: Proof | undefined): Pick<AuditEntry, 'actor' | 'proven' | 'claimed_actor'> => ({
  actor,
  proven: proof !== undefined,
  claimed_actor: proof?.claimed ?? actor,
});

export function auditEntryOfTask({
  id,
  command,
  deployment,
  description,
  state,
  actor,
  proof,
  failure,
  started_at: time,
}: TaskView): AuditEntry {
  const outcome = state === 'rejected' || failure?.code === 'refused' ? 'refused' : state;
  return {
    time,
    ...whoOf(actor, proof),
    team: proof?.team ?? null,
    // The description of `access` starts with its way: ssh or console.
    command: command === 'access' ? description.split(' ', 1).join() : command,
    deployment,
    outcome,
    detail: description,
    id,
  };
}

export function auditEntryOfEvent({ time, actor, data }: EventView): AuditEntry {
  const { id, command, deployment, team, proof, outcome, detail, doneAt } = data as AuditEvent;
  return {
    time: doneAt === undefined ? time : isoTime(doneAt),
    ...whoOf(actor, proof),
    team,
    command,
    deployment,
    outcome,
    detail,
    id,
  };
}

export const describeActor = ({ actor, proven, claimed_actor: claimed }: AuditEntry): string =>
  !proven ? `${actor} (claimed)` : claimed === actor ? actor : `${actor} (as ${claimed})`;

export function describeTeamUse({ used, quota }: TeamView, resource: keyof TeamQuota): string {
  const limit = quota[resource];
  return thousands(used[resource]) + (limit === undefined ? '' : ` of ${thousands(limit)}`);
}
