import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CephCluster } from '@billet/ceph';
import { TestCeph } from '@billet/testing/ceph';
import { freePort } from '@billet/testing/servers';
import { RbdDisks } from '../pools/rbd-disks';
import { type BlockNode, type DiskReader, type DiskStore, nameOf } from './disk-store';
import { PersistentDisks } from './persistent-disks';

const MIB = 2 ** 20;
const folder = mkdtempSync(join(tmpdir(), 'billet-test-'));
const users = { holderOf: async () => null, excluding: <T>(_: string, __: string, work: () => Promise<T>) => work() };

let ceph: TestCeph;
const clusterOf = (user: string) => new CephCluster({ config: ceph.config, user });

const STORES: Record<string, () => DiskStore> = {
  'qcow2 files': () => new PersistentDisks(join(folder, 'a, b'), users),
  'a Ceph pool': () => new RbdDisks(clusterOf('billet').tools, 'billet', users),
};

/** Runs qemu-io, which fails if a read does not find its pattern. */
const io = (node: BlockNode, commands: string[], cwd = folder) =>
  execFileSync(
    'qemu-io',
    [
      ...(commands.every((one) => one.startsWith('read')) ? ['-r'] : []),
      ...commands.flatMap((one) => ['-c', one]),
      nameOf(node),
    ],
    { cwd, stdio: 'pipe' },
  );

beforeAll(async () => {
  ceph = new TestCeph(join(folder, 'ceph'), { address: '127.0.0.1', port: await freePort() });
  ceph.start();
});

afterAll(() => {
  ceph.close();
  rmSync(folder, { recursive: true });
});

describe.each(Object.entries(STORES))('disks in %s', (_, open) => {
  async function reading<T>(work: (reader: DiskReader, cwd: string) => Promise<T>) {
    const cwd = mkdtempSync(join(folder, 'scratch-'));
    const reader = await open().openReader('disk-a', cwd, new AbortController().signal);
    return work(reader, cwd).finally(() => reader.close());
  }

  it('are not there until their draft is whole, and a new draft is empty', async () => {
    const store = open();
    io(await store.createDraft('disk-a', 8), ['write -P 1 0 1M']);
    io(await store.createDraft('disk-a', 8), ['read -P 0 0 8M', 'write -P 2 1M 1M']);
    expect([await store.has('disk-a'), await store.list()]).toEqual([false, []]);
    await store.commitDraft('disk-a');
    expect([await store.has('disk-a'), await store.list()]).toEqual([true, [{ id: 'disk-a', size: 8 }]]);
  });

  it('grow with their data, and never shrink', async () => {
    for (const size of [64, 4]) await open().fit('disk-a', size);
    expect(await open().list()).toEqual([{ id: 'disk-a', size: 64 }]);
    io(open().nodeOf('disk-a'), ['read -P 2 1M 1M']);
  });

  it('know what has changed since their last snapshot, zeros too, and since no other', async () => {
    await reading(async (reader, cwd) =>
      io(await reader.capture('snapshot-1', await reader.measure(null)), ['read -P 2 1M 1M'], cwd),
    );
    io(open().nodeOf('disk-a'), ['write -P 3 40M 64k', 'write -z 1M 64k']);
    // An export in between leaves the record alone.
    await reading(async (reader) => reader.capture(null, await reader.measure(null)));

    const changes = await reading(async (reader, cwd) => {
      const measure = await reader.measure('snapshot-1');
      expect(measure).toMatchObject({ parent: 'snapshot-1', bytes: 64 * MIB });
      io(await reader.capture('snapshot-2', measure), ['read -P 3 40M 64k', 'read -P 0 1M 64k'], cwd);
      await reader.verify();
      return reader.changes('snapshot-1');
    });

    const covers = (offset: number) =>
      changes.some(([from, length]) => from <= offset && offset + 65_536 <= from + length);
    expect([MIB, 40 * MIB, 20 * MIB].map(covers)).toEqual([true, true, false]);
    expect((await reading((reader) => reader.measure('snapshot-1'))).parent).toBeNull();
  });

  it('are removed with their drafts and their records of changes, as often as asked', async () => {
    const store = open();
    await store.createDraft('disk-a', 8);
    expect([await store.remove('disk-a'), await store.remove('disk-a'), await store.list()]).toEqual([true, false, []]);
    await expect(store.commitDraft('disk-a')).rejects.toThrow();
    await expect(reading(async () => null)).rejects.toThrow('is missing');
  });
});

it('takes no disk for gone when it is the pool or the key that is missing', async () => {
  await expect(new RbdDisks(clusterOf('billet').tools, 'typo', users).has('disk-a')).rejects.toThrow('typo');
  await expect(new RbdDisks(clusterOf('nobody').tools, 'billet', users).has('disk-a')).rejects.toThrow();
  await expect(clusterOf('billet-scheduler').capacityOf('typo')).rejects.toThrow('Ceph has no pool typo');
  expect(await clusterOf('billet').ownAddresses()).toEqual(['127.0.0.1']);
});
