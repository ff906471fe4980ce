import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { TaskView } from '@billet/contracts';
import { hookedManifest, S3, SnapshotFleet, STORE } from '../support/snapshot-fleet';
import { eventually } from '../support/wait';
import { median, seconds, table } from './report';

/* Snapshots of a running guest's 2 GiB, beside qemu-img writing the same encrypted file. It needs root, for its bridges. */

const RUNS = 3;
const DATA_MIB = 2048;
const MIB = 2 ** 20;

/** The copy includes its flush, since a snapshot too is safely stored when its task ends. */
function bareCopy(folder: string, disk: string): void {
  const secret = ['--object', 'secret,id=key,file=backup.key'];
  const options = 'encrypt.format=luks,encrypt.key-secret=key,encrypt.iter-time=10';
  execFileSync(
    'qemu-img',
    ['convert', '-U', ...secret, '-t', 'writeback', '-O', 'qcow2', '-o', options, disk, 'bare.qcow2'],
    { cwd: folder },
  );
}

async function secondsOfTask(fleet: SnapshotFleet, ...flags: string[]): Promise<number> {
  const task = await fleet.json<TaskView>('take-snapshot', 'db/0', ...flags);
  return (Date.parse(task.ended_at ?? '') - Date.parse(task.started_at)) / 1000;
}

const figureOf = (pid: number | undefined, file: string, name: string): number =>
  Number(new RegExp(`${name}:\\s+(\\d+)`).exec(readFileSync(`/proc/${String(pid)}/${file}`, 'utf8'))?.[1]);

export async function snapshots(): Promise<void> {
  const fleet = new SnapshotFleet();
  const rows = [];
  try {
    await Promise.all([fleet.startS3(), fleet.serveLedger(hookedManifest({ persistent_disk: DATA_MIB + 256 }))]);
    const fill = `head -c ${MIB} /dev/urandom >/tmp/mib; for i in $(seq ${DATA_MIB}); do cat /tmp/mib; done >${STORE}/data; sync; touch /tmp/full`;
    fleet.inDb(`(${fill}) </dev/null >/dev/null 2>&1 &`);
    await eventually(() => fleet.inDb('ls /tmp/full') === '/tmp/full', 900_000);
    const { host, vm } = await fleet.db();
    const [disk = ''] = fleet.filesOn(host, 'disks');
    const qemu = Number(readFileSync(join(fleet.folder, host, 'vms', vm, 'qemu.pid'), 'utf8'));
    for (const [name, store] of Object.entries({
      'A folder': { url: join(fleet.folder, 'backups') },
      'MinIO, on the same machine': S3,
    })) {
      await fleet.backUpTo(store);
      const [ours, theirs] = [[], []] as [number[], number[]];
      while (ours.length < RUNS) {
        for (const { id } of await fleet.snapshots()) await fleet.ok('-n', 'delete-snapshot', id);
        // qemu-img now and then fails to time its key derivation.
        theirs.push(await eventually(() => seconds(() => bareCopy(fleet.folder, disk))));
        rmSync(join(fleet.folder, 'bare.qcow2'));
        ours.push(await secondsOfTask(fleet));
      }
      // A hundredth of the data, in pieces of 64 KiB that are spread over all of it.
      fleet.inDb(
        `for i in $(seq 0 100 ${DATA_MIB * 16 - 1}); do dd if=/dev/urandom of=${STORE}/data bs=64k count=1 seek=$i conv=notrunc; done 2>/dev/null; sync`,
      );
      const readBefore = figureOf(qemu, 'io', 'read_bytes');
      await secondsOfTask(fleet);
      const read = figureOf(qemu, 'io', 'read_bytes') - readBefore;
      const stored = (await fleet.snapshots()).at(-1)?.stored_bytes ?? NaN;
      const peak = figureOf(fleet.services.get(host)?.child.pid, 'status', 'VmHWM') / 1024;
      rows.push([
        name,
        median(theirs),
        median(ours),
        median(ours) / median(theirs),
        ...[read, stored].map((bytes) => (100 * bytes) / (DATA_MIB * MIB)),
        peak,
      ]);
      for (const { id } of await fleet.snapshots()) await fleet.ok('-n', 'delete-snapshot', id);
    }
  } finally {
    fleet.close();
  }
  table(
    'Snapshots of 2 GiB',
    [
      'Backup store',
      'qemu-img (s)',
      'First snapshot (s)',
      'Ratio',
      'Read after 1% (%)',
      'Stored (%)',
      "Agent's peak (MiB)",
    ],
    rows,
  );
}
