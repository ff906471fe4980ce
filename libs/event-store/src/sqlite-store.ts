import { closeSync, openSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import type { Finding } from '@billet/contracts';
import Database from 'libsql';
import { type Commit, type EventStore, VersionConflict } from './event-store';

const SETUP = `
  PRAGMA busy_timeout = 10000;
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = FULL;
  CREATE TABLE IF NOT EXISTS commits (
    stream TEXT NOT NULL, version INTEGER NOT NULL, last INTEGER NOT NULL, events TEXT NOT NULL,
    PRIMARY KEY (stream, version));
  CREATE UNIQUE INDEX IF NOT EXISTS commits_by_last ON commits (stream, last);
  CREATE TABLE IF NOT EXISTS chunks (
    key TEXT NOT NULL, position INTEGER NOT NULL, bytes BLOB NOT NULL,
    PRIMARY KEY (key, position));`;

/** It hops from one stream to the next in the index, and so reads no more rows than there are streams. */
const HEADS = `
  WITH RECURSIVE names(stream) AS (
    SELECT min(stream) FROM commits
    UNION ALL SELECT (SELECT min(stream) FROM commits WHERE stream > names.stream) FROM names WHERE stream NOT NULL)
  SELECT stream, (SELECT max(last) FROM commits WHERE stream = names.stream) AS last FROM names WHERE stream NOT NULL`;

const STATEMENTS = {
  append: 'INSERT OR IGNORE INTO commits VALUES (?, ?, ?, ?)',
  page: 'SELECT version, last, events FROM commits WHERE stream = ? AND last > ? ORDER BY last LIMIT 32',
  head: 'SELECT coalesce(max(last), 0) AS head FROM commits WHERE stream = ?',
  heads: HEADS,
  keys: 'SELECT DISTINCT key FROM chunks',
  put: 'INSERT OR REPLACE INTO chunks VALUES (?, ?, ?)',
  get: 'SELECT bytes FROM chunks WHERE key = ? AND position = ?',
  remove: 'DELETE FROM chunks WHERE key = ?',
};

/** The store of a cluster on one machine. */
export class SqliteStore implements EventStore {
  readonly inSight = true;
  private readonly db: Database.Database;
  private readonly prepared = new Map<string, Database.Statement>();

  constructor(path: string) {
    // It holds user data. SQLite gives its other files the mode of this one.
    closeSync(openSync(path, 'a', 0o600));
    this.db = new Database(path);
    this.db.exec(SETUP);
  }

  async append(stream: string, expected: number, events: readonly object[]): Promise<void> {
    const changed = await this.run('append', stream, expected + 1, expected + events.length, JSON.stringify(events));
    if (changed === 0) throw new VersionConflict(stream);
  }

  async *read(stream: string, after: number): AsyncIterable<Commit> {
    for (let last = after; ;) {
      const rows = await this.all<{ version: number; last: number; events: string }>('page', stream, last);
      if (rows.length === 0) return;
      for (const row of rows) {
        last = row.last;
        yield { version: row.version, events: JSON.parse(row.events) as unknown[] };
      }
      // The driver is synchronous, and a long replay must not starve heartbeats.
      await setImmediate();
    }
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

  async keys(): Promise<string[]> {
    return (await this.all<{ key: string }>('keys')).map(({ key }) => key);
  }

  async examine(): Promise<Finding[]> {
    await this.head('');
    return [{ check: 'store', level: 'ok', text: 'SQLite, on one machine' }];
  }

  close(): Promise<void> {
    // So that the one file is whole, for whoever copies it.
    this.db.exec('PRAGMA wal_checkpoint(TRUNCATE)');
    this.db.close();
    return Promise.resolve();
  }

  private statement(name: keyof typeof STATEMENTS): Database.Statement {
    const statement = this.prepared.get(name) ?? this.db.prepare(STATEMENTS[name]);
    this.prepared.set(name, statement);
    return statement;
  }

  private run(name: keyof typeof STATEMENTS, ...values: unknown[]): Promise<number> {
    return Promise.resolve(this.statement(name).run(values).changes);
  }

  private all<Row>(name: keyof typeof STATEMENTS, ...values: unknown[]): Promise<Row[]> {
    return Promise.resolve(this.statement(name).all(values) as Row[]);
  }
}
