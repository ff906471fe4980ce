import {
  type BilletEvent,
  countEvent,
  emptyStream,
  type EventView,
  evolveTasks,
  isoTime,
  type LogLine,
  type Query,
  readerFor,
  type Recorded,
  type StreamName,
  type StreamState,
  type Task,
} from '@billet/contracts';
import { type ReplayStore, StreamReader } from '@billet/event-store';
import { belongsInLog, describeEvent, eventView } from '@billet/narration';
import { findEvents } from './event-search';

/** What the conductor and the scheduler both read from a stream's history. */
export interface HistoryJobs {
  /** `holder` is the id of the instance that now has the name in the query. */
  events(input: { stream: StreamName; query: Query<'fleetEvents'>; holder?: string }): Promise<EventView[]>;
  /** A task's log, between two versions. */
  log(input: { stream: StreamName; task: string; after: number; upTo: number }): Promise<LogLine[]>;
  /** The last `limit` of all tasks, or of those with the id. */
  tasks(input: { stream: StreamName; id?: string; limit: number }): Promise<Task[]>;
}

function evolveOnlyTasks(state: StreamState, event: Recorded<BilletEvent>): void {
  countEvent(state, event);
  if (event.type === 'TaskAccepted' || event.type === 'TaskFaltered' || event.type === 'TaskEnded')
    evolveTasks(state, event);
}

export function historyJobs(store: ReplayStore): HistoryJobs {
  const readerOf = (name: StreamName): StreamReader<StreamState, BilletEvent> =>
    new StreamReader(store, {
      name,
      empty: () => emptyStream(Infinity),
      evolve: evolveOnlyTasks,
      read: readerFor(name),
      checkpoints: 'tasks-1',
    });
  return {
    async events({ stream, query, holder }) {
      const found = await findEvents(readerOf(stream), query, holder);
      return found.map(([version, event]) => eventView(stream, version, event));
    },

    async log({ stream, task, after, upTo }) {
      const log: LogLine[] = [];
      if (after >= upTo) return log;
      await readerOf(stream).each(after, (event, version) => {
        if (event.task === task && belongsInLog(event))
          log.push({ time: isoTime(event.at), text: describeEvent(event) });
        return version < upTo;
      });
      return log;
    },

    async tasks({ stream, id, limit }) {
      const reader = readerOf(stream);
      const { tasks } = await reader.outlineInto(reader.model.empty());
      return [...tasks.values()].filter((task) => (id ?? task.id) === task.id).slice(-limit);
    },
  };
}
