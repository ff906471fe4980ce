import { copyFileSync, mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SmallDisk } from '@billet/testing/small-disk';
import { StoreDamaged, StoreFull } from '../faults';
import { SqliteStore } from './sqlite-store';

const PAGE_BYTES = 4096;
const LARGE = [{ padding: 'x'.repeat(100_000) }];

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

describe('on a small disk', () => {
  let disk: SmallDisk;
  beforeAll(() => (disk = new SmallDisk(20)));
  afterAll(() => disk.remove());

  it('says that its disk is full, still answers, and takes writes again once there is room', async () => {
    file = join(disk.folder, 'events.db');
    const store = new SqliteStore(file);
    await store.append('a', 0, [{}]);
    disk.fill();
    await expect(store.append('a', 1, LARGE)).rejects.toEqual(new StoreFull(file));
    await expect(store.putChunk('image/a', 0, Buffer.alloc(100_000))).rejects.toBeInstanceOf(StoreFull);
    expect(await store.examine()).toContainEqual({
      check: 'store',
      level: 'fail',
      text: expect.stringMatching('full'),
    });
    expect(await store.head('a')).toBe(1);
    disk.makeRoom();
    await store.append('a', 1, LARGE);
    disk.fill();
    await store.close();
    disk.makeRoom();
    const reopened = new SqliteStore(file);
    expect(await reopened.head('a')).toBe(2);
    await reopened.close();
  });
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
