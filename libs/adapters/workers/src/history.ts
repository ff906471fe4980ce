import { type EventView, narrows, type LogLine, type StreamName, type Task } from '@billet/contracts';
import type { ReplayStore } from '@billet/event-store';
import { historyJobs, type HistoryJobs } from './history-jobs';
import type { JobRunner } from './workers';

/** So few events are read sooner than a worker thread could be asked for them. */
const FEW_EVENTS = 250;

export interface ReplayJobs extends HistoryJobs {
  /** Replays a stream, and saves the checkpoints that it lacks. */
  checkpoint(stream: StreamName): Promise<void>;
}

type InputOf<Name extends keyof HistoryJobs> = Parameters<HistoryJobs[Name]>[0];

/** Reads what a service does not keep in memory: on a worker thread, unless there is very little of it. */
export class History {
  private readonly here: HistoryJobs;

  constructor(
    store: ReplayStore,
    private readonly workers: JobRunner<ReplayJobs>,
  ) {
    this.here = historyJobs(store);
  }

  events(input: InputOf<'events'>, signal?: AbortSignal): Promise<EventView[]> {
    if (narrows(input.query)) return this.workers.run('events', input, { queue: 'preview', signal });
    if (input.query.limit <= FEW_EVENTS) return this.here.events(input);
    return this.workers.run('events', input, { queue: 'history', signal });
  }

  log(input: InputOf<'log'>): Promise<LogLine[]> {
    if (input.upTo - input.after <= FEW_EVENTS) return this.here.log(input);
    return this.workers.run('log', input, { queue: 'history' });
  }

  tasks(stream: StreamName, limit: number): Promise<Task[]> {
    return this.workers.run('tasks', { stream, limit }, { queue: 'history' });
  }

  async task(stream: StreamName, id: string): Promise<Task | undefined> {
    return (await this.workers.run('tasks', { stream, id, limit: 1 }, { queue: 'history' }))[0];
  }

  checkpoint(stream: StreamName): Promise<void> {
    return this.workers.run('checkpoint', stream, { queue: 'upkeep' });
  }
}
