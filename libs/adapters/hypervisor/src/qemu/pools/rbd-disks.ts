import { CephTools, unlessAbsent } from '@billet/ceph';
import { type Inventory, Refused } from '@billet/contracts';
import pLimit from 'p-limit';
import { z } from 'zod';
import type { BlockNode, DiskReader, DiskStore } from '../disks/disk-store';
import type { DiskUsers } from '../disks/persistent-disks';
import { RbdReader } from './rbd-reader';

/** Deleting an image takes a request for each 4 MiB of it. */
const SLOW_MS = 3_600_000;

const infoSchema = z.object({ size: z.number() });

const draftOf = (id: string): string => `${id}.part`;

/**
 * Persistent disks as raw RBD images in one Ceph pool. They have no exclusive lock: it would not stop a second writer, as
 * a bar does, and one that a dead host had left would hold the next VM up.
 */
export class RbdDisks implements DiskStore {
  constructor(
    private readonly tools: CephTools,
    private readonly pool: string,
    private readonly users: Pick<DiskUsers, 'holderOf'>,
  ) {}

  /** librbd keeps no cache, so every write that a guest sees done is in Ceph, and two hosts see the same in a migration. */
  nodeOf(image: string, snapshot?: string): BlockNode {
    const { config: conf, user } = this.tools.settings;
    const file = {
      driver: 'rbd',
      pool: this.pool,
      image,
      snapshot,
      conf,
      user,
      cache: { direct: true },
      discard: 'unmap',
    };
    return { driver: 'raw', file };
  }

  async has(id: string): Promise<boolean> {
    return (await unlessAbsent(this.bytesOf(id))) !== null;
  }

  async list(): Promise<Inventory['disks']> {
    const names = await this.tools.json('rbd', ['ls', this.pool], z.array(z.string()));
    const ids = names.filter((name) => /^disk-[\w-]+$/.test(name));
    return pLimit(4).map(ids, async (id) => ({
      id,
      size: Math.ceil((await this.bytesOf(id).catch(() => 0)) / 2 ** 20),
    }));
  }

  async createDraft(id: string, size: number): Promise<BlockNode> {
    await this.discardDraft(id);
    await this.tools.run('rbd', [
      'create',
      '--image-feature',
      'layering',
      '--size',
      `${size}M`,
      this.specOf(draftOf(id)),
    ]);
    return this.nodeOf(draftOf(id));
  }

  async commitDraft(id: string): Promise<void> {
    await this.tools.run('rbd', ['rename', this.specOf(draftOf(id)), this.specOf(id)]);
  }

  async discardDraft(id: string): Promise<void> {
    await this.removeImage(draftOf(id));
  }

  async fit(id: string, size: number, signal?: AbortSignal): Promise<void> {
    if ((await this.bytesOf(id, signal)) < size * 2 ** 20)
      await this.tools.run('rbd', ['resize', '--no-progress', '--size', `${size}M`, this.specOf(id)], { signal });
  }

  async remove(id: string): Promise<boolean> {
    const holder = await this.users.holderOf(id);
    if (holder) throw new Refused(`disk ${id} is open in a running VM, ${holder.id}`);
    await unlessAbsent(
      this.tools.run('rbd', ['snap', 'purge', '--no-progress', this.specOf(id)], { timeoutMs: SLOW_MS }),
    );
    const removed = await this.removeImage(id);
    await this.discardDraft(id);
    return removed;
  }

  async openReader(id: string, _: string, signal: AbortSignal): Promise<DiskReader> {
    const bytes = await unlessAbsent(this.bytesOf(id, signal));
    if (bytes === null) throw new Error(`${this.specOf(id)} is missing`);
    const image = { spec: this.specOf(id), bytes, nodeAt: (snapshot: string) => this.nodeOf(id, snapshot) };
    return new RbdReader(this.tools, image, await this.users.holderOf(id), signal);
  }

  private specOf(image: string): string {
    return `${this.pool}/${image}`;
  }

  private async bytesOf(id: string, signal?: AbortSignal): Promise<number> {
    return (await this.tools.json('rbd', ['info', this.specOf(id)], infoSchema, { signal })).size;
  }

  /** Ceph refuses to remove an image that any host has open. The quick look first fails soon if Ceph does not answer. */
  private async removeImage(image: string): Promise<boolean> {
    if (!(await this.has(image))) return false;
    await unlessAbsent(this.tools.run('rbd', ['rm', '--no-progress', this.specOf(image)], { timeoutMs: SLOW_MS }));
    return true;
  }
}
