import { promisify } from 'node:util';
import { deserialize, serialize } from 'node:v8';
import { gunzip, gzip } from 'node:zlib';
import type { EventReader, Recorded, StreamName, StreamState } from '@billet/contracts';
import { blobKey, getBlob, putBlob } from './blobs';
import type { EventStore } from './event-store';
import { BrokenStream, StoreDamaged } from './faults';

export interface StreamModel<State, E> {
  readonly name: StreamName;
  readonly empty: () => State;
  readonly evolve: (state: State, event: Recorded<E>) => void;
  readonly read: EventReader<E>;
}

/** A run of events that was just stored: the version of the first, and each as JSON. */
export interface Appended {
  readonly version: number;
  readonly json: readonly string[];
}

/** The size at which a commit is split. It is far enough under MongoDB's 16 MiB for one more event of any size. */
const COMMIT_BYTES = 4 * 2 ** 20;

/**
 * The build that wrote a checkpoint. Any other build ignores it and replays the events, since the state's shape may
 * differ.
 */
const BUILD = process.env.BILLET_BUILD ?? 'source';

/** One stream of typed events, and the state that they add up to. */
export class Stream<State extends StreamState, E extends object> {
  private readonly checkpointKey: string;

  constructor(
    private readonly store: EventStore,
    readonly model: StreamModel<State, E>,
  ) {
    this.checkpointKey = blobKey('snapshot', model.name);
  }

  head(): Promise<number> {
    return this.store.head(this.model.name);
  }

  /** Reserves a task's id, and returns the streams that have it. This one is among them, unless another was first. */
  reserveTask(id: string): Promise<string[]> {
    return this.store.reserveTask(id, this.model.name);
  }

  /**
   * Calls `visit` for each event after a version, until it returns false. Throws BrokenStream if an event is missing or
   * bad.
   */
  async each(after: number, visit: (event: Recorded<E>, version: number) => unknown): Promise<void> {
    const { name, read } = this.model;
    let next = after + 1;
    try {
      for await (const { version, events } of this.store.read(name, after)) {
        try {
          if (version > next) throw new Error(`the next one that is stored is ${version}`);
          for (; next < version + events.length; next++)
            if (visit(read(events[next - version]), next) === false) return;
        } catch (error) {
          throw BrokenStream.unreadable(name, next, error);
        }
      }
    } catch (error) {
      throw error instanceof StoreDamaged ? BrokenStream.unreadable(name, next, error) : error;
    }
  }

  async load(): Promise<{ state: State; checkpointVersion: number }> {
    const state = (await this.readCheckpoint()) ?? this.model.empty();
    const checkpointVersion = state.version;
    return { state: await this.catchUp(state), checkpointVersion };
  }

  async catchUp(state: State): Promise<State> {
    await this.each(state.version, (event) => this.model.evolve(state, event));
    return state;
  }

  /** The state as it was at a time. */
  async loadAt(time: number): Promise<State> {
    const state = this.model.empty();
    await this.each(0, (event) => event.at <= time && void this.model.evolve(state, event));
    return state;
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

  /**
   * Saves a checkpoint. The state is serialized before this returns its promise, so the owner may go on changing it.
   */
  async saveCheckpoint(state: State): Promise<void> {
    const packed = await promisify(gzip)(serialize({ build: BUILD, state }), { level: 1 });
    await this.store.deleteChunks(this.checkpointKey);
    await putBlob(this.store, this.checkpointKey, packed);
  }

  private async readCheckpoint(): Promise<State | null> {
    const packed = await getBlob(this.store, this.checkpointKey);
    if (packed.length === 0) return null;
    const head = await this.head();
    try {
      const { build, state } = deserialize(await promisify(gunzip)(packed)) as { build: string; state: State };
      return build === BUILD && state.version <= head ? state : null;
    } catch {
      // A crash left the checkpoint incomplete, as gzip's checksum shows. It is only a cache.
      return null;
    }
  }
}
