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
  page: 'SELECT version, last, events FROM commits WHERE stream = ? AND last > ? ORDER BY last LIMIT 32',
  head: 'SELECT coalesce(max(last), 0) AS head FROM commits WHERE stream = ?',
  heads: HEADS,
  hasTaskIndex: "SELECT 1 FROM sqlite_schema WHERE name = 'task_ids'",
  reserve: `
    INSERT INTO task_ids SELECT value ->> 0, value ->> 1 FROM (SELECT min(key), value FROM json_each(?) GROUP BY value ->> 0)
    WHERE value ->> 0 NOT IN (SELECT id FROM task_ids)`,
  holders: 'SELECT stream FROM task_ids WHERE id = ? ORDER BY stream',
  check: 'PRAGMA quick_check(commits)',
  keys: 'SELECT DISTINCT key FROM chunks',
  put: 'INSERT OR REPLACE INTO chunks VALUES (?, ?, ?)',
  get: 'SELECT bytes FROM chunks WHERE key = ? AND position = ?',
  remove: 'DELETE FROM chunks WHERE key = ?',
};
