import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import type { StoreKey } from './key-file';

/* An encrypted chunk is a mark, its key's id, a nonce, a tag and the ciphertext, in AES-256-GCM. */

/** No manifest and no user data begins with a zero byte. */
const MARK = Buffer.from('\0billet1');
const [ID_END, NONCE_END, TAG_END] = [MARK.length + 8, MARK.length + 20, MARK.length + 36];

/** Null for a chunk that is not encrypted. */
export const keyIdOf = (chunk: Uint8Array): string | null =>
  MARK.equals(chunk.subarray(0, MARK.length)) ? Buffer.from(chunk.subarray(MARK.length, ID_END)).toString('hex') : null;

/** `place` is the chunk's key and index, so that it cannot be passed off as another. */
export function encryptChunk({ id, bytes }: StoreKey, place: string, clear: Uint8Array): Buffer {
  const nonce = randomBytes(NONCE_END - ID_END);
  const cipher = createCipheriv('aes-256-gcm', bytes, nonce).setAAD(Buffer.from(place));
  const body = Buffer.concat([cipher.update(clear), cipher.final()]);
  return Buffer.concat([MARK, Buffer.from(id, 'hex'), nonce, cipher.getAuthTag(), body]);
}

export function decryptChunk({ bytes }: StoreKey, place: string, chunk: Uint8Array): Buffer {
  try {
    const decipher = createDecipheriv('aes-256-gcm', bytes, chunk.subarray(ID_END, NONCE_END), {
      authTagLength: TAG_END - NONCE_END,
    });
    decipher.setAAD(Buffer.from(place)).setAuthTag(chunk.subarray(NONCE_END, TAG_END));
    return Buffer.concat([decipher.update(chunk.subarray(TAG_END)), decipher.final()]);
  } catch {
    throw new Error(`The encrypted chunk ${place} is damaged. Restore the store from a backup.`);
  }
}
