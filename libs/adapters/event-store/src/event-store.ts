import type { Finding } from '@billet/contracts';

/** Events that were appended together. `version` is that of the first, and a stream's first event is version 1. */
export interface Commit {
  readonly version: number;
  readonly events: readonly unknown[];
}

/** Another writer appended first. */
export class VersionConflict extends Error {
  constructor(stream: string) {
    super(`Another writer has appended to ${stream}.`);
  }
}

export interface EventStore {
  /** Durable and atomic. `expected` is the version at which the writer last saw the stream end. */
  append(stream: string, expected: number, events: readonly object[]): Promise<void>;
  /** In order, from the commit that holds version `after + 1`. */
  read(stream: string, after: number): AsyncIterable<Commit>;
  /** The version of the stream's last event, or 0. */
  head(stream: string): Promise<number>;
  streams(): Promise<string[]>;
  /** Every stream's head. To have them all as of one moment, MongoDB has to be a replica set. */
  heads(atOneMoment: boolean): Promise<Map<string, number>>;

  /**
   * Gives a task's id to a stream, unless some stream has it already, and returns the streams that have it now.
   * Of several that race for an id, one gets it.
   */
  reserveTask(id: string, stream: string): Promise<string[]>;
  /** The streams that have accepted or reserved a task's id. Only tasks from 0.2.0 and before can be in several. */
  streamsOfTask(id: string): Promise<string[]>;

  /** Numbered pieces of whatever is too large or too secret for an event: images, specs and snapshots. */
  putChunk(key: string, index: number, bytes: Uint8Array): Promise<void>;
  getChunk(key: string, index: number): Promise<Uint8Array | null>;
  deleteChunks(key: string): Promise<void>;
  keys(): Promise<string[]>;

  /** Whether a server that takes writes was there when last heard from. It asks nothing, so load does not sway it. */
  readonly inSight: boolean;
  /** Whether it answers, and how safe what it holds is. */
  examine(): Promise<Finding[]>;
  close(): Promise<void>;
}
