import { LIMITS } from './limits';

/* A whole chunk that has only zeros is stored and sent as an empty one, so that a sparse image takes its real size. */

export const isZeros = (chunk: Uint8Array): boolean =>
  chunk.length === LIMITS.chunkBytes && Buffer.alloc(LIMITS.chunkBytes).equals(chunk);
export const hollowed = (chunk: Uint8Array): Uint8Array => (isZeros(chunk) ? new Uint8Array() : chunk);
export const filled = (chunk: Uint8Array): Uint8Array =>
  chunk.length === 0 ? new Uint8Array(LIMITS.chunkBytes) : chunk;
