import { createHash } from 'node:crypto';
import { filled } from '@billet/contracts';
import { blobKey, chunksOf, type ReplayStore } from '@billet/event-store';

export interface SummedImage {
  readonly sha256: string;
  readonly bytes: number;
  /** The first chunk, which has the image's header. */
  readonly head: Uint8Array | undefined;
}

export async function sumImage(store: ReplayStore, name: string): Promise<SummedImage> {
  const hash = createHash('sha256');
  let head: Uint8Array | undefined;
  let bytes = 0;
  for await (const stored of chunksOf(store, blobKey('image', name))) {
    const chunk = filled(stored);
    head ??= chunk;
    hash.update(chunk);
    bytes += chunk.length;
  }
  return { sha256: hash.digest('hex'), bytes, head };
}
