import { join } from 'node:path';
import { SmallDisk } from '@billet/testing/small-disk';
import { StoreFull } from '../faults';
import { SqliteStore } from './sqlite-store';

const LARGE = [{ padding: 'x'.repeat(100_000) }];

let disk: SmallDisk;
beforeAll(() => (disk = new SmallDisk(20)));
afterAll(() => disk.remove());

it('a store says that its disk is full, still answers, and takes writes again once there is room', async () => {
  const file = join(disk.folder, 'events.db');
  const store = new SqliteStore(file);
  await store.append('a', 0, [{}]);
  disk.fill();
  await expect(store.append('a', 1, LARGE)).rejects.toEqual(new StoreFull(file));
  await expect(store.putChunk('image/a', 0, Buffer.alloc(100_000))).rejects.toBeInstanceOf(StoreFull);
  expect(await store.examine()).toContainEqual({ check: 'store', level: 'fail', text: expect.stringMatching('full') });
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
