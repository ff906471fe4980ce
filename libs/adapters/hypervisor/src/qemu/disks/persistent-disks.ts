import { createReadStream } from 'node:fs';
import { mkdir, open, rm, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import {
  type DiskRequest,
  entry,
  type Finding,
  type Inventory,
  LIMITS,
  nameSchema,
  Refused,
  type Reply,
} from '@billet/contracts';
import { z } from 'zod';
import { abortable } from '../../abortable';
import { commitFile, namesIn, orIfAbsent, unreadable } from '../../files';
import type { DiskExport, Supplies } from '../../hypervisor';
import { run } from '../host/programs';
import { draftOf, receiveFile, sha256OfFile } from './transfer';

const infoSchema = z.object({ 'virtual-size': z.number() });

const bytesOf = async (path: string, signal?: AbortSignal): Promise<number> =>
  infoSchema.parse(
    JSON.parse(
      await run('qemu-img', ['info', '--force-share', '-f', 'qcow2', '--output=json', path], undefined, signal),
    ),
  )['virtual-size'];

const QCOW2_MAGIC = Buffer.from('QFI\xfb', 'latin1');

/** Checks only the file's first bytes, which is cheap enough to do for every disk whenever `billet doctor` asks. */
async function requireQcow2(path: string): Promise<void> {
  if (!(await stat(path)).isFile()) throw new Error('it is not a file');
  const start = await buffer(createReadStream(path, { end: QCOW2_MAGIC.length - 1 }));
  if (!start.equals(QCOW2_MAGIC)) throw new Error('it is not a qcow2 image');
}

/** A host's persistent disks. They are kept apart from VMs' folders, so that removing a VM cannot touch one. */
export class PersistentDisks implements DiskExport {
  /**
   * Checksums by disk, size and modification time. That of a large disk outlasts a request, so it is kept for the
   * asker's next try.
   */
  private readonly digests = new Map<string, Promise<Reply<'diskDigest'>>>();

  constructor(
    readonly folder: string,
    private readonly supplies: Supplies,
    /** Finds the running VM that has a disk open. */
    private readonly holderOf: (disk: string) => Promise<string | null>,
  ) {}

  pathOf(id: string): string {
    return join(this.folder, `${id}.qcow2`);
  }

  /** A disk that cannot be read is still listed, with a size of 0, so that nobody takes it for gone. */
  async list(): Promise<Inventory['disks']> {
    const sizeOf = async (id: string): Promise<number> =>
      Math.ceil((await bytesOf(this.pathOf(id)).catch(() => 0)) / 2 ** 20);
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

  /** Makes, copies or grows the disk. Returns whether its file is new. */
  async prepare({ id, size, fresh, copyOf }: DiskRequest, abandon?: AbortSignal): Promise<boolean> {
    const path = await this.closedPath(id);
    const absent = !(await orIfAbsent(stat(path), null));
    if (absent && !fresh)
      throw new Error(`the persistent disk ${path} is missing, and Billet does not replace it with an empty one`);
    if (absent && copyOf) {
      const source = this.supplies.disksOf(copyOf.host);
      await receiveFile(
        path,
        `the copy of disk ${copyOf.id}`,
        await abortable(source.digest(copyOf.id), abandon),
        (index) => abortable(source.chunk(copyOf.id, index), abandon),
      );
    } else if (absent) {
      await mkdir(this.folder, { recursive: true, mode: 0o700 });
      await run('qemu-img', ['create', '-q', '-f', 'qcow2', draftOf(path), `${size}M`]);
      await commitFile(draftOf(path), path);
    }
    if ((await bytesOf(path, abandon)) < size * 2 ** 20)
      await run('qemu-img', ['resize', '-q', '-f', 'qcow2', path, `${size}M`]);
    return absent;
  }

  discardDraft(id: string): Promise<void> {
    return orIfAbsent(rm(draftOf(this.pathOf(id))), undefined);
  }

  /** Deletes the disk. Returns whether it was there. */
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
    const path = await this.closedPath(id);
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
    const file = await open(await this.closedPath(id), 'r');
    const chunk = Buffer.alloc(LIMITS.chunkBytes);
    const { bytesRead } = await file.read(chunk, 0, chunk.length, index * chunk.length).finally(() => file.close());
    return chunk.subarray(0, bytesRead);
  }

  private async ids(): Promise<string[]> {
    return (await namesIn(this.folder))
      .filter((name) => name.endsWith('.qcow2'))
      .map((name) => basename(name, '.qcow2'))
      .filter((id) => nameSchema.safeParse(id).success);
  }

  private async closedPath(id: string): Promise<string> {
    const holder = await this.holderOf(id);
    if (holder !== null) throw new Refused(`disk ${id} is open in a running VM, ${holder}`);
    return this.pathOf(id);
  }
}
