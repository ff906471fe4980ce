import type { DiskRequest } from '@billet/contracts';
import { abortable } from '../../abortable';
import type { Supplies } from '../../hypervisor';
import type { PersistentDisks } from './persistent-disks';
import { receiveFile } from './transfer';

/** Makes, copies or grows the disk of a VM that is about to start. Returns whether the disk is new. */
export async function prepareDisk(
  disks: PersistentDisks,
  supplies: Supplies,
  { id, size, fresh, copyOf, snapshot }: DiskRequest,
  abandon?: AbortSignal,
): Promise<boolean> {
  const absent = !(await disks.has(id));
  if (absent && !fresh)
    throw new Error(
      `the persistent disk ${disks.pathOf(id)} is missing, and Billet does not replace it with an empty one`,
    );
  if (absent && copyOf) {
    const source = supplies.disksOf(copyOf.host);
    await receiveFile(
      disks.pathOf(id),
      `the copy of disk ${copyOf.id}`,
      await abortable(source.digest(copyOf.id), abandon),
      (index) => abortable(source.chunk(copyOf.id, index), abandon),
    );
  } else if (absent) {
    // A snapshot was restored into the draft when the VM was created.
    if (snapshot === undefined) await disks.createDraft(id, size);
    await disks.commitDraft(id);
  }
  await disks.fit(id, size, abandon);
  return absent;
}
