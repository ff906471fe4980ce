import { createHash, randomBytes } from 'node:crypto';
import { readFile, realpath } from 'node:fs/promises';
import { BadInput, messageOf } from '@billet/contracts';
import writeFileAtomic from 'write-file-atomic';

/* The file of the store's keys: one in hexadecimal on each line. The first is the file's own, and the others are retired. */

export interface StoreKey {
  /** It names the key, and tells nothing about it. */
  readonly id: string;
  readonly bytes: Buffer;
}

const keyOf = (bytes: Buffer): StoreKey => ({
  id: createHash('sha256').update('billet store key').update(bytes).digest('hex').slice(0, 16),
  bytes,
});

export const newKey = (): StoreKey => keyOf(randomBytes(32));

/** Empty if there is no such file. */
export async function readKeys(file: string | undefined): Promise<StoreKey[]> {
  if (file === undefined) return [];
  const text = await readFile(file, 'utf8').catch((error: unknown) => {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return null;
    throw new BadInput([{ file, line: null, message: messageOf(error) }]);
  });
  const keys = (text?.split(/\r\n?|\n/) ?? []).flatMap((written, at) => {
    const line = written.replace(/#.*/, '').trim();
    if (/^[\da-f]{64}$/i.test(line)) return keyOf(Buffer.from(line, 'hex'));
    if (line === '') return [];
    throw new BadInput([{ file, line: at + 1, message: 'a key of the store is 64 hexadecimal digits' }]);
  });
  if (text !== null && keys.length === 0) throw new BadInput([{ file, line: null, message: 'it holds no key' }]);
  return keys;
}

export async function writeKeys(file: string, keys: readonly StoreKey[]): Promise<void> {
  const lines = keys.map(({ id, bytes }, at) => `${bytes.toString('hex')} # ${id}${at > 0 ? ', retired' : ''}\n`);
  const text = `# Keys of a Billet store. Without them, neither the store nor its backups can be read.\n${lines.join('')}`;
  await writeFileAtomic(await realpath(file).catch(() => file), text, { mode: 0o600 }).catch((error: unknown) => {
    throw new BadInput([{ file, line: null, message: messageOf(error) }]);
  });
}
