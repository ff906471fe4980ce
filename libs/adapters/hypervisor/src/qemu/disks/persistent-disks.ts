import { createReadStream } from 'node:fs';
import { mkdir, rm, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { entry, type Finding, type Inventory, nameSchema, Refused, type Reply } from '@billet/contracts';
import { z } from 'zod';
import { commitFile, namesIn, orIfAbsent, unreadable } from '../../files';
import type { DiskExport } from '../../hypervisor';
import { Guest } from '../guests/guest';
import { run } from '../host/programs';
import { type BlockNode, type DiskReader, type DiskStore, qcow2 } from './disk-store';
import { FileReader } from './file-reader';
import { chunkOfFile, draftOf, sha256OfFile } from './transfer';

const infoSchema = z.object({
  'virtual-size': z.number(),
  'format-specific': z.object({
    data: z.object({ bitmaps: z.array(z.object({ name: z.string(), flags: z.array(z.string()) })).default([]) }),
  }),
});
const infoOf = async (path: string, signal?: AbortSignal): Promise<z.infer<typeof infoSchema>> =>
  infoSchema.parse(
    JSON.parse(
      await run('qemu-img', ['info', '--force-share', '-f', 'qcow2', '--output=json', path], undefined, signal),
    ),
  );

/** What a host's disks need to know of its VMs. */
export interface DiskUsers {
  /** The running VM that has the disk open. */
  holderOf(disk: string): Promise<Guest | null>;
  /** Runs the work once no disk job has the disk open. */
  excluding<T>(disk: string, reason: string, work: () => Promise<T>): Promise<T>;
}

const QCOW2_MAGIC = Buffer.from('QFI\xfb', 'latin1');

/** Checks only the file's first bytes, which is cheap enough to do for every disk whenever `billet doctor` asks. */
async function requireQcow2(path: string): Promise<void> {
  if (!(await stat(path)).isFile()) throw new Error('it is not a file');
  const start = await buffer(createReadStream(path, { end: QCOW2_MAGIC.length - 1 }));
  if (!start.equals(QCOW2_MAGIC)) throw new Error('it is not a qcow2 image');
}

/** A host's own persistent disks, as qcow2 files. They are kept apart from VMs' folders, so that removing a VM cannot touch one. */
export class PersistentDisks implements DiskStore, DiskExport {
  /**
   * Checksums by disk, size and modification time. That of a large disk outlasts a request, so it is kept for the
   * asker's next try.
   */
  private readonly digests = new Map<string, Promise<Reply<'diskDigest'>>>();

  constructor(
    readonly folder: string,
    private readonly users: DiskUsers,
  ) {}

  pathOf(id: string): string {
    return join(this.folder, `${id}.qcow2`);
  }

  nodeOf(id: string): BlockNode {
    return qcow2(this.pathOf(id));
  }

  async has(id: string): Promise<boolean> {
    return (await orIfAbsent(stat(this.pathOf(id)), null)) !== null;
  }

  async list(): Promise<Inventory['disks']> {
    const sizeOf = async (id: string): Promise<number> =>
      Math.ceil(((await infoOf(this.pathOf(id)).catch(() => null))?.['virtual-size'] ?? 0) / 2 ** 20);
    return Promise.all((await this.ids()).map(async (id) => ({ id, size: await sizeOf(id) })));
  }

  async examine(): Promise<Finding[]> {
    const findings: Finding[] = [];
    for (const id of await this.ids()) {
      const path = this.pathOf(id);
      await orIfAbsent(requireQcow2(path), undefined).catch((error: unknown) =>
        findings.push(unreadable(path, error, `No VM can start on disk ${id} until the file is restored.`)),
      );
    }
    return findings;
  }

  async createDraft(id: string, size: number): Promise<BlockNode> {
    const draft = draftOf(this.pathOf(id));
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    await run('qemu-img', ['create', '-q', '-f', 'qcow2', draft, `${size}M`]);
    return qcow2(draft);
  }

  commitDraft(id: string): Promise<void> {
    return commitFile(draftOf(this.pathOf(id)), this.pathOf(id));
  }

  async fit(id: string, size: number, abandon?: AbortSignal): Promise<void> {
    const path = await this.closedPath(id);
    const info = await infoOf(path, abandon);
    // A crash leaves a bitmap in use, and QEMU neither grows nor migrates a disk that has such a one.
    for (const { name, flags } of info['format-specific'].data.bitmaps)
      if (flags.includes('in-use')) await run('qemu-img', ['bitmap', '--remove', '-f', 'qcow2', '--', path, name]);
    if (info['virtual-size'] < size * 2 ** 20) await run('qemu-img', ['resize', '-q', '-f', 'qcow2', path, `${size}M`]);
  }

  async openReader(id: string, folder: string, signal: AbortSignal): Promise<DiskReader> {
    if (!(await this.has(id))) throw new Error(`${this.pathOf(id)} is missing`);
    const guest = await this.users.holderOf(id);
    return guest ? FileReader.through(guest, folder, signal) : FileReader.ofClosed(this.nodeOf(id), folder, signal);
  }

  discardDraft(id: string): Promise<void> {
    return orIfAbsent(rm(draftOf(this.pathOf(id))), undefined);
  }

  async remove(id: string): Promise<boolean> {
    const removed = await orIfAbsent(
      rm(await this.closedPath(id)).then(() => true),
      false,
    );
    await this.discardDraft(id);
    return removed;
  }

  /** Gives the disk another id, if it is there. */
  async rename(id: string, to: string): Promise<void> {
    await orIfAbsent(commitFile(await this.closedPath(id), this.pathOf(to)), undefined);
  }

  async digest(id: string): Promise<Reply<'diskDigest'>> {
    const path = await this.users.excluding(id, 'the disk was being moved', () => this.closedPath(id));
    const { size, mtimeMs } = await stat(path);
    const key = `${id} ${size} ${mtimeMs}`;
    return entry(this.digests, key, () =>
      sha256OfFile(path).then(
        (sha256) => ({ sha256, bytes: size }),
        (error: unknown) => {
          this.digests.delete(key);
          throw error;
        },
      ),
    );
  }

  async chunk(id: string, index: number): Promise<Uint8Array> {
    return chunkOfFile(await this.closedPath(id), index);
  }

  private async ids(): Promise<string[]> {
    return (await namesIn(this.folder))
      .filter((name) => name.endsWith('.qcow2'))
      .map((name) => basename(name, '.qcow2'))
      .filter((id) => nameSchema.safeParse(id).success);
  }

  private async closedPath(id: string): Promise<string> {
    const holder = await this.users.holderOf(id);
    if (holder !== null) throw new Refused(`disk ${id} is open in a running VM, ${holder.id}`);
    return this.pathOf(id);
  }
}
