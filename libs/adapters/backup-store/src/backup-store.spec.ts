import { existsSync, mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sha256, type Snapshot } from '@billet/contracts';
import { BackupKey } from './backup-key';
import { BackupStore } from './backup-store';

let folder: string;
let store: BackupStore;

const pathOf = (name: string) => join(folder, 'disk-a', name);

async function add(id: string, parent?: Snapshot) {
  const { path } = (await store.beginUpload('disk-a', id)) as { path: string };
  writeFileSync(path, id);
  await store.endUpload('disk-a', id, null, []);
  const snapshot: Snapshot = {
    ...{ id, disk: 'disk-a', deployment: 'shop', group: 'db', instance: 'i', index: 0 },
    ...{ reason: 'manual', takenAt: 1, size: 1, flushed: false },
    chain: [...(parent?.chain ?? []), { id, bytes: id.length, sha256: sha256(id) }],
  };
  await store.add(snapshot);
  return snapshot;
}

const erase = ({ id, chain }: Snapshot) =>
  store.erase(
    'disk-a',
    id,
    chain.map((file) => file.id),
  );

beforeEach(async () => {
  folder = mkdtempSync(join(tmpdir(), 'billet-test-'));
  await BackupKey.makeIfAbsent(join(folder, 'key'));
  store = new BackupStore({ url: folder }, await BackupKey.read(join(folder, 'key')));
});

afterEach(() => rmSync(folder, { recursive: true }));

it('keeps a file for as long as any snapshot is made of it', async () => {
  const first = await add('snapshot-1');
  const second = await add('snapshot-2', first);
  await erase(first);
  expect((await store.takeStock(new Map())).found).toEqual([second]);
  await erase(second);
  expect(existsSync(pathOf('snapshot-1.qcow2'))).toBe(false);
});

it('lists no snapshot whose base is cut short, and takes no new one on that base', async () => {
  const first = await add('snapshot-1');
  const second = await add('snapshot-2', first);
  truncateSync(pathOf('snapshot-1.qcow2'), 3);
  expect(await store.takeStock(new Map([[second.id, second]]))).toEqual({
    found: [],
    missing: [second.id],
    foreign: 0,
    incomplete: 1,
  });
  await expect(add('snapshot-3', second)).rejects.toThrow('missing');
});

it('takes no record that was changed without the key', async () => {
  await add('snapshot-1');
  const record = pathOf('snapshot-1.json');
  writeFileSync(record, readFileSync(record, 'utf8').replace('"shop"', '"blog"'));
  expect(await store.takeStock(new Map())).toMatchObject({ found: [], foreign: 1 });
});
