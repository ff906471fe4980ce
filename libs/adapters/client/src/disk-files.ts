import { spawn } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { type FileHandle, open, rename, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { type Bus, retryUnanswered } from '@billet/bus';
import { BadInput, chunked, type ImportPiece, inspectImage, LIMITS, messageOf, type Reply } from '@billet/contracts';

/* The client's side of `export-disk` and `import-disk`: the file, and its chunks over the bus. */

const { chunkBytes } = LIMITS;
const ZEROS = Buffer.alloc(chunkBytes);
const CHUNKS_AT_ONCE = 4;
const ANSWER_MS = 30_000;
const LOOK_AGAIN_MS = 200;

const badFile = (file: string, error: unknown): BadInput =>
  new BadInput([{ file, line: null, message: messageOf(error) }]);

async function readChunk(file: FileHandle, index: number, into = Buffer.alloc(chunkBytes)): Promise<Buffer> {
  return into.subarray(0, (await file.read(into, 0, chunkBytes, index * chunkBytes)).bytesRead);
}

/** A file that has passed the checks of an image, with the chunks of it that are not all zeros. */
export interface DiskFile {
  readonly path: string;
  readonly sizes: { readonly size: number; readonly bytes: number; readonly dataBytes: number };
  readonly chunks: readonly number[];
  readonly sha256: string;
}

async function examine(path: string, file: FileHandle): Promise<DiskFile> {
  const stats = await file.stat();
  if (!stats.isFile()) throw new Error('it is not a file');
  const { size: bytes } = stats;
  const found = inspectImage(await readChunk(file, 0), bytes);
  if (typeof found === 'string') throw new Error(found.replace('upload that', 'import that'));
  if (Math.max(bytes, found.virtualSize * 2 ** 20) > LIMITS.diskFileBytes)
    throw new Error(`it is over the limit of ${LIMITS.diskFileBytes / 2 ** 40} TiB`);
  if (found.virtualSize === 0) throw new Error('it is a disk with no size');
  const [hash, buffer, chunks] = [createHash('sha256'), Buffer.alloc(chunkBytes), [] as number[]];
  let dataBytes = 0;
  for (let index = 0; index * chunkBytes < bytes; index++) {
    const chunk = await readChunk(file, index, buffer);
    if (chunk.equals(ZEROS.subarray(0, chunk.length))) continue;
    hash.update(`${index}\n`).update(chunk);
    chunks.push(index);
    dataBytes += chunk.length;
  }
  return { path, sizes: { size: found.virtualSize, bytes, dataBytes }, chunks, sha256: hash.digest('hex') };
}

export const readDiskFile = (path: string): Promise<DiskFile> =>
  open(path)
    .then((file) => examine(path, file).finally(() => file.close()))
    .catch((error: unknown) => Promise.reject(badFile(path, error)));

/** Sends the file to the host of an `import-disk` task. It is refused once the task has ended. */
export async function sendDiskFile(bus: Bus, task: string, { path, chunks, sha256 }: DiskFile): Promise<void> {
  const send = async (piece: ImportPiece): Promise<void> => {
    while (!(await retryUnanswered(() => bus.ask('importChunk', { task, piece }, ANSWER_MS))).taken)
      await setTimeout(LOOK_AGAIN_MS);
  };
  const file = await open(path);
  try {
    for (const some of chunked(chunks, CHUNKS_AT_ONCE)) {
      await Promise.all(
        some.map(async (index) => send({ index, data: (await readChunk(file, index)).toString('base64') })),
      );
    }
  } finally {
    await file.close();
  }
  await send({ sha256 });
}

/** The file of an export while it is being written. It gets its name only once it is whole. */
export class ExportFile {
  private constructor(
    private readonly path: string,
    private readonly draft: string,
    private readonly file: FileHandle,
  ) {}

  static async begin(path: string): Promise<ExportFile> {
    const draft = join(dirname(path), `.${basename(path).slice(0, 200)}.${randomBytes(4).toString('hex')}.part`);
    const file = await open(draft, 'wx', 0o600).catch((error: unknown) =>
      Promise.reject(badFile(path, messageOf(error).replace(draft, path))),
    );
    // This process removes the draft when its input ends, which it does however the client ends.
    const sweeper = spawn('sh', ['-c', 'read -r _; rm -f -- "$0"', draft], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    sweeper.on('error', () => undefined).unref();
    return new ExportFile(path, draft, file);
  }

  /** Fetches the file of an `export-disk` task, which then ends. It is refused once the task has failed. */
  async receive(bus: Bus, task: string): Promise<number> {
    const ask = (index: number): Promise<Reply<'exportChunk'>> =>
      retryUnanswered(() => bus.ask('exportChunk', { task, index }, ANSWER_MS));
    const fetch = async (index: number): Promise<NonNullable<Reply<'exportChunk'>>> =>
      (await ask(index)) ?? setTimeout(LOOK_AGAIN_MS).then(() => fetch(index));
    const { bytes, sha256 } = await fetch(0);
    const [hash, count] = [createHash('sha256'), Math.ceil(bytes / chunkBytes)];
    for (let first = 0; first < count; first += CHUNKS_AT_ONCE) {
      const replies = await Promise.all(
        Array.from({ length: Math.min(CHUNKS_AT_ONCE, count - first) }, (_, at) => fetch(first + at)),
      );
      const data = Buffer.concat(replies.map((reply) => Buffer.from(reply.data, 'base64')));
      hash.update(data);
      await this.file.appendFile(data);
    }
    if (hash.digest('hex') !== sha256) throw new Error('What arrived does not match its checksum.');
    await this.file.sync();
    await rename(this.draft, this.path);
    // The file is whole, whatever becomes of this last word to its host.
    await ask(count).catch(() => undefined);
    return bytes;
  }

  async close(): Promise<void> {
    await this.file.close();
    await rm(this.draft, { force: true });
  }
}
