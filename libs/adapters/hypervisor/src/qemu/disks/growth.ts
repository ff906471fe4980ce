import type { DiskRequest } from '@billet/contracts';
import type { Guest } from '../guests/guest';
import { qmp } from '../guests/qmp';
import { drivesIn } from '../migration/source-qemu';

/** Grows the persistent disk under its running guest. QEMU is asked for the size first, since it would also shrink one. */
export async function growDisk(guest: Guest, { size }: DiskRequest): Promise<void> {
  const { folder } = guest;
  const bytes = size * 2 ** 20;
  const disk = drivesIn(await qmp(folder, 'query-named-block-nodes')).find(({ drive }) => drive === 'persistent');
  if (disk && disk.bytes < bytes) await qmp(folder, 'block_resize', { 'node-name': disk.drive, size: bytes });
  await guest.note({ diskSize: size });
}
