import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { DiskView, Plan, SnapshotView } from '@billet/contracts';
import { done, refused } from '../cases/case';
import { slow } from '../support/slow';
import { hookedManifest, S3, SnapshotFleet, STORE } from '../support/snapshot-fleet';
import { eventually } from '../support/wait';

/* Snapshots of a real guest, in a real S3 server and then in a folder. Each test goes on from the last. */

const MIB = 2 ** 20;

let fleet: SnapshotFleet;
let folder: string;
/** The newest snapshot in the folder, with the checksums of its disk and of one file on it. */
let saved: SnapshotView & { sum: string; data: string };

const sh = (script: string, cwd = fleet.folder) => execFileSync('sh', ['-ec', script], { cwd, encoding: 'utf8' });
const dataSum = () => fleet.inDb(`cat ${STORE}/data* | md5sum`);

beforeAll(async () => {
  fleet = new SnapshotFleet();
  folder = join(fleet.folder, 'backup store');
  await Promise.all([fleet.startS3(), fleet.serveLedger(hookedManifest())]);
}, 300_000);

afterAll(() => fleet.close());

it('stores a full snapshot in S3, of one moment, while the guest writes on', async () => {
  await refused(fleet.task('take-snapshot', 'db'), 'the cloud config names no backup_store');
  await fleet.backUpTo(S3);
  fleet.writeDisk('data1', 8192);
  const sum = fleet.settleDisk();

  await done(fleet.inMidSnapshot(() => fleet.writeDisk('data1', 1024)));

  const [first] = await fleet.snapshots();
  const { name, disk } = await fleet.db();
  expect(first).toMatchObject({ deployment: 'shop', instance: name, disk, size: 32, parent: null, flushed: true });
  expect(fleet.inDb('cat /tmp/hooked').split('\n')).toEqual(['freeze', 'thaw']);
  expect(fleet.inS3()).toEqual([`${first!.id}.json`, `${first!.id}.qcow2`]);
  expect(await fleet.sumOfExport(first!.id)).toBe(sum);
});

slow('stores only the changes, also after a migration, and keeps what they build on when that is deleted', async () => {
  await fleet.snapshot();
  const earlier = await fleet.snapshots();
  await done(fleet.task('migrate', 'db/0'));
  fleet.writeDisk('data2', 256);
  const sum = fleet.settleDisk();

  const second = await fleet.snapshot();
  for (const { id } of earlier) await done(fleet.task('delete-snapshot', id));

  expect(second.parent).toBe(earlier.at(-1)!.id);
  expect(second.stored_bytes).toBeLessThan(4 * MIB);
  expect(await fleet.sumOfExport(second.id)).toBe(sum);
  await done(fleet.task('delete-snapshot', second.id));
  expect([fleet.inS3(), fleet.leftOfJobs()]).toEqual([[], []]);
});

it('gives the data back without Billet, as the manual shows, and not without the key', async () => {
  await fleet.backUpTo({ url: folder });
  fleet.inDb(`mount -o remount,rw ${STORE}; yes the-secret-recipe | head -n 1000 >${STORE}/data3`);
  await fleet.snapshot();
  fleet.writeDisk('data4', 256);
  saved = { sum: fleet.settleDisk(), data: dataSum(), ...(await fleet.snapshot()) };
  cpSync(join(folder, saved.disk), join(fleet.folder, saved.disk), { recursive: true });
  const manual = /## Without Billet[^]*?```sh\n([^]*?)```/.exec(readFileSync('docs/snapshots.md', 'utf8'))![1]!;
  const script = manual.replaceAll(/disk-\w{14}/g, saved.disk).replaceAll(/snapshot-\w{14}/g, saved.id);

  expect(() => sh(`${script.replaceAll('backup.key', 'nats.conf')} 2>&1`)).toThrow();
  sh(script);

  expect(fleet.sumOfImage('restored.qcow2')).toBe(saved.sum);
  expect(sh(`grep -rl the-secret-recipe '${folder}' h1/disks h2/disks | cut -d/ -f2`)).toBe('disks\n');
});

it('fails a restore of a damaged snapshot before it touches the instance, and restores a whole one', async () => {
  fleet.writeDisk('data4', 16);
  const [before, boot] = [await fleet.db(), fleet.bootId()];
  const path = join(folder, saved.disk, `${saved.parent}.qcow2`);
  const bytes = readFileSync(path);
  writeFileSync(path, bytes.with(-100, bytes.at(-100)! ^ 1));

  await refused(
    fleet.task('restore-disk', 'db/0', saved.id),
    `the file of ${saved.parent} in the backup store is damaged`,
  );

  expect([await fleet.db(), fleet.bootId(), await fleet.json('disks')]).toMatchObject([
    before,
    boot,
    [{ id: before.disk }],
  ]);
  await eventually(() => fleet.leftOfJobs().length === 0);
  writeFileSync(path, bytes);
  expect(await fleet.json<Plan>('restore-disk', 'db/0', saved.id, '--dry-run')).toMatchObject({
    steps: [{ action: 'replace', changes: ['disk restored'] }],
    orphaned_disks: [{ id: before.disk }],
    restored_disks: [{ instance: 'db/0', snapshot: saved.id, taken_at: saved.taken_at }],
  });

  expect(await fleet.ok('-n', 'restore-disk', 'db/0', saved.id)).toMatch(/whose data is \d+ \w+ old/);

  expect(dataSum()).toBe(saved.data);
  expect(await fleet.json('disks', '--orphaned')).toMatchObject([{ id: before.disk }]);
}, 240_000);

