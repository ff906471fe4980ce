import {
  type BilletEvent,
  type Choice,
  type EventView,
  type Failure,
  isoTime,
  type Problem,
  problemText,
  type Recorded,
  type Task,
  type TaskView,
  thousands,
} from '@billet/contracts';
import { describeEvent } from './events';
import { describeFailure, funnelLines } from './failures';

export function taskView(task: Task, deployment: string | null, remaining: number): TaskView {
  const failure: Failure | null = task.endedAt === null ? null : task.failure;
  return {
    id: task.id,
    command: task.command,
    deployment,
    description: task.description,
    state: task.endedAt === null ? 'running' : failure ? 'failed' : 'done',
    actor: task.actor,
    ...(task.proof && { proof: task.proof }),
    started_at: isoTime(task.startedAt),
    ended_at: task.endedAt === null ? null : isoTime(task.endedAt),
    remaining,
    error: failure && describeFailure(failure, task.sequel),
    failure,
    sequel: task.sequel,
    problems: [],
  };
}

/** The answer to a command that was not stored: because of problems in its files, or for the reason given. */
export const rejection = (
  command: { id: string; type: string; actor: string; deployment?: string },
  why: readonly Problem[] | string,
  now: number,
): TaskView => ({
  id: command.id,
  command: command.type,
  deployment: command.deployment ?? null,
  description: command.type,
  state: 'rejected',
  actor: command.actor,
  started_at: isoTime(now),
  ended_at: isoTime(now),
  remaining: 0,
  error: typeof why === 'string' ? why : why.map(problemText).join('\n'),
  failure: null,
  sequel: null,
  problems: typeof why === 'string' ? [] : [...why],
});

const ENVELOPE = new Set(['type', 'schema', 'at', 'task', 'actor', 'cause', 'about']);

export const eventView = (stream: string, version: number, event: Recorded<BilletEvent>): EventView => ({
  stream,
  version,
  time: isoTime(event.at),
  type: event.type,
  task: event.task,
  actor: event.actor,
  cause: event.cause,
  text: describeEvent(event),
  data: Object.fromEntries(Object.entries(event).filter(([key]) => !ENVELOPE.has(key))),
});

export function describeChoice(
  instance: string,
  { at, hosts, funnel, algorithm, ranking, decided_by: why }: Choice,
): string {
  const passed = funnel.reduce((left, { removed }) => left - removed, hosts);
  return [
    `${instance} is on ${ranking[0]?.host ?? ''} because ${why}.`,
    `At ${at}, ${thousands(passed)} of ${thousands(hosts)} hosts passed every filter.`,
    ...funnelLines(funnel),
    `Ranked by affinity priority, then by ${algorithm}:`,
    ...ranking.map(
      (one) =>
        `  ${one.host}: priority ${one.priority}, ${one.same_group} of the same group, ${thousands(one.free_ram)} MiB free${one.failing_creates ? ', lately failed creates' : ''}`,
    ),
  ].join('\n');
}
