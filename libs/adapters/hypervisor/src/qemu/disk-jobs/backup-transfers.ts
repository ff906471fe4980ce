import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createReadStream, createWriteStream } from 'node:fs';
import { rm, stat } from 'node:fs/promises';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { type Readable, Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setTimeout } from 'node:timers/promises';
import { LIMITS, type Location, messageOf, type SnapshotFile } from '@billet/contracts';
import pLimit from 'p-limit';
import { abortable } from '../../abortable';
import { sync } from '../../files';
import { sha256OfFile } from '../disks/transfer';
import { type JobContext, whileGrowing } from './job-context';

/* Moves a snapshot's file between this host and the backup store, as a stream. A signed URL is in no error. */

const MIB = 2 ** 20;
const PART_BYTES = 64 * MIB;
const PARTS_AT_ONCE = 3;
const STALL_MS = 60_000;
const TRIES = 3;
const IN_LARGE_READS = { highWaterMark: MIB };

async function call(
  url: string,
  signal: AbortSignal | undefined,
  put?: { body: Readable; bytes: number },
): Promise<IncomingMessage> {
  const options = {
    method: put ? 'PUT' : 'GET',
    headers: put && { 'content-length': put.bytes },
    signal,
    timeout: STALL_MS,
  };
  const request = (url.startsWith('https:') ? https : http).request(url, options);
  request.on('error', () => undefined);
  request.on('timeout', () => request.destroy(new Error(`it stood still for ${STALL_MS / 1000} seconds`)));
  if (put) void pipeline(put.body, request).catch(() => undefined);
  else request.end();
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  if (response.statusCode === 200) return response;
  const said = /<Code>(.*?)<\/Code>\s*<Message>(.*?)<\/Message>/s.exec(
    await text(response).finally(() => request.destroy()),
  );
  throw new Error(
    `its server says ${said?.slice(1).join(': ').replace(/\.$/, '') ?? response.statusCode ?? 'nothing'}`,
  );
}

async function withTries<T>(signal: AbortSignal | undefined, attempt: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      if (tries === TRIES) throw error;
      await setTimeout(tries * 1000, null, { signal });
    }
  }
}

/** Reads a stored file through to `sink`, and throws unless it is the one that was expected. */
export async function fetchFile(
  location: Location,
  { id, bytes, sha256 }: SnapshotFile,
  sink: Writable,
  signal: AbortSignal | undefined,
): Promise<void> {
  const hash = createHash('sha256');
  let seen = 0;
  async function* summed(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
    for await (const chunk of chunks) {
      if ((seen += chunk.length) > bytes) return;
      hash.update(chunk);
      yield chunk;
    }
  }
  try {
    const source =
      'path' in location
        ? createReadStream(location.path, IN_LARGE_READS)
        : await withTries(signal, () => call(location.url, signal));
    await pipeline(source, summed, sink, { signal });
  } catch (error) {
    throw new Error(`cannot read the file of ${id} from the backup store: ${messageOf(error)}`, { cause: error });
  }
  if (seen !== bytes || hash.digest('hex') !== sha256)
    throw new Error(`the file of ${id} in the backup store is damaged: its checksum is wrong`);
}

async function putParts(
  context: JobContext,
  job: string,
  upload: string,
  path: string,
  total: number,
): Promise<string[]> {
  const failed = new AbortController();
  const signal = AbortSignal.any([context.signal, failed.signal]);
  const partBytes = Math.max(PART_BYTES, Math.ceil(total / LIMITS.uploadParts));
  const numbers = Array.from({ length: Math.ceil(total / partBytes) }, (_, at) => at + 1);
  let sent = 0;
  const put = async (number: number): Promise<string> => {
    signal.throwIfAborted();
    const start = (number - 1) * partBytes;
    const bytes = Math.min(partBytes, total - start);
    const { url } = await context.backups('uploadPart', { job, upload, number });
    const body = createReadStream(path, { ...IN_LARGE_READS, start, end: start + bytes - 1 });
    const { etag = '' } = (await call(url, signal, { body, bytes })).resume().headers;
    context.progress('sending', (sent += bytes), total);
    return etag;
  };
  context.progress('sending', 0, total);
  return pLimit(PARTS_AT_ONCE)
    .map(numbers, (number) => withTries(signal, () => put(number)))
    .finally(() => failed.abort());
}

async function copyTo(target: string, path: string, signal: AbortSignal): Promise<void> {
  try {
    await pipeline(createReadStream(path, IN_LARGE_READS), createWriteStream(target, { mode: 0o600 }), { signal });
    await sync(target);
  } catch (error) {
    await rm(target, { force: true });
    throw error;
  }
}

/** Puts the job's file into the backup store, and reads it back from there. */
export async function storeFile(context: JobContext, job: string, path: string): Promise<Omit<SnapshotFile, 'id'>> {
  const { backups, signal } = context;
  const { size: bytes } = await stat(path);
  const target = await abortable(backups('beginUpload', { job }), signal);
  const sending =
    'path' in target
      ? whileGrowing(context, 'sending', target.path, bytes, copyTo(target.path, path, signal)).then(() => [])
      : putParts(context, job, target.upload, path, bytes);
  const [etags, sha256] = await Promise.all([
    sending.catch((error: unknown) => {
      throw new Error(`cannot write to the backup store: ${messageOf(error)}`);
    }),
    sha256OfFile(path, signal),
  ]);
  const upload = 'upload' in target ? target.upload : null;
  const location = await abortable(backups('endUpload', { job, upload, etags }), signal);
  let read = 0;
  const counter = new Writable({
    write: (chunk: Buffer, _, done) => {
      context.progress('verifying', (read += chunk.length), bytes);
      done();
    },
  });
  await fetchFile(location, { id: job, bytes, sha256 }, counter, signal);
  return { bytes, sha256 };
}