it('imports a sparse raw file and exports it again, and refuses one that names a file of the host', async () => {
  sh('truncate -s 4G in.raw; head -c 1500000 /dev/urandom | dd of=in.raw bs=1M seek=3000 conv=notrunc status=none');
  sh('qemu-img create -q -f qcow2 -F raw -b /etc/passwd sly.qcow2 1M');

  const disk = await fleet.json<DiskView>('import-disk', 'in.raw', '--az', 'z1');
  await fleet.ok('export-disk', disk.id, 'out.qcow2');

  expect(disk).toMatchObject({ size: 4096, az: 'z1', orphaned_at: expect.any(String) });
  expect(sh('qemu-img compare -f raw -F qcow2 in.raw out.qcow2')).toContain('identical');
  for (const path of ['out.qcow2', `${disk.host}/disks/${disk.id}.qcow2`])
    expect(statSync(join(fleet.folder, path)).size).toBeLessThan(3 * MIB);
  expect(await fleet.run('import-disk', 'sly.qcow2', '--az', 'z1')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('backing file'),
  });
  expect(await fleet.run('export-disk', disk.id, 'out.qcow2')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('already there'),
  });
});

slow(
  'refuses a qcow2 file that was cut short, and leaves nothing of an interrupted import or export',
  async () => {
    sh('head -c 300M /dev/urandom >big.raw; qemu-img convert -O qcow2 big.raw cut.qcow2; truncate -s 20M cut.qcow2');
    const before = await fleet.json('disks');
    const files = () => ['h1', 'h2'].flatMap((host) => fleet.filesOn(host, 'disks', 'scratch'));
    const filesBefore = files();
    const interrupt = async (signal: NodeJS.Signals, ...args: string[]) => {
      const { child, ended } = fleet.start(...args);
      await eventually(async () => (await fleet.json('disk-jobs')).some(({ step }) => step === 'sending'));
      child.kill(signal);
      await ended;
      await eventually(async () => (await fleet.json('disk-jobs')).length === 0);
    };

    await refused(fleet.task('import-disk', 'cut.qcow2', '--az', 'z1'), 'it is damaged or cut short');
    await interrupt('SIGINT', 'import-disk', 'big.raw', '--az', 'z1');
    await interrupt('SIGKILL', 'import-disk', 'big.raw', '--az', 'z1');
    expect(await fleet.json('disks')).toEqual(before);
    await eventually(() => String(files()) === String(filesBefore));

    const { id } = await fleet.json<DiskView>('import-disk', 'big.raw', '--az', 'z1');
    await interrupt('SIGKILL', 'export-disk', id, 'half.qcow2');
    expect(readdirSync(fleet.folder).filter((name) => name.includes('half'))).toEqual([]);
    await eventually(() => fleet.leftOfJobs().length === 0);
  },
  400_000,
);

slow(
  'stores only the changes across a restart, a replacement and a stop, and all of it after a restore',
  async () => {
    expect((await fleet.snapshot()).parent).toBeNull();
    for (const command of ['restart', 'recreate', 'stop']) {
      const last = (await fleet.snapshots()).at(-1)!;
      fleet.writeDisk(command, 128);
      await done(fleet.task(command, 'db/0'));
      const next = await fleet.snapshot();
      expect([command, next.parent, next.stored_bytes < 4 * MIB]).toEqual([command, last.id, true]);
    }
    const newest = (await fleet.snapshots()).at(-1)!;
    expect(await fleet.sumOfExport(newest.id)).toBe(await fleet.sumOfExport(newest.disk));

    await done(fleet.task('start', 'db/0'));
    const orphan = await fleet.snapshot(saved.disk);
    expect(orphan).toMatchObject({ parent: saved.id, index: null });
    expect(await fleet.sumOfExport(orphan.id)).toBe(await fleet.sumOfExport(saved.disk));
  },
  400_000,
);

slow(
  'lists and restores the snapshots in a new fleet that has only the backup store and its key',
  async () => {
    const listed = await fleet.snapshots();
    fleet.centre.remove();
    const heir = new SnapshotFleet();
    try {
      await heir.serveLedger(hookedManifest());
      const key = readFileSync(join(heir.folder, 'backup.key'));
      heir.write('another key, which is long enough to be one'.replaceAll(' ', '-'), 'backup.key');
      await heir.backUpTo({ url: folder });
      expect(await heir.snapshots()).toEqual([]);
      expect((await heir.run('doctor')).stdout).toContain(`has ${listed.length} snapshots of another key`);

      writeFileSync(join(heir.folder, 'backup.key'), `\ufeff${String(key).trim()}\r\n`);

      expect(await heir.snapshots()).toEqual(listed);
      await done(heir.task('restore-disk', 'db/0', saved.id));
      expect(heir.inDb(`cat ${STORE}/data* | md5sum`)).toBe(saved.data);
    } finally {
      heir.close();
    }
  },
  400_000,
);
