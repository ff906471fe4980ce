import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { openBackup, requireWhole, writeBackup } from './backup';
import { restoreStateOf } from './restore-state';
import { openStore } from './open';

const folder = mkdtempSync(join(tmpdir(), 'billet-backup-'));
const file = join(folder, 'backup');
const event = { type: 'HealingSwitched', on: true, schema: 1, at: 1, task: null, actor: 'a', cause: 'c', about: null };
let stores = 0;
const newStore = () => openStore(join(folder, `${++stores}.db`));

beforeAll(async () => {
  const store = await newStore();
  for (const stream of ['fleet', 'deployment/shop'])
    for (const at of [0, 2]) await store.append(stream, at, [event, event]);
  for (const key of ['spec/a', 'snapshot/fleet']) await store.putChunk(key, 0, Buffer.from(key));
  // A service goes on writing while the backup is made.
  const read = store.read.bind(store);
  store.read = async function* (stream, after) {
    await store.append(stream, 4, [event]);
    yield* read(stream, after);
  };
  await writeBackup(store, file);
  await store.close();
});

afterAll(() => rmSync(folder, { recursive: true }));

it('holds the streams as of one moment, and a restore that was cut off goes on and serves nothing meanwhile', async () => {
  const [backup, store] = [await openBackup(file), await newStore()];
  const append = store.append.bind(store);
  let left = 3;
  store.append = (...args) => (left-- === 0 ? Promise.reject(new Error('power cut')) : append(...args));
  await expect(backup.restoreInto(store, 'me')).rejects.toThrow('power cut');
  await expect(requireWhole(store)).rejects.toThrow('was cut off');

  const epoch = await backup.restoreInto(store, 'me');
  await requireWhole(store);
  expect(Object.fromEntries(await store.heads())).toEqual({ fleet: 4, 'deployment/shop': 4, restores: 1 });
  expect([await store.keys(), await restoreStateOf(store)]).toMatchObject([['spec/a'], { epoch, frozen: true }]);
  await expect(backup.restoreInto(store, 'me')).rejects.toThrow('already holds a cluster');
  await store.close();
});

const lines = (...values: object[]) => gzipSync(values.map((value) => `${JSON.stringify(value)}\n`).join(''));
const head = { billet_backup: 1, id: 'x', at: 1, heads: [['fleet', 2]] };

it.each([
  ['is not a backup', Buffer.from('name: shop')],
  ['ends too soon', lines(head, { stream: 'fleet', version: 1, events: [event] })],
  ['fleet has a gap', lines(head, { stream: 'fleet', version: 2, events: [event] })],
  ['newer Billet', lines({ ...head, billet_backup: 3 })],
  ['newer Billet', lines(head, { stream: 'fleet', version: 1, events: [event, { ...event, type: 'Teleported' }] })],
])('refuses a file, and says: %s', async (cause, bytes) => {
  writeFileSync(join(folder, 'bad'), bytes);
  await expect(openBackup(join(folder, 'bad'))).rejects.toThrow(cause);
});
