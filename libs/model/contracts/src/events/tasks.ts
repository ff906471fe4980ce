import type { Proof } from '../messages/identity';
import { LIMITS } from '../specs/limits';
import type { Recorded, TaskEvent } from './events';
import type { Failure, Sequel } from '../views/failures';
import { bug } from '../support/support';

export interface Task {
  readonly id: string;
  readonly command: string;
  readonly digest: string;
  readonly description: string;
  readonly group: string | null;
  readonly force: boolean;
  readonly only: string | null;
  readonly hosts: readonly string[];
  readonly actor: string;
  readonly proof?: Proof;
  readonly startedAt: number;
  /** The task's log lies between these versions of its stream. */
  readonly firstVersion: number;
  lastVersion: number | null;
  endedAt: number | null;
  failure: Failure | null;
  sequel: Sequel | null;
}

/** How far into its stream a state has come. */
export interface Position {
  /** How many events have been applied to the state. */
  version: number;
  /** The latest time on any of them. */
  at: number;
}

/** What every stream's state has. */
export interface StreamState extends Position {
  /** The open tasks and the recent ones, oldest first. */
  readonly tasks: Map<string, Task>;
  readonly openTasks: Set<Task>;
  /** How many ended tasks, and how many revisions, the state keeps. */
  readonly keeps: number;
  /** How many older tasks it has let go of. */
  forgottenTasks: number;
}

export const emptyStream = (keeps: number = LIMITS.recentTasks): StreamState => ({
  version: 0,
  at: 0,
  tasks: new Map(),
  openTasks: new Set(),
  keeps,
  forgottenTasks: 0,
});

export function countEvent(state: Position, { at }: { readonly at: number }): void {
  state.version++;
  if (at > state.at) state.at = at;
}

/** A task is kept for this long after its end, however many follow it: its sender has yet to hear, or to use its shell. */
const KEPT_AT_LEAST_MS = 3 * 60_000;

function forgetOldTasks(state: StreamState): void {
  const { tasks, openTasks, keeps } = state;
  for (const { id, endedAt } of tasks.values()) {
    if (tasks.size <= keeps + openTasks.size) return;
    if (endedAt === null) continue;
    if (state.at - endedAt < KEPT_AT_LEAST_MS) return;
    tasks.delete(id);
    state.forgottenTasks++;
  }
}

/**
 * The events that make up a stream's outline: its tasks and revisions, without the work on instances and hosts. The
 * stores index the commits that have one.
 */
export const OUTLINE_EVENTS: readonly string[] = [
  ...['TaskAccepted', 'TaskFaltered', 'TaskEnded', 'RevisionDeclared', 'GroupScaled', 'GroupRemoved'],
  ...['RolloutPaused', 'RolloutResumed', 'DeploymentDeleted'],
];

export function evolveTasks(state: StreamState, event: Recorded<TaskEvent>): Task {
  if (event.type === 'TaskAccepted') {
    const { id, command, digest, description, group, force, only = null, hosts = [], actor, proof, at } = event;
    const opening = { startedAt: at, firstVersion: state.version, lastVersion: null, endedAt: null, failure: null };
    const task: Task = {
      id,
      command,
      digest,
      description,
      group,
      force,
      only,
      hosts,
      actor,
      sequel: null,
      ...opening,
      ...(proof && { proof }),
    };
    state.tasks.set(id, task);
    state.openTasks.add(task);
    return task;
  }
  const task = state.tasks.get(event.id) ?? bug(`${event.type} names unknown task ${event.id}`);
  task.failure = event.failure;
  task.sequel = event.sequel ?? null;
  if (event.type === 'TaskEnded') {
    task.endedAt = event.at;
    task.lastVersion = state.version;
    state.openTasks.delete(task);
    forgetOldTasks(state);
  }
  return task;
}
