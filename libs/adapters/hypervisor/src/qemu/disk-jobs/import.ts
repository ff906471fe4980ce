import { createHash } from 'node:crypto';
import { open, truncate, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type DiskJobOf, type ImportPiece, inspectImage, LIMITS, messageOf, Refused } from '@billet/contracts';
import { type BlockNode, nameOf, qcow2 } from '../disks/disk-store';
import { chunkOfFile } from '../disks/transfer';
import { runLong } from '../host/programs';
import { ClientWait } from './client-wait';
import type { JobContext } from './job-context';
import { copyWhole } from './snapshot-files';

/** Takes a file from the client in chunks, checks it as an image is checked, and copies its contents into a new disk. */
export class Import {
  private readonly path: string;
  private readonly client = new ClientWait<string>();
  /** By index, whether the chunk has come. The others are holes. */
  private readonly received: Uint8Array;
  private receivedBytes = 0;
  private stage: 'claiming' | 'receiving' | 'converting' = 'claiming';

  constructor(
    private readonly context: JobContext,
    private readonly job: DiskJobOf<'import'>,
  ) {
    this.path = join(context.folder, 'import');
    this.received = new Uint8Array(Math.ceil(job.bytes / LIMITS.chunkBytes));
  }

  async run(): Promise<void> {
    const { context, path } = this;
    const { disk, bytes, dataBytes } = this.job;
    // The disk has no claim of its own until it is whole.
    await context.claim(dataBytes, disk.size);
    await writeFile(path, '', { mode: 0o600 });
    await truncate(path, bytes);
    this.stage = 'receiving';
    context.progress('waiting', 0, dataBytes);
    const sha256 = await this.client.until(context.signal);
    this.stage = 'converting';
    context.progress('converting', 0, 0);
    if ((await this.checksum()) !== sha256) throw new Error('what arrived does not match its checksum');
    const source = await this.checked();
    const store = context.storeOf(disk);
    try {
      await copyWhole(source, await store.createDraft(disk.id, disk.size), {
        cwd: context.folder,
        signal: context.signal,
      });
      await store.commitDraft(disk.id);
    } finally {
      await store.discardDraft(disk.id);
    }
  }

  /** Returns false if the host is not ready for it yet. */
  async write(piece: ImportPiece): Promise<boolean> {
    if (this.stage !== 'receiving') return this.stage === 'converting';
    this.client.heard();
    if ('sha256' in piece) this.client.end(piece.sha256);
    else await this.keep(piece.index, Buffer.from(piece.data, 'base64'));
    return true;
  }

  private async keep(index: number, chunk: Buffer): Promise<void> {
    const { bytes, dataBytes } = this.job;
    const offset = index * LIMITS.chunkBytes;
    const added = this.received[index] === 1 ? 0 : chunk.length;
    if (
      offset >= bytes ||
      chunk.length !== Math.min(LIMITS.chunkBytes, bytes - offset) ||
      this.receivedBytes + added > dataBytes
    )
      throw new Refused(`Chunk ${index} does not fit the sizes that the import was begun with.`);
    this.received[index] = 1;
    this.context.progress('sending', (this.receivedBytes += added), dataBytes);
    const file = await open(this.path, 'r+');
    await file.write(chunk, 0, chunk.length, offset).finally(() => file.close());
  }

  private async checksum(): Promise<string> {
    const hash = createHash('sha256');
    for (let index = this.received.indexOf(1); index >= 0; index = this.received.indexOf(1, index + 1)) {
      this.context.signal.throwIfAborted();
      hash.update(`${index}\n`).update(await chunkOfFile(this.path, index));
    }
    return hash.digest('hex');
  }

  /** The CLI has checked the file too, but any NATS client can send one. */
  private async checked(): Promise<BlockNode> {
    const { context, path, job } = this;
    const found = inspectImage(await chunkOfFile(path, 0), job.bytes);
    if (typeof found === 'string') throw new Error(found);
    if (found.virtualSize > job.disk.size)
      throw new Error(`it is a disk of ${found.virtualSize} MiB, not of ${job.disk.size}`);
    if (found.format === 'raw') return { driver: 'raw', file: { driver: 'file', filename: path } };
    // A qcow2 file that was cut short would read as zeros from there on. Leaked clusters are harmless, and are mended.
    await runLong('qemu-img', ['check', '-q', '-r', 'leaks', nameOf(qcow2(path))], {
      cwd: context.folder,
      signal: context.signal,
    }).catch((error: unknown) => {
      context.signal.throwIfAborted();
      throw new Error(
        `it is damaged or cut short: ${messageOf(error)
          .replaceAll(nameOf(qcow2(path)), 'the file')
          .slice(-300)}`,
      );
    });
    return qcow2(path);
  }
}
