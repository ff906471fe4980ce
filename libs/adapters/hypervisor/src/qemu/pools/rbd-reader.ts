import { CephTools } from '@billet/ceph';
import { bug } from '@billet/contracts';
import { setTimeout } from 'node:timers/promises';
import { z } from 'zod';
import { DISK_NODE } from '../disks/bitmaps';
import type { BlockNode, DiskReader, Extent, Measure } from '../disks/disk-store';
import { Guest } from '../guests/guest';
import { qmp } from '../guests/qmp';

/** The RBD snapshot that an export reads. Others have the name of the snapshot in the backup store that was made of them. */
const FOR_EXPORT = 'snapshot-for-export';
/** Finding the changes takes a request for each 4 MiB of the image. */
const DIFF_MS = 3_600_000;
/** Ceph forgets a client 30 seconds after it last heard from it. */
const WATCH_MS = 40_000;
/** A snapshot's file holds whole clusters. */
const CLUSTER_BYTES = 65_536;

const diffSchema = z.array(z.object({ offset: z.number(), length: z.number() }));

export interface RbdImage {
  readonly spec: string;
  readonly bytes: number;
  nodeAt(snapshot: string): BlockNode;
}

/** Reads a pooled disk at one of Ceph's own snapshots. The newest is kept, since the next one's changes count from it. */
export class RbdReader implements DiskReader {
  private moment: string | null = null;

  constructor(
    private readonly tools: CephTools,
    private readonly image: RbdImage,
    private readonly guest: Guest | null,
    private readonly signal: AbortSignal,
  ) {}

  async measure(wanted: string | null): Promise<Measure> {
    const { bytes, spec } = this.image;
    await this.outwaitDeadClients();
    const parent = wanted !== null && (await this.snapshots()).includes(wanted) ? wanted : null;
    const data = (await this.diff(spec, parent)).reduce((sum, [, length]) => sum + length + CLUSTER_BYTES, 0);
    return { bytes, parent, dataBytes: Math.min(bytes, data), oldBlocksMib: 0 };
  }

  /** A running guest's own QEMU makes the snapshot, since only that can first finish the writes that are in flight. */
  async capture(snapshot: string | null): Promise<BlockNode> {
    const name = snapshot ?? FOR_EXPORT;
    await this.removeSnapshots((one) => one === FOR_EXPORT);
    this.moment = name;
    if (this.guest) await qmp(this.guest.folder, 'blockdev-snapshot-internal-sync', { device: DISK_NODE, name });
    else
      await this.tools.run('rbd', ['snap', 'create', '--no-progress', `${this.image.spec}@${name}`], {
        signal: this.signal,
      });
    return this.image.nodeAt(name);
  }

  changes(parent: string): Promise<Extent[]> {
    return this.diff(`${this.image.spec}@${this.moment ?? bug('no moment was captured')}`, parent);
  }

  /** Ceph keeps a snapshot whole, whatever the guest does. */
  readonly verify = (): Promise<void> => Promise.resolve();
  readonly fault = (): Promise<null> => Promise.resolve(null);

  async close(): Promise<void> {
    const { moment } = this;
    if (moment !== null) await this.removeSnapshots((one) => (moment === FOR_EXPORT ? one === moment : one !== moment));
  }

  /** Making a snapshot waits for every client of the image, and the guest would stand still for one that was killed. */
  private async outwaitDeadClients(): Promise<void> {
    for (const until = Date.now() + WATCH_MS; Date.now() < until; await setTimeout(1000, null, { signal: this.signal }))
      if ((await this.tools.clientsOf(this.image.spec)).length <= Number(this.guest !== null)) return;
  }

  private async diff(spec: string, since: string | null): Promise<Extent[]> {
    const args = ['diff', ...(since === null ? [] : ['--from-snap', since]), spec];
    const extents = await this.tools.json('rbd', args, diffSchema, { timeoutMs: DIFF_MS, signal: this.signal });
    return extents.map(({ offset, length }) => [offset, length]);
  }

  /** Billet's own, and none that an operator has made. */
  private async snapshots(): Promise<string[]> {
    const all = await this.tools.json('rbd', ['snap', 'ls', this.image.spec], z.array(z.object({ name: z.string() })));
    return all.map(({ name }) => name).filter((name) => /^snapshot-(\w+|for-export)$/.test(name));
  }

  private async removeSnapshots(unwanted: (name: string) => boolean): Promise<void> {
    for (const name of (await this.snapshots()).filter(unwanted))
      await this.tools.run('rbd', ['snap', 'rm', '--no-progress', `${this.image.spec}@${name}`]);
  }
}
