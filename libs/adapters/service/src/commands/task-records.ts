import type { Bus } from '@billet/bus';
import {
  type Accepted,
  BadInput,
  type BilletEvent,
  type Command,
  describeCommand,
  type EventView,
  hashOf,
  isoTime,
  type LogLine,
  narrows,
  NotFound,
  type Query,
  type Recorded,
  Refused,
  refusedAsMissing,
  type Reply,
  type StreamState,
  type TaskView,
} from '@billet/contracts';
import { describeStream, StoreFull } from '@billet/event-store';
import { belongsInLog, describeEvent, eventView, rejection, selectorFor } from '@billet/narration';
import type { StreamOwner } from '../streams/stream-owner';

/*
 * What the conductor and the scheduler have in common: accepting commands, and answering queries about tasks and
 * events.
 */

type Owner<Input = never> = Pick<StreamOwner<StreamState, BilletEvent, Input>, 'view'> & {
  submit<T>(input: Input, look: (state: StreamState) => T): Promise<T>;
  read<T>(look: (state: StreamState) => T): Promise<T>;
  readonly stream: Pick<StreamOwner<StreamState, BilletEvent, Input>['stream'], 'each' | 'head' | 'reserveTask'> & {
    readonly model: { readonly name: string };
  };
};

export const digestOf = (command: Command): string => hashOf({ ...command, actor: null });

/** Reserves a task's id for this stream. An id names one task in the whole fleet. */
async function reserve({ stream }: Owner, id: string): Promise<void> {
  const holders = await stream.reserveTask(id);
  if (holders.includes(stream.model.name)) return;
  throw new Refused(
    `The id ${id} was already used for another command, on ${holders.map(describeStream).join(' and ')}.`,
  );
}

/**
 * Stores a task for the command, unless it has one, and tells the sender where the task stands. `prepare` reads and
 * checks what the command brings. If it throws BadInput or Refused, the command is rejected and nothing is stored.
 */
export async function takeCommand<Prepared>(
  bus: Bus,
  command: Command,
  known: Owner | undefined,
  prepare: (
    accepted: Accepted,
  ) => Promise<{ owner: Owner<{ kind: 'command'; body: NoInfer<Prepared> }>; prepared: Prepared }>,
): Promise<void> {
  const { id, actor } = command;
  const digest = digestOf(command);
  const viewIn =
    (owner: Owner) =>
    ({ tasks }: StreamState): TaskView | undefined => {
      const task = tasks.get(id);
      if (task && task.digest !== digest)
        throw new Refused(`The id ${id} was already used for another command: ${task.description}.`);
      return task && owner.view(task);
    };
  let view: TaskView | undefined;
  try {
    view = await known?.read(viewIn(known));
    if (!view) {
      const { owner, prepared } = await prepare({ id, actor, digest, description: describeCommand(command) });
      await reserve(owner, id);
      view = await owner.submit({ kind: 'command', body: prepared }, viewIn(owner)).catch(async (error: unknown) => {
        // A large decision takes several commits, and the one with the task may have fitted.
        const stored = error instanceof StoreFull ? await owner.read(viewIn(owner)) : undefined;
        if (!stored) throw error;
        return stored;
      });
    }
  } catch (error) {
    if (!(error instanceof BadInput || error instanceof Refused)) throw error;
    const why = error instanceof BadInput ? error.problems : error.message;
    const failure = error instanceof NotFound ? refusedAsMissing(error.message) : null;
    view = { ...rejection(command, why, Date.now()), failure, digest };
  }
  if (view) bus.publish({ kind: 'task', body: view });
}

export const tasksOf = (owner: Owner, limit: number): Promise<TaskView[]> =>
  owner.read(({ tasks }) => [...tasks.values()].slice(-limit).map((task) => owner.view(task)));

export async function taskReply(owner: Owner, { id, after }: Query<'fleetTask'>): Promise<Reply<'fleetTask'>> {
  const found = await owner.read(({ tasks, version }) => {
    const task = tasks.get(id);
    return task && { task: owner.view(task), first: task.firstVersion, version: task.lastVersion ?? version };
  });
  if (!found) return null;
  const log: LogLine[] = [];
  await owner.stream.each(Math.max(after, found.first), (event, version) => {
    if (version > found.version) return false;
    if (event.task === id && belongsInLog(event)) log.push({ time: isoTime(event.at), text: describeEvent(event) });
    return true;
  });
  return { task: found.task, log, version: found.version };
}

/** Answers a query for events. `holder` is the id of the instance that now has the name in the query. */
export async function eventsOf(
  { stream }: Pick<Owner, 'stream'>,
  { after, limit, ...filter }: Query<'fleetEvents'>,
  holder?: string,
): Promise<EventView[]> {
  const select = selectorFor(filter, holder);
  const start = narrows(filter) ? 0 : (after ?? Math.max(0, (await stream.head()) - limit));
  const found: [number, Recorded<BilletEvent>][] = [];
  await stream.each(start, (event, version) => {
    const kept = select(event);
    if (kept && version > (after ?? 0)) found.push([version, kept]);
    if (found.length > 2 * limit) found.splice(0, limit);
    return found.length < limit || (after === null && narrows(filter));
  });
  return found.slice(-limit).map(([version, event]) => eventView(stream.model.name, version, event));
}
