import type { Bus } from '@billet/bus';
import { type AuditEntry, byName, isoTime } from '@billet/contracts';
import { auditEntryOfTask } from '@billet/narration';
import { BilletClient, REPLAY_MS } from './client';

export interface AuditFilter {
  readonly deployment: string | null;
  readonly actor?: string;
  readonly team?: string;
  readonly since?: number;
  readonly until?: number;
  readonly limit: number;
}

/** How far back a filter looks, in tasks and in other entries. */
const SEARCHED = 100_000;

/** Who did what: the newest entries that match, oldest first. Tasks are their own record, and the audit log has the rest. */
export async function audit(
  bus: Bus,
  { deployment, actor, team, since, until, limit }: AuditFilter,
): Promise<AuditEntry[]> {
  const narrows = (actor ?? team ?? until) !== undefined;
  const [tasks, others] = await Promise.all([
    BilletClient.over(bus).tasks(deployment, narrows ? SEARCHED : limit),
    bus.ask('auditLog', { limit: narrows || deployment !== null ? SEARCHED : limit }, REPLAY_MS),
  ]);
  const [from, to] = [since, until].map((time) => (time === undefined ? time : isoTime(time)));
  return [...tasks.reverse().map(auditEntryOfTask), ...others]
    .filter(
      (one) =>
        (deployment ?? one.deployment) === one.deployment &&
        (actor ?? one.actor) === one.actor &&
        (team ?? one.team) === one.team,
    )
    .filter(({ time }) => (from ?? time) <= time && time <= (to ?? time))
    .sort((a, b) => byName(a.time, b.time))
    .slice(-limit);
}
