import { copyFileSync, mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { StoreDamaged } from '../faults';
import { SqliteStore } from './sqlite-store';

const PAGE_BYTES = 4096;

let folder: string;
let file: string;

beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'billet-sqlite-'));
  file = join(folder, 'events.db');
});
afterEach(() => rmSync(folder, { recursive: true }));

it('indexes the tasks that an older version stored', async () => {
  copyFileSync('test/stored/format-2/home/events.db', file);
  const store = new SqliteStore(file);
  const ids = [];
  for await (const { events } of store.read('deployment/shop', 0))
    for (const { type, id } of events as { type: string; id: string }[]) if (type === 'TaskAccepted') ids.push(id);
  expect(ids.length).toBeGreaterThan(1);
  for (const id of ids) expect(await store.reserveTask(id, 'fleet')).toEqual(['deployment/shop']);
  await store.close();
});

it.each([
  ['is no database', (bytes: Buffer) => Buffer.alloc(bytes.length, 'text')],
  ['is cut short', (bytes: Buffer) => bytes.subarray(0, bytes.length / 2)],
  ['has a bad page', (bytes: Buffer) => bytes.fill(0xff, PAGE_BYTES, 2 * PAGE_BYTES)],
])('refuses a file that %s, and leaves it as it is', (_, spoil) => {
  const spoilt = spoil(readFileSync('test/stored/format-2/home/events.db'));
  writeFileSync(file, spoilt);
  expect(() => new SqliteStore(file)).toThrow(StoreDamaged);
  expect(readFileSync(file).equals(spoilt)).toBe(true);
});

it('keeps the write-ahead log of a file that was emptied', () => {
  writeFileSync(file, '');
  writeFileSync(`${file}-wal`, 'the last writes');
  expect(() => new SqliteStore(file)).toThrow(StoreDamaged);
  expect(readFileSync(`${file}-wal`, 'utf8')).toBe('the last writes');
});

it.each([
  ['deleted', rmSync],
  ['emptied', truncateSync],
])('takes no write once its file has been %s under it', async (_, spoil) => {
  const store = new SqliteStore(file);
  await store.append('a', 0, [{}]);
  spoil(file);
  await expect(store.append('a', 1, [{}])).rejects.toBeInstanceOf(StoreDamaged);
  await store.close();
});
