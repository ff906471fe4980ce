import { mkdir, statfs } from 'node:fs/promises';
import { availableParallelism, totalmem } from 'node:os';
import type { Size } from '@billet/contracts';

/** The memory that a QEMU process takes beyond its guest's. Under emulation most of it is translated code. */
export const VM_OVERHEAD_MIB = { kvm: 96, tcg: 320 };

/** The memory that is kept for the host's own kernel and services: 1 GiB or 4%, and at most a quarter. */
const reserveOf = (mib: number): number => Math.ceil(Math.min(mib / 4, Math.max(1024, mib * 0.04)));

/** The cores that this process may use, its memory less a reserve, and the size of the data folder's file system. */
export async function discoverCapacity(dataFolder: string): Promise<Size> {
  await mkdir(dataFolder, { recursive: true, mode: 0o700 });
  const { blocks, bsize } = await statfs(dataFolder);
  const memory = Math.floor(Math.min(totalmem(), process.constrainedMemory() || Infinity) / 2 ** 20);
  return { cpu: availableParallelism(), ram: memory - reserveOf(memory), disk: Math.floor((blocks * bsize) / 2 ** 20) };
}
