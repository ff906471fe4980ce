import { join } from 'node:path';
import type { DiskJobOf, ObservedDiskJob } from '@billet/contracts';
import { abortable } from '../../abortable';
import type { BlockNode } from '../disks/disk-store';
import { storeFile } from './backup-transfers';
import { type JobContext, whileGrowing } from './job-context';
import { createEncrypted, keepPassphrase, writeChanges, writeFull } from './snapshot-files';
import { whileFrozen } from './snapshot-hook';

const FILE = 'snapshot.qcow2';

/**
 * Writes the snapshot's file in scratch space, lets go of the disk, and only then sends the file. So the backup store's
 * speed has no bearing on the guest.
 */
export async function takeSnapshot(
  context: JobContext,
  job: DiskJobOf<'snapshot'>,
  wantedParent?: string,
): Promise<ObservedDiskJob> {
  const { folder, signal, backups } = context;
  const { id, disk, terms } = job;
  const [place, path] = [{ cwd: folder, signal }, join(folder, FILE)];
  // A store that is down fails the job here, before the record of changes has been touched.
  const { passphrase, hasParent } = await abortable(backups('snapshotKey', { job: id }), signal);
  await keepPassphrase(folder, passphrase);

  const moment = await context.reading(disk, async (reader, guest) => {
    const measure = await reader.measure(hasParent ? (wantedParent ?? null) : null);
    const { bytes, parent, dataBytes, oldBlocksMib } = measure;
    await context.claim(dataBytes, oldBlocksMib);
    context.progress('reading', 0, dataBytes);
    await createEncrypted(FILE, bytes, place);
    // A guest that is not healthy cannot be expected to answer, and its data matters all the more.
    const hook = guest?.state.guest === 'up' ? terms.hook : undefined;
    const capture = (): Promise<BlockNode> => reader.capture(id, measure);
    const source = await (guest && hook ? whileFrozen(guest, hook, id, capture) : capture());
    const takenAt = Date.now();
    const writing =
      parent === null
        ? writeFull(source, FILE, place)
        : writeChanges(source, await reader.changes(parent), FILE, parent, place);
    await whileGrowing(context, 'reading', path, dataBytes, writing);
    return { parent, takenAt, size: Math.ceil(bytes / 2 ** 20), flushed: !guest || hook !== undefined };
  });
  return { id, phase: 'stored', file: await storeFile(context, id, path), ...moment };
}
