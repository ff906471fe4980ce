import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { mkdir, open, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { isZeros, LIMITS } from '@billet/contracts';
import { commitFile } from '../../files';

export const draftOf = (path: string): string => `${path}.part`;

export async function sha256OfFile(path: string, signal?: AbortSignal): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(path, { highWaterMark: 2 ** 20 }), hash, { signal });
  return hash.digest('hex');
}

export async function chunkOfFile(path: string, index: number): Promise<Buffer> {
  const file = await open(path, 'r');
  const chunk = Buffer.alloc(LIMITS.chunkBytes);
  const { bytesRead } = await file.read(chunk, 0, chunk.length, index * chunk.length).finally(() => file.close());
  return chunk.subarray(0, bytesRead);
}

export class WrongChecksum extends Error {}

/**
 * Downloads a file in chunks. It gets its name only once it is complete and verified. An interrupted transfer resumes
 * where it stopped.
 */
export async function receiveFile(
  path: string,
  what: string,
  { bytes, sha256 }: { readonly bytes: number; readonly sha256: string },
  chunkAt: (index: number) => Promise<Uint8Array | null>,
): Promise<void> {
  const draft = draftOf(path);
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  const file = await open(draft, 'a', 0o600);
  try {
    let index = Math.floor(Math.min((await file.stat()).size, bytes) / LIMITS.chunkBytes);
    await file.truncate(index * LIMITS.chunkBytes);
    for (; index * LIMITS.chunkBytes < bytes; index++) {
      const chunk = await chunkAt(index);
      if (!chunk) throw new Error(`${what} is incomplete at its source`);
      await (isZeros(chunk) ? file.truncate((index + 1) * LIMITS.chunkBytes) : file.appendFile(chunk));
    }
  } finally {
    await file.close();
  }
  const actual = await sha256OfFile(draft);
  if (actual === sha256) return commitFile(draft, path);
  await rm(draft);
  throw new WrongChecksum(`${what} arrived with checksum ${actual}, and should have ${sha256}`);
}
