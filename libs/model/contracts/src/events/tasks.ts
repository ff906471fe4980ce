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
  readonly startedAt: number;
  /** The task's log lies between these versions of its stream. */
  readonly firstVersion: number;
  lastVersion: number | null;
  endedAt: number | null;
  failure: Failure | null;
  sequel: Sequel | null;
}

/** What every stream's state has. */
export interface StreamState {
  /** How many events have been applied to the state. */
  version: number;
  readonly tasks: Map<string, Task>;
  readonly openTasks: Set<Task>;
}

export function evolveTasks(state: StreamState, event: Recorded<TaskEvent>): Task {
  if (event.type === 'TaskAccepted') {
    const { id, command, digest, description, group, force, only = null, hosts = [], actor, at } = event;
    const opening = { startedAt: at, firstVersion: state.version, lastVersion: null, endedAt: null, failure: null };
    const task: Task = { id, command, digest, description, group, force, only, hosts, actor, sequel: null, ...opening };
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
  }
  return task;
}
