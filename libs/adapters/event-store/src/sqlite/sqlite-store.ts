import { closeSync, openSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { type Finding, messageOf } from '@billet/contracts';
import Database from 'libsql';
import { batched } from '../batcher';
import {
  type Commit,
  type EncodedCommit,
  endOf,
  type EventStore,
  type Page,
  type PageRequest,
  VersionConflict,
} from '../event-store';
import { decodedCommits } from '../pages';
import { StoreDamaged, StoreFull } from '../faults';
import { examineRoom, LEAST_ROOM_BYTES, roomIn } from './free-space';
import { ADD_LATER_TABLES, ADD_TASK_INDEX, SETUP, STATEMENTS } from './sqlite-statements';

/** SQLite's primary result codes, which are the low byte of an extended one. */
const [IO_ERROR, CORRUPT, FULL, CANNOT_OPEN, NOT_A_DATABASE] = [10, 11, 13, 14, 26];

/** A commit may have 4 MiB, and a page is read in one go. */
const PAGE_COMMITS = 32;

const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

/** The store of a cluster on one machine. */
export class SqliteStore implements EventStore {
  readonly reachable = true;
  private readonly db: Database.Database;
  private readonly inode: number;
  private readonly prepared = new Map<string, Database.Statement>();

  constructor(private readonly path: string) {
    // A log without its file is refused: SQLite would take that for a new store and delete the log, which may be all
    // that is left. The log is checked first, since a process that is making a new store writes the file before the
    // log.
    if (sizeOf(`${path}-wal`) > 0 && sizeOf(path) === 0)
      throw new StoreDamaged(path, 'only its write-ahead log is left');
    // The file holds user data, so only its owner may read it. SQLite gives its other files the same mode.
    closeSync(openSync(path, 'a', 0o600));
    this.inode = statSync(path).ino;
    this.db = new Database(path);
    try {
      this.db.exec(SETUP);
      // Writing to a damaged file would spoil what can still be saved from it.
      const [verdict] = this.statement('check').all([]) as { quick_check: string }[];
      if (verdict?.quick_check !== 'ok') throw new StoreDamaged(path, "it fails SQLite's integrity check");
      if (this.statement('hasTaskIndex').all([]).length === 0) this.db.exec(ADD_TASK_INDEX);
      this.db.exec(ADD_LATER_TABLES);
    } catch (error) {
      this.db.close();
      throw this.explain(error);
    }
  }

  async append(stream: string, expected: number, events: readonly object[]): Promise<void> {
    const changed = await this.run('append', stream, expected + 1, expected + events.length, JSON.stringify(events));
    if (changed === 0) throw new VersionConflict(stream);
  }

  read(stream: string, after: number): AsyncIterable<Commit> {
    return decodedCommits(this, stream, after);
  }

  async page({ stream, after, most, outline }: PageRequest): Promise<Page> {
    const limit = Math.min(most, PAGE_COMMITS);
    const commits = await this.all<EncodedCommit>(outline ? 'outlinePage' : 'page', stream, after, limit);
    const isLast = commits.length < limit;
    // The driver is synchronous, and a long replay must not starve heartbeats.
    if (!isLast) await setImmediate();
    return { commits, isLast };
  }

  async head(stream: string): Promise<number> {
    return (await this.all<{ head: number }>('head', stream))[0]?.head ?? 0;
  }

  async streams(): Promise<string[]> {
    return [...(await this.heads()).keys()];
  }

  async heads(): Promise<Map<string, number>> {
    return new Map(
      (await this.all<{ stream: string; last: number }>('heads')).map(({ stream, last }) => [stream, last]),
    );
  }

  async reserveTask(id: string, stream: string): Promise<string[]> {
    // New commands are refused early, since one that fitted in the last few pages would stall half-way.
    if (roomIn(dirname(this.path)) < LEAST_ROOM_BYTES) throw new StoreFull(this.path);
    await this.reserve([id, stream]);
    return this.streamsOfTask(id);
  }

  async streamsOfTask(id: string): Promise<string[]> {
    return (await this.all<{ stream: string }>('holders', id)).map(({ stream }) => stream);
  }

  async putChunk(key: string, index: number, bytes: Uint8Array): Promise<void> {
    await this.run('put', key, index, Buffer.from(bytes));
  }

  async getChunk(key: string, index: number): Promise<Uint8Array | null> {
    const [row] = await this.all<{ bytes: ArrayBuffer }>('get', key, index);
    return row ? new Uint8Array(row.bytes) : null;
  }

  async deleteChunks(key: string): Promise<void> {
    await this.run('remove', key);
  }

  async deleteIfIdle(key: string, since: number): Promise<boolean> {
    return (await this.run('removeIdle', key, since)) > 0;
  }

  async keys(prefix = ''): Promise<string[]> {
    return (await this.all<{ key: string }>('keys', prefix, endOf(prefix))).map(({ key }) => key);
  }

  async keyBefore(prefix: string, before: string): Promise<string | null> {
    return (await this.all<{ key: string | null }>('keyBefore', prefix, before))[0]?.key ?? null;
  }

  async examine(): Promise<Finding[]> {
    await this.head('');
    return [
      { check: 'store', level: 'ok', text: 'SQLite, on one machine' },
      ...examineRoom(this.path, roomIn(dirname(this.path))),
    ];
  }

  /** Rewrites the file without its free pages, and empties the log. */
  async scrub(): Promise<boolean> {
    await this.use('head', () => this.db.exec('VACUUM'));
    const [result] = await this.all<{ busy: number }>('emptyLog');
    return result?.busy === 0;
  }

  close(): Promise<void> {
    try {
      // The log is merged into the file, so that a copy of that one file is complete.
      this.db.exec('PRAGMA wal_checkpoint(TRUNCATE)');
    } catch (error) {
      // With no room for that, the log stays beside the file, and nothing is lost.
      if (!(this.explain(error) instanceof StoreFull)) throw error;
    } finally {
      this.db.close();
    }
    return Promise.resolve();
  }

  /** Commands that come together share one write to the disk. */
  private readonly reserve = batched(async (pairs: [id: string, stream: string][]): Promise<undefined[]> => {
    await this.run('reserve', JSON.stringify(pairs));
    return [];
  });

  private statement(name: keyof typeof STATEMENTS): Database.Statement {
    const statement = this.prepared.get(name) ?? this.db.prepare(STATEMENTS[name]);
    this.prepared.set(name, statement);
    return statement;
  }

  private run(name: keyof typeof STATEMENTS, ...values: unknown[]): Promise<number> {
    return this.use(name, (statement) => statement.run(values).changes);
  }

  private all<Row>(name: keyof typeof STATEMENTS, ...values: unknown[]): Promise<Row[]> {
    return this.use(name, (statement) => statement.all(values) as Row[]);
  }

  private use<T>(name: keyof typeof STATEMENTS, step: (statement: Database.Statement) => T): Promise<T> {
    try {
      this.requireFile();
      return Promise.resolve(step(this.statement(name)));
    } catch (error) {
      return Promise.reject(this.explain(error));
    }
  }

  /**
   * Fails if the file was deleted or emptied. SQLite would carry on, and what it then stored would be lost at the next
   * start.
   */
  private requireFile(): void {
    const now = statSync(this.path, { throwIfNoEntry: false });
    if (now?.ino !== this.inode || now.size === 0)
      throw new StoreDamaged(this.path, 'it was deleted, emptied or replaced while in use');
  }

  /** Turns SQLite's error into one that tells an operator the cause. */
  private explain(error: unknown): Error {
    const code = ((error as { rawCode?: number }).rawCode ?? 0) & 0xff;
    if (code === CORRUPT || code === NOT_A_DATABASE) return new StoreDamaged(this.path, messageOf(error));
    // With no room for its shared memory or its log, SQLite reports these two instead.
    const mayBeFull = code === IO_ERROR || code === CANNOT_OPEN;
    if (code === FULL || (mayBeFull && roomIn(dirname(this.path)) < LEAST_ROOM_BYTES)) return new StoreFull(this.path);
    return error as Error;
  }
}
