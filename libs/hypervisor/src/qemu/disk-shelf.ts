import { mkdir, open, rm, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { type DiskWish, entry, type Inventory, LIMITS, nameSchema, Refused, type Reply } from '@billet/contracts';
import { z } from 'zod';
import { commitFile, namesIn, orIfAbsent } from '../files';
import type { DiskExport, Supplies } from '../hypervisor';
import { run } from './programs';
import { draftOf, receiveFile, sha256OfFile } from './transfer';

const infoSchema = z.object({ 'virtual-size': z.number() });

const bytesOf = async (path: string): Promise<number> =>
  infoSchema.parse(JSON.parse(await run('qemu-img', ['info', '--force-share', '-f', 'qcow2', '--output=json', path])))[
    'virtual-size'
  ];

/** A host's persistent disks. They are kept apart from VMs' folders, so that removing a VM cannot touch one. */
export class DiskShelf implements DiskExport {
  /** By disk, size and time of change. Summing a large disk outlasts a request, and the asker then asks again. */
  private readonly digests = new Map<string, Promise<Reply<'diskDigest'>>>();

  constructor(
    private readonly folder: string,
    private readonly supplies: Supplies,
    private readonly isOpen: (disk: string) => boolean,
  ) {}

  pathOf(id: string): string {
    return join(this.folder, `${id}.qcow2`);
  }

  async list(): Promise<Inventory['disks']> {
    const ids = (await namesIn(this.folder))
      .filter((name) => name.endsWith('.qcow2'))
      .map((name) => basename(name, '.qcow2'));
    const named = ids.filter((id) => nameSchema.safeParse(id).success);
    return Promise.all(named.map(async (id) => ({ id, size: Math.ceil((await bytesOf(this.pathOf(id))) / 2 ** 20) })));
  }

  /** Makes, copies or grows the disk. Returns whether its file is new. */
  async prepare({ id, size, fresh, copyOf }: DiskWish): Promise<boolean> {
    const path = this.pathOf(id);
    const absent = !(await orIfAbsent(stat(path), null));
    if (absent && !fresh)
      throw new Error(`the persistent disk ${path} is missing, and Billet does not replace it with an empty one`);
    if (absent && copyOf) {
      const source = this.supplies.disksOf(copyOf.host);
      await receiveFile(path, `the copy of disk ${copyOf.id}`, await source.digest(copyOf.id), (index) =>
        source.chunk(copyOf.id, index),
      );
    } else if (absent) {
      await mkdir(this.folder, { recursive: true, mode: 0o700 });
      await run('qemu-img', ['create', '-q', '-f', 'qcow2', draftOf(path), `${size}M`]);
      await commitFile(draftOf(path), path);
    }
    if ((await bytesOf(path)) < size * 2 ** 20)
      await run('qemu-img', ['resize', '-q', '-f', 'qcow2', path, `${size}M`]);
    return absent;
  }

  discardDraft(id: string): Promise<void> {
    return orIfAbsent(rm(draftOf(this.pathOf(id))), undefined);
  }

  async remove(id: string): Promise<void> {
    await orIfAbsent(rm(this.closedPath(id)), undefined);
    await this.discardDraft(id);
  }

  async digest(id: string): Promise<Reply<'diskDigest'>> {
    const path = this.closedPath(id);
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
    const file = await open(this.closedPath(id), 'r');
    const buffer = Buffer.alloc(LIMITS.chunkBytes);
    const { bytesRead } = await file.read(buffer, 0, buffer.length, index * buffer.length).finally(() => file.close());
    return buffer.subarray(0, bytesRead);
  }

  private closedPath(id: string): string {
    if (this.isOpen(id)) throw new Refused(`disk ${id} is open in a running VM`);
    return this.pathOf(id);
  }
}
