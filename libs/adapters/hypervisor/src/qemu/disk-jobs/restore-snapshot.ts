import { createReadStream, createWriteStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { hasExternalData } from '@billet/contracts';
import { abortable } from '../../abortable';
import type { BackupAccess } from '../../hypervisor';
import type { BlockNode } from '../disks/disk-store';
import { requireRoom } from '../disks/full-disk';
import { fetchFile } from './backup-transfers';
import { applyFile, keepPassphrase } from './snapshot-files';

const FILE = 'layer.qcow2';

/** Writes a snapshot into an empty disk, one file of its chain at a time. Each is checked before QEMU's tools see it. */
export async function restoreSnapshot(
  backups: BackupAccess,
  snapshot: string,
  target: BlockNode,
  folder: string,
  signal?: AbortSignal,
): Promise<void> {
  const path = join(folder, FILE);
  for (let position = 0; ; position++) {
    const layer = await abortable(backups('snapshotFile', { snapshot, position }), signal);
    if (!layer) return;
    const { file, location, passphrase } = layer;
    await requireRoom(folder, 2 * file.bytes, `the file of ${file.id} with the disk that it becomes`);
    await fetchFile(location, file, createWriteStream(path, { mode: 0o600 }), signal);
    // Another host wrote the file, and must not get this one to read any of its own.
    if (hasExternalData(await buffer(createReadStream(path, { end: 511 }))))
      throw new Error(`the file of ${file.id} keeps its contents in another file`);
    await keepPassphrase(folder, passphrase);
    await applyFile(FILE, target, { cwd: folder, signal });
    await rm(path);
  }
}
