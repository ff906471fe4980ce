import { statfs } from 'node:fs/promises';
import { z } from 'zod';
import { qmp } from '../guests/qmp';

/*
 * Disks are thin, so a host's file system can fill up while its guests are within their claims. QEMU then pauses a guest
 * at its next write, and repeats that write when it is resumed. So nothing is lost, as long as the VM is left alone.
 */

const MIB = 2 ** 20;
const FULL_UNDER_MIB = 256;
/** More than that, so that a disk near the mark does not change its state with every write. */
export const FREE_OVER_MIB = 320;
const RESUME_AGAIN_MS = 5000;

export async function isDiskFull(dataFolder: string, wasFull: boolean): Promise<boolean> {
  const { bavail, bsize } = await statfs(dataFolder);
  return bavail * bsize < (wasFull ? FREE_OVER_MIB : FULL_UNDER_MIB) * MIB;
}

const statusSchema = z.object({ status: z.string() });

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
    this.paused = statusSchema.parse(await qmp(this.folder, 'query-status')).status === 'io-error';
    if (this.paused && !diskFull && Date.now() > this.resumedAt + RESUME_AGAIN_MS) {
      this.resumedAt = Date.now();
      await qmp(this.folder, 'cont');
    }
    return this.paused !== was;
  }
}
