import type { Position, Recorded, StreamModel } from '@billet/contracts';
import type { EventStore } from './event-store';
import { StreamReader } from './stream-reader';

/** A run of events that was just stored: the version of the first, and each as JSON. */
export interface Appended {
  readonly version: number;
  readonly json: readonly string[];
}

/** The size at which a commit is split. It is far enough under MongoDB's 16 MiB for one more event of any size. */
const COMMIT_BYTES = 4 * 2 ** 20;

/** A stream that can also be written to. */
export class Stream<State extends Position, E extends object> extends StreamReader<State, E> {
  constructor(
    private readonly store: EventStore,
    model: StreamModel<State, E>,
  ) {
    super(store, model);
  }

  /** Reserves a task's id, and returns the streams that have it. This one is among them, unless another was first. */
  reserveTask(id: string): Promise<string[]> {
    return this.store.reserveTask(id, this.model.name);
  }

  /** Whether this stream has accepted or reserved a task's id. */
  async mayHaveTask(id: string): Promise<boolean> {
    return (await this.store.streamsOfTask(id)).includes(this.model.name);
  }

  /**
   * Stores events. A large decision takes several commits, and its owner can go on from the state after any of them.
   */
  async append(expected: number, events: readonly Recorded<E>[]): Promise<Appended> {
    const json = events.map((event) => JSON.stringify(event));
    for (let first = 0, end = 0; first < events.length; first = end) {
      for (let bytes = 0; end < events.length && bytes < COMMIT_BYTES; end++) bytes += json[end]?.length ?? 0;
      await this.store.append(this.model.name, expected + first, events.slice(first, end));
    }
    return { version: expected + 1, json };
  }
}
