import { statfs } from 'node:fs/promises';
import { qmp, statusIn } from '../guests/qmp';

/*
 * Disks are thin, so a host's file system can fill up while its guests are within their claims. QEMU then pauses a guest
 * at its next write, and repeats that write when it is resumed. So nothing is lost, as long as the VM is left alone.
 */

const MIB = 2 ** 20;
const FULL_UNDER_MIB = 256;
/** More than that, so that a disk near the mark does not change its state with every write. */
const FREE_OVER_MIB = 320;
const RESUME_AGAIN_MS = 5000;

async function freeMibIn(folder: string): Promise<number> {
  const { bavail, bsize } = await statfs(folder);
  return (bavail * bsize) / MIB;
}

export const isDiskFull = async (dataFolder: string, wasFull: boolean): Promise<boolean> =>
  (await freeMibIn(dataFolder)) < (wasFull ? FREE_OVER_MIB : FULL_UNDER_MIB);

/** Throws unless the host can store so much more, and still not count as full. */
export async function requireRoom(dataFolder: string, bytes: number, what: string): Promise<void> {
  const roomMib = Math.max(0, Math.floor(await freeMibIn(dataFolder)) - FREE_OVER_MIB);
  if (roomMib * MIB < bytes)
    throw new Error(`its disk has room for ${roomMib} MiB, and ${what} has ${Math.ceil(bytes / MIB)}`);
}

/** Whether QEMU has paused one guest for a write that it could not store. */
export class WritePause {
  paused = false;
  /** True if QEMU has to be asked. That is also so for a guest that has just been adopted. */
  suspected = true;
  private resumedAt = 0;

  constructor(private readonly folder: string) {}

  /** Asks QEMU if there is a reason to, and resumes the guest if there is room. Returns whether `paused` has changed. */
  async update(diskFull: boolean): Promise<boolean> {
    const was = this.paused;
    if (!diskFull && !was && !this.suspected) return false;
    this.suspected = false;
    this.paused = statusIn(await qmp(this.folder, 'query-status')) === 'io-error';
    if (this.paused && !diskFull && Date.now() > this.resumedAt + RESUME_AGAIN_MS) {
      this.resumedAt = Date.now();
      await qmp(this.folder, 'cont');
    }
    return this.paused !== was;
  }
}
