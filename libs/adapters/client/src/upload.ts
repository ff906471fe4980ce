import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { mkdtemp, open, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { type Bus, retryUnanswered } from '@billet/bus';
import { BadInput, inspectImage, LIMITS, messageOf } from '@billet/contracts';

export interface Uploaded {
  readonly sha256: string;
  readonly bytes: number;
}

const TOO_LARGE = `it is over the limit of ${LIMITS.imageBytes / 2 ** 30} GiB`;

/** The source as messages show it: a URL loses its password and its signed query. */
const shown = (source: string): string =>
  isUrl(source) ? source.replace(/\/\/[^/]*@/, '//').replace(/\?.*/, '') : source;

const isUrl = (source: string): boolean => /^https?:\/\//i.test(source);

async function* bounded(chunks: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
  let bytes = 0;
  for await (const chunk of chunks) {
    if ((bytes += chunk.length) > LIMITS.imageBytes) throw new Error(TOO_LARGE);
    yield chunk;
  }
}

async function* download(url: string): AsyncIterable<Uint8Array> {
  const response = await fetch(url);
  if (!response.ok || !response.body) throw new Error(`the server answered ${response.status} ${response.statusText}`);
  yield* response.body;
}

async function examine(path: string, expected: string | undefined): Promise<Uploaded> {
  const file = await open(path);
  const [{ size: bytes }, { buffer }] = await Promise.all([file.stat(), file.read()]).finally(() => file.close());
  const found = bytes > LIMITS.imageBytes ? TOO_LARGE : inspectImage(buffer, bytes);
  if (typeof found === 'string') throw new Error(found);
  const hash = createHash('sha256');
  await pipeline(createReadStream(path), hash);
  const sha256 = hash.digest('hex');
  if (expected !== undefined && sha256 !== expected)
    throw new Error(`its checksum is ${sha256}, and should be ${expected}`);
  return { sha256, bytes };
}

/** Checks an image, and puts its bytes in the store. A `register-image` command then gives them a name. */
export const uploadImageBytes = (
  bus: Bus,
  source: string,
  expected?: string,
  onProgress?: (share: number) => void,
): Promise<Uploaded> => upload(bus, source, isUrl(source) ? download(source) : null, expected, onProgress);

export const uploadImageStream = (bus: Bus, bytes: AsyncIterable<Uint8Array>, expected?: string): Promise<Uploaded> =>
  upload(bus, 'the image', bytes, expected);

/**
 * Uploads an image. A stream is first saved to a file, since its checksum has to be known before the first chunk is
 * sent.
 */
async function upload(
  bus: Bus,
  source: string,
  incoming: AsyncIterable<Uint8Array> | null,
  expected?: string,
  onProgress?: (share: number) => void,
): Promise<Uploaded> {
  const folder = incoming && (await mkdtemp(join(tmpdir(), 'billet-image-')));
  const path = folder === null ? source : join(folder, 'image');
  try {
    const image = await (incoming ? pipeline(bounded(incoming), createWriteStream(path)) : Promise.resolve())
      .then(() => examine(path, expected))
      .catch((error: unknown) => {
        const cause = error instanceof TypeError && error.cause !== undefined ? error.cause : error;
        throw new BadInput([
          { file: shown(source), line: null, message: messageOf(cause).replaceAll(source, shown(source)) },
        ]);
      });
    const { sha256, bytes } = image;
    if ((await bus.ask('catalog', {})).images.some((known) => known.sha256 === sha256)) return image;
    let index = 0;
    for await (const chunk of createReadStream(path, { highWaterMark: LIMITS.chunkBytes }) as AsyncIterable<Buffer>) {
      await retryUnanswered(() => bus.ask('uploadChunk', { sha256, index, data: chunk.toString('base64') }));
      index++;
      onProgress?.(Math.min(1, (index * LIMITS.chunkBytes) / bytes));
    }
    return image;
  } finally {
    if (folder !== null) await rm(folder, { recursive: true });
  }
}
