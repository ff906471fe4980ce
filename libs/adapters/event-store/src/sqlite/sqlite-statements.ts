import { OUTLINE_EVENTS } from '@billet/contracts';

const IS_OUTLINE = OUTLINE_EVENTS.map((type) => `instr(events, '"type":"${type}"')`).join(' OR ');
const NOW_MS = "CAST((julianday('now') - julianday('1970-01-01')) * 86400000 AS INTEGER)";

export const SETUP = `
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

/** Added only once the file has passed its check. A trigger notes when each key was last written, by any version. */
export const ADD_LATER_TABLES = `
  CREATE INDEX IF NOT EXISTS outline_commits ON commits (stream, last) WHERE ${IS_OUTLINE};
  CREATE TABLE IF NOT EXISTS chunk_times (key TEXT PRIMARY KEY, at INTEGER NOT NULL) WITHOUT ROWID;
  CREATE TRIGGER IF NOT EXISTS time_chunks AFTER INSERT ON chunks
    BEGIN INSERT OR REPLACE INTO chunk_times VALUES (NEW.key, ${NOW_MS}); END;
  CREATE TRIGGER IF NOT EXISTS forget_chunks AFTER DELETE ON chunks
    BEGIN DELETE FROM chunk_times WHERE key = OLD.key; END;`;

/** Indexes the tasks that some commits accept. `instr` spares most commits from being parsed. */
const indexTasks = (which: string): string => `
  INSERT OR IGNORE INTO task_ids SELECT event.value ->> 'id', commits.stream
  FROM commits, json_each(iif(instr(events, '"TaskAccepted"') AND json_valid(events), events, '[]')) AS event
  WHERE ${which} AND iif(event.type = 'object', event.value ->> 'type', '') = 'TaskAccepted'`;

/** A trigger is part of the file, so it also indexes what an older version or a restore writes. */
export const ADD_TASK_INDEX = `
  BEGIN IMMEDIATE;
  CREATE TABLE IF NOT EXISTS task_ids (id TEXT NOT NULL, stream TEXT NOT NULL, PRIMARY KEY (id, stream)) WITHOUT ROWID;
  CREATE TRIGGER IF NOT EXISTS index_tasks AFTER INSERT ON commits BEGIN ${indexTasks('commits.rowid = NEW.rowid')}; END;
  ${indexTasks('true')};
  COMMIT;`;

/**
 * Finds each stream's last version by hopping through the index, so that it reads no more rows than there are streams.
 */
const HEADS = `
  WITH RECURSIVE names(stream) AS (
    SELECT min(stream) FROM commits
    UNION ALL SELECT (SELECT min(stream) FROM commits WHERE stream > names.stream) FROM names WHERE stream NOT NULL)
  SELECT stream, (SELECT max(last) FROM commits WHERE stream = names.stream) AS last FROM names WHERE stream NOT NULL`;

export const STATEMENTS = {
  append: 'INSERT OR IGNORE INTO commits VALUES (?, ?, ?, ?)',
  page: 'SELECT version, last, events AS json FROM commits WHERE stream = ? AND last > ? ORDER BY last LIMIT ?',
  outlinePage: `
    SELECT version, last, events AS json FROM commits INDEXED BY outline_commits
    WHERE stream = ? AND last > ? AND (${IS_OUTLINE}) ORDER BY last LIMIT ?`,
  head: 'SELECT coalesce(max(last), 0) AS head FROM commits WHERE stream = ?',
  heads: HEADS,
  hasTaskIndex: "SELECT 1 FROM sqlite_schema WHERE name = 'task_ids'",
  reserve: `
    INSERT INTO task_ids SELECT value ->> 0, value ->> 1 FROM (SELECT min(key), value FROM json_each(?) GROUP BY value ->> 0)
    WHERE value ->> 0 NOT IN (SELECT id FROM task_ids)`,
  holders: 'SELECT stream FROM task_ids WHERE id = ? ORDER BY stream',
  emptyLog: 'PRAGMA wal_checkpoint(TRUNCATE)',
  check: 'PRAGMA quick_check(commits)',
  keys: 'SELECT DISTINCT key FROM chunks WHERE key >= ? AND key < ?',
  keyBefore: 'SELECT max(key) AS key FROM chunks WHERE key >= ? AND key < ?',
  removeIdle:
    'DELETE FROM chunks WHERE key = ?1 AND NOT EXISTS (SELECT 1 FROM chunk_times WHERE key = ?1 AND at >= ?2)',
  put: 'INSERT OR REPLACE INTO chunks VALUES (?, ?, ?)',
  get: 'SELECT bytes FROM chunks WHERE key = ? AND position = ?',
  remove: 'DELETE FROM chunks WHERE key = ?',
};
