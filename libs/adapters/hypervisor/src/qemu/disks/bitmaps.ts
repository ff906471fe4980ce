import { z } from 'zod';
import { qmp } from '../guests/qmp';

/* QEMU records which blocks a guest writes in a dirty bitmap, which it keeps in the qcow2 file. Each has a snapshot's name. */

export const DISK_NODE = 'persistent';

const bitmapSchema = z.object({
  name: z.string().optional(),
  count: z.number(),
  recording: z.boolean(),
  inconsistent: z.boolean().default(false),
});
const nodeSchema = z.object({
  'node-name': z.string(),
  image: z.object({ 'virtual-size': z.number(), 'actual-size': z.number().default(0) }),
  'dirty-bitmaps': z.array(bitmapSchema).default([]),
});

export interface OpenDisk {
  readonly bytes: number;
  readonly allocated: number;
  readonly bitmaps: readonly z.infer<typeof bitmapSchema>[];
}

/** The persistent disk that the QEMU of this folder has open. */
export async function openDiskIn(folder: string): Promise<OpenDisk> {
  const nodes = z.array(nodeSchema).parse(await qmp(folder, 'query-named-block-nodes', { flat: true }));
  const node = nodes.find((one) => one['node-name'] === DISK_NODE);
  if (!node) throw new Error('QEMU does not have the disk open');
  const bitmaps = node['dirty-bitmaps'].filter(({ name }) => name?.startsWith('snapshot-'));
  return { bytes: node.image['virtual-size'], allocated: node.image['actual-size'], bitmaps };
}

export async function removeBitmaps(
  folder: string,
  unwanted: (bitmap: OpenDisk['bitmaps'][number]) => boolean,
): Promise<void> {
  for (const { name } of (await openDiskIn(folder)).bitmaps.filter(unwanted))
    await qmp(folder, 'block-dirty-bitmap-remove', { node: DISK_NODE, name });
}
