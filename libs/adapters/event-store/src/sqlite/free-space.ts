import { statfsSync } from 'node:fs';
import { type Finding, thousands } from '@billet/contracts';

const MIB = 2 ** 20;
/** With less than this free, the next large write may fail. */
export const LEAST_ROOM_BYTES = 16 * MIB;
const LOW_ROOM_BYTES = 1024 * MIB;

/** The free bytes of a folder's disk. Root may also use the blocks that the file system keeps back. */
export function roomIn(folder: string): number {
  const { bsize, bfree, bavail } = statfsSync(folder);
  return bsize * (process.getuid?.() === 0 ? bfree : bavail);
}

export function examineRoom(where: string, freeBytes: number): Finding[] {
  if (freeBytes >= LOW_ROOM_BYTES) return [];
  const full = freeBytes < LEAST_ROOM_BYTES;
  const text = `the disk that holds ${where} is ${full ? 'full' : 'filling up'}: ${thousands(Math.floor(freeBytes / MIB))} MiB free`;
  return [{ check: 'store', level: full ? 'fail' : 'warn', text }];
}
