import type { Finding } from '@billet/contracts';

/** Events that were appended together. `version` is that of the first, and a stream's first event is version 1. */
export interface Commit {
  readonly version: number;
  readonly events: readonly unknown[];
}

/** A commit as its store keeps it: JSON in SQLite, and BSON in MongoDB. The thread that needs it decodes it. */
export type EncodedCommit = { readonly version: number; readonly last: number } & (
  { readonly json: string } | { readonly bson: readonly Uint8Array[] }
);

export interface PageRequest {
  readonly stream: string;
  readonly after: number;
  /** The most commits to give. A store may give fewer. */
  readonly most: number;
  /** Whether to give only the commits that have one of the OUTLINE_EVENTS. */
  readonly outline: boolean;
}

export interface Page {
  readonly commits: readonly EncodedCommit[];
  readonly isLast: boolean;
}

/** Another writer appended first. */
export class VersionConflict extends Error {
  constructor(stream: string) {
    super(`Another writer has appended to ${stream}.`);
  }
}

export interface EventStore {
  /** Appends events durably and atomically. `expected` is the version at which the writer last saw the stream end. */
  append(stream: string, expected: number, events: readonly object[]): Promise<void>;
  /** The stream's commits in order, from the one that holds version `after + 1`. */
  read(stream: string, after: number): AsyncIterable<Commit>;
  /** The first of those commits, not yet decoded. */
  page(request: PageRequest): Promise<Page>;
  /** The version of the stream's last event, or 0. */
  head(stream: string): Promise<number>;
  streams(): Promise<string[]>;
  /** Every stream's last version. To have them all as of one moment, MongoDB has to be a replica set. */
  heads(atOneMoment: boolean): Promise<Map<string, number>>;

  /**
   * Gives a task's id to a stream, unless another has it already, and returns the streams that have it now. If several
   * race for an id, one gets it.
   */
  reserveTask(id: string, stream: string): Promise<string[]>;
  /** The streams that have accepted or reserved a task's id. Only tasks from 0.2.0 and before can be in several. */
  streamsOfTask(id: string): Promise<string[]>;

  /**
   * Stores one numbered piece of something that is too large or too secret for an event: an image, a spec or a
   * checkpoint.
   */
  putChunk(key: string, index: number, bytes: Uint8Array): Promise<void>;
  getChunk(key: string, index: number): Promise<Uint8Array | null>;
  deleteChunks(key: string): Promise<void>;
  /**
   * Deletes a key's chunks, unless one was written at `since` or later. A chunk that is written again meanwhile stays.
   * Returns whether it deleted any.
   */
  deleteIfIdle(key: string, since: number): Promise<boolean>;
  /** The keys that begin with the prefix. */
  keys(prefix?: string): Promise<string[]>;
  /** The last key that begins with the prefix, and sorts before `before`. */
  keyBefore(prefix: string, before: string): Promise<string | null>;

  /**
   * Whether a server that takes writes was reachable at the driver's last heartbeat. It sends no request, so load does
   * not affect it.
   */
  readonly reachable: boolean;
  /** Checks that the store answers, and how safe its data is. */
  examine(): Promise<Finding[]>;
  /** Removes what is left of chunks that have been written over. Resolves to false if copies may remain that it cannot reach. */
  scrub(): Promise<boolean>;
  /** The ids of the keys that this side can encrypt with. Absent unless it was opened `withEncryption`. */
  heldKeys?(): Promise<string[]>;
  close(): Promise<void>;
}

/** What it takes to replay a stream and to keep its checkpoints. A worker thread gets these, and cannot append. */
export const REPLAY_METHODS = ['page', 'head', 'getChunk', 'putChunk', 'keyBefore'] as const;
export type ReplayStore = Pick<EventStore, (typeof REPLAY_METHODS)[number]>;

/** Sorts after every key that begins with the prefix, since keys are ASCII. */
export const endOf = (prefix: string): string => `${prefix}\x7f`;
