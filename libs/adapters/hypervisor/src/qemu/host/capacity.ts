import { mkdir, statfs } from 'node:fs/promises';
import { availableParallelism, totalmem } from 'node:os';
import type { Size } from '@billet/contracts';

/** The cores and memory that this process may use, and the size of the file system under the data folder. */
export async function discoverCapacity(dataFolder: string): Promise<Size> {
  await mkdir(dataFolder, { recursive: true, mode: 0o700 });
  const { blocks, bsize } = await statfs(dataFolder);
  const memory = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  return {
    cpu: availableParallelism(),
    ram: Math.floor(memory / 2 ** 20),
    disk: Math.floor((blocks * bsize) / 2 ** 20),
  };
}
