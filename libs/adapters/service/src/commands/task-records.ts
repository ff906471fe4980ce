import type { Bus } from '@billet/bus';
import {
  type Accepted,
  BadInput,
  type BilletEvent,
  type Command,
  describeCommand,
  hashOf,
  type Identity,
  NotFound,
  type Query,
  Refused,
  refusedAsMissing,
  type Reply,
  type StreamName,
  type StreamState,
  type Task,
  type TaskView,
} from '@billet/contracts';
import { describeStream, StoreFull } from '@billet/event-store';
import { rejection } from '@billet/narration';
import type { StreamOwner } from '../streams/stream-owner';
import { actorOf, AuditLog } from './audit-log';

/*
 * What the conductor and the scheduler have in common: accepting commands, and answering queries about tasks and
 * events.
 */

type Owner<Input = never> = Pick<StreamOwner<StreamState, BilletEvent, Input>, 'view' | 'history'> & {
  submit<T>(input: Input, look: (state: StreamState) => T): Promise<T>;
  read<T>(look: (state: StreamState) => T): Promise<T>;
  readonly stream: Pick<StreamOwner<StreamState, BilletEvent, Input>['stream'], 'mayHaveTask' | 'reserveTask'> & {
    readonly model: { readonly name: StreamName };
  };
};

/** Well under the time for which an ended task stays in memory. */
const LONG_PREPARATION_MS = 30_000;

export const digestOf = (command: Command): string => hashOf({ ...command, actor: null });

/** The refusal for a team, which is not told what others have done. */
const usedElsewhere = (id: string): Refused => new Refused(`The id ${id} was already used for another command.`);

/** Reserves a task's id for this stream. An id names one task in the whole fleet. */
async function reserve({ stream }: Owner, id: string, sender: Identity | undefined): Promise<void> {
  const holders = await stream.reserveTask(id);
  if (holders.includes(stream.model.name)) return;
  if (sender?.team) throw usedElsewhere(id);
  throw new Refused(
    `The id ${id} was already used for another command, on ${holders.map(describeStream).join(' and ')}.`,
  );
}

/** What `look` makes of a task and of its stream's version. A task that is no longer in memory is read from the store. */
async function lookAtTask<T>(
  owner: Owner,
  id: string,
  look: (task: Task, version: number) => T,
): Promise<T | undefined> {
  const { seen, mayBeOld } = await owner.read(({ tasks, version, forgottenTasks }) => {
    const task = tasks.get(id);
    return { seen: task && look(task, version), mayBeOld: !task && forgottenTasks > 0 };
  });
  if (!mayBeOld || !(await owner.stream.mayHaveTask(id))) return seen;
  const old = await owner.history.task(owner.stream.model.name, id);
  return old && look(old, old.lastVersion ?? old.firstVersion);
}

/**
 * Stores a task for the command, unless it has one, and tells the sender where the task stands. `prepare` reads and
 * checks what the command brings. If it throws BadInput or Refused, the command is rejected and nothing is stored.
 */
export async function takeCommand<Prepared>(
  { bus, audit }: { readonly bus: Bus; readonly audit: AuditLog },
  { command, sender }: { readonly command: Command; readonly sender?: Identity },
  known: Owner | undefined,
  prepare: (
    accepted: Accepted,
  ) => Promise<{ owner: Owner<{ kind: 'command'; body: NoInfer<Prepared> }>; prepared: Prepared }>,
): Promise<void> {
  const { id } = command;
  const digest = digestOf(command);
  const viewOf = (owner: Owner, task: Task | undefined): TaskView | undefined => {
    if (task && task.digest !== digest && sender?.team) throw usedElsewhere(id);
    if (task && task.digest !== digest)
      throw new Refused(`The id ${id} was already used for another command: ${task.description}.`);
    return task && owner.view(task);
  };
  const taken = (owner: Owner): Promise<TaskView | undefined> => lookAtTask(owner, id, (task) => viewOf(owner, task));
  let view: TaskView | undefined;
  try {
    view = known && (await taken(known));
    if (!view) {
      const began = Date.now();
      const { owner, prepared } = await prepare({
        id,
        ...actorOf(command, sender),
        digest,
        description: describeCommand(command),
      });
      // In a long rehearsal, another replica may have carried the command out, and its task may have left memory.
      if (Date.now() - began > LONG_PREPARATION_MS) view = await taken(owner);
      await reserve(owner, id, sender);
      view ??= await owner
        .submit({ kind: 'command', body: prepared }, ({ tasks }) => viewOf(owner, tasks.get(id)))
        .catch(async (error: unknown) => {
          // A large decision takes several commits, and the one with the task may have fitted.
          const stored = error instanceof StoreFull ? await taken(owner) : undefined;
          if (!stored) throw error;
          return stored;
        });
    }
  } catch (error) {
    if (!(error instanceof BadInput || error instanceof Refused)) throw error;
    const why = error instanceof BadInput ? error.problems : error.message;
    const failure = error instanceof NotFound ? refusedAsMissing(error.message) : null;
    // A problem may quote a manifest, which a viewer of the audit log may not read.
    await audit.recordRefusal(command, sender, typeof why === 'string' ? why : 'Its files have faults.');
    view = { ...rejection({ ...command, ...actorOf(command, sender) }, why, Date.now()), failure, digest };
  }
  if (view) bus.publish({ kind: 'task', body: view });
}

export async function tasksOf(owner: Owner, limit: number): Promise<TaskView[]> {
  const { recent, isEnough } = await owner.read(({ tasks, keeps, forgottenTasks }) => ({
    recent: [...tasks.values()].slice(-limit).map((task) => owner.view(task)),
    isEnough: forgottenTasks === 0 || limit <= keeps,
  }));
  if (isEnough) return recent;
  // Only the state in memory knows how far an open task has come.
  const views = new Map(recent.map((view) => [view.id, view]));
  return (await owner.history.tasks(owner.stream.model.name, limit)).map(
    (task) => views.get(task.id) ?? owner.view(task),
  );
}

export async function taskReply(owner: Owner, { id, after }: Query<'fleetTask'>): Promise<Reply<'fleetTask'>> {
  const found = await lookAtTask(owner, id, (task, version) => ({
    task: owner.view(task),
    first: task.firstVersion,
    version: task.lastVersion ?? version,
  }));
  if (!found) return null;
  const { task, first, version } = found;
  const span = { after: Math.max(after, first), upTo: version };
  return { task, log: await owner.history.log({ stream: owner.stream.model.name, task: id, ...span }), version };
}
