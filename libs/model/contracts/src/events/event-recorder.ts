import { EVENT_SCHEMA_VERSION, type Recorded } from './events';
import type { Task } from './tasks';

/** Collects the events of one decision. Each takes effect at once, so that the next step sees it. */
export class EventRecorder<E extends object> {
  readonly events: Recorded<E>[] = [];
  /** The cause that is put on each recorded event, until it is set again. */
  cause = 'next step';

  constructor(
    readonly now: number,
    private readonly owner: string,
    private readonly evolve: (event: Recorded<E>) => void,
  ) {}

  record(event: E, task?: Pick<Task, 'id' | 'actor'>, about: string | null = null): void {
    // Fields are set one by one because this runs for every event, and a spread costs several times as much.
    const recorded = event as Recorded<E>;
    recorded.schema = EVENT_SCHEMA_VERSION;
    recorded.at = this.now;
    recorded.task = task?.id ?? null;
    recorded.actor = task?.actor ?? this.owner;
    recorded.cause = this.cause;
    recorded.about = about;
    this.evolve(recorded);
    this.events.push(recorded);
  }
}
