import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { type DiskJobOf, LIMITS, type Reply } from '@billet/contracts';
import { qcow2 } from '../disks/disk-store';
import { chunkOfFile, sha256OfFile } from '../disks/transfer';
import { run } from '../host/programs';
import { ClientWait } from './client-wait';
import { type JobContext, whileGrowing } from './job-context';
import { restoreSnapshot } from './restore-snapshot';
import { copyWhole } from './snapshot-files';

const MIB = 2 ** 20;

/** Makes a plain qcow2 file of a disk or a snapshot in scratch space, and gives it to the client in chunks. */
export class Export {
  private readonly path: string;
  private readonly client = new ClientWait<null>();
  /** Null until the file is whole. */
  private file: { bytes: number; sha256: string } | null = null;

  constructor(
    private readonly context: JobContext,
    private readonly job: DiskJobOf<'export-disk' | 'export-snapshot'>,
  ) {
    this.path = join(context.folder, 'export.qcow2');
  }

  async run(): Promise<void> {
    const { context, job, path } = this;
    await (job.kind === 'export-disk' ? this.copyDisk(job) : this.restore(job));
    this.file = { bytes: (await stat(path)).size, sha256: await sha256OfFile(path, context.signal) };
    context.progress('waiting', 0, this.file.bytes);
    await this.client.until(context.signal);
  }

  async read(index: number): Promise<Reply<'exportFromHost'>> {
    const { file } = this;
    if (!file) return null;
    const offset = index * LIMITS.chunkBytes;
    this.client.heard();
    if (offset >= file.bytes) {
      this.client.end(null);
      return { ...file, data: '' };
    }
    this.context.progress('sending', offset, file.bytes);
    return { ...file, data: (await chunkOfFile(this.path, index)).toString('base64') };
  }

  private async create(bytes: number): Promise<void> {
    await run('qemu-img', ['create', '-q', '-f', 'qcow2', this.path, String(bytes)]);
  }

  private copyDisk({ disk }: DiskJobOf<'export-disk'>): Promise<void> {
    const { context, path } = this;
    return context.reading(disk, async (reader) => {
      const measure = await reader.measure(null);
      await context.claim(measure.dataBytes, measure.oldBlocksMib);
      await this.create(measure.bytes);
      const copy = copyWhole(await reader.capture(null, measure), qcow2(path), {
        cwd: context.folder,
        signal: context.signal,
      });
      await whileGrowing(context, 'reading', path, measure.dataBytes, copy);
    });
  }

  private async restore({ snapshot, size, bytes }: DiskJobOf<'export-snapshot'>): Promise<void> {
    const { context, path } = this;
    const dataBytes = Math.min(bytes, size * MIB);
    // One file of the chain is in scratch space beside the disk that it is written into.
    await context.claim(2 * dataBytes);
    await this.create(size * MIB);
    const restoring = restoreSnapshot(context.backups, snapshot, qcow2(path), context.folder, context.signal);
    await whileGrowing(context, 'reading', path, dataBytes, restoring);
  }
}
