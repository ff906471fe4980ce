import { setImmediate } from 'node:timers/promises';
import { LIMITS } from '@billet/contracts';
import type { ReplayStore } from './event-store';

export const blobKey = (kind: 'image' | 'spec' | 'snapshot', name: string): string => `${kind}/${name}`;

/** The start of the keys under which services keep what they sign proofs with. Those are in no backup. */
export const PROOF_KEYS = 'proof-key/';

/** The start of the keys of groups' summaries of use. */
export const USAGE_KEYS = 'usage/';

export async function putBlob(store: ReplayStore, key: string, bytes: Uint8Array): Promise<void> {
  for (let index = 0; index * LIMITS.chunkBytes < bytes.length; index++) {
    await store.putChunk(key, index, bytes.subarray(index * LIMITS.chunkBytes, (index + 1) * LIMITS.chunkBytes));
  }
}

export async function* chunksOf(store: ReplayStore, key: string): AsyncIterable<Uint8Array> {
  for (let index = 0; ; index++) {
    const chunk = await store.getChunk(key, index);
    if (!chunk) return;
    yield chunk;
    // SQLite's driver is synchronous, so without this a large image would hold the thread until its end.
    await setImmediate();
  }
}

/** The chunks under a key, joined. Empty if there are none. */
export async function getBlob(store: ReplayStore, key: string): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of chunksOf(store, key)) chunks.push(chunk);
  return Buffer.concat(chunks);
}
