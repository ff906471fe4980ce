import { EVENT_SCHEMA_VERSION, type Recorded } from './events';
import type { Task } from './tasks';

/** Collects the events of one decision. Each takes effect at once, so that the next step sees it. */
export class Ledger<E extends object> {
  readonly events: Recorded<E>[] = [];
  /** Goes on every event until it is changed. */
  cause = 'next step';

  constructor(
    readonly now: number,
    private readonly owner: string,
    private readonly evolve: (event: Recorded<E>) => void,
  ) {}

  record(event: E, task?: Pick<Task, 'id' | 'actor'>, about: string | null = null): void {
    const recorded: Recorded<E> = Object.assign(event, {
      schema: EVENT_SCHEMA_VERSION,
      at: this.now,
      task: task?.id ?? null,
      actor: task?.actor ?? this.owner,
      cause: this.cause,
      about,
    } as const);
    this.evolve(recorded);
    this.events.push(recorded);
  }
}
