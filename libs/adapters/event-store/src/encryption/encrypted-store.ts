import { type Finding, NEVER_RESTORED, Refused } from '@billet/contracts';
import { batched } from '../batcher';
import { blobKey, chunksOf } from '../blobs';
import type { EventStore } from '../event-store';
import { recordRestoreEvent, restoreStateOf, restoreStream } from '../restore-state';
import { readKeys, type StoreKey } from './key-file';
import { decryptChunk, encryptChunk, keyIdOf } from './sealing';

/** The chunks that hold manifests and user data. */
export const SECRET_PREFIX = blobKey('spec', '');

export const missingKey = (what: string, id: string, file: string | undefined): Refused =>
  new Refused(
    `${what} is encrypted under key ${id}, and ${file === undefined ? 'no key file was given' : `${file} is missing, or does not have that key`}.`,
  );

/** The keys of a file, which is read again whenever one is lacking. So a new key needs no restart. */
class KeyRing {
  private readonly keys = new Map<string, StoreKey>();

  constructor(readonly file: string | undefined) {}

  get isEmpty(): boolean {
    return this.keys.size === 0;
  }

  /** The ids that are in the file now. */
  async reload(): Promise<string[]> {
    const keys = await readKeys(this.file);
    for (const key of keys) this.keys.set(key.id, key);
    return keys.map(({ id }) => id);
  }

  async get(id: string): Promise<StoreKey> {
    if (!this.keys.has(id)) await this.reload();
    const key = this.keys.get(id);
    if (!key) throw missingKey('The store', id, this.file);
    return key;
  }
}

/** The store as services use it: it encrypts and decrypts manifests and user data, once `encryptStore` has turned that on. It throws if the store's key is lacking. */
export async function withEncryption(store: EventStore, keyFile: string | undefined): Promise<EventStore> {
  const ring = new KeyRing(keyFile);
  const state = NEVER_RESTORED();
  const currentKey = batched(async (askers: null[]) => {
    await restoreStream(store).catchUp(state);
    return askers.map(() => state.key);
  });
  const overrides: Pick<EventStore, 'putChunk' | 'getChunk' | 'examine' | 'heldKeys'> = {
    async putChunk(key, index, bytes) {
      if (!key.startsWith(SECRET_PREFIX)) return store.putChunk(key, index, bytes);
      // The key may change during the write, but only to one that this side has said that it holds.
      for (
        let id = await currentKey(null), used: string | null | undefined;
        id !== used;
        id = ring.isEmpty ? id : await currentKey(null)
      ) {
        await store.putChunk(
          key,
          index,
          id === null ? bytes : encryptChunk(await ring.get(id), `${key} ${index}`, bytes),
        );
        used = id;
      }
    },
    async getChunk(key, index) {
      const chunk = await store.getChunk(key, index);
      const id = chunk && key.startsWith(SECRET_PREFIX) ? keyIdOf(chunk) : null;
      return chunk && id !== null ? decryptChunk(await ring.get(id), `${key} ${index}`, chunk) : chunk;
    },
    async examine() {
      const [findings, id] = await Promise.all([store.examine(), currentKey(null)]);
      if (id === null) return findings;
      const isKept = (await ring.reload().catch(() => [''])).includes(id);
      const text = isKept
        ? `manifests and user data are encrypted under key ${id}`
        : `${keyFile ?? ''} lacks key ${id}, without which this service cannot start again`;
      return [...findings, { check: 'store', level: isKept ? 'ok' : 'warn', text } satisfies Finding];
    },
    heldKeys: () => ring.reload().catch(() => []),
  };
  const id = await currentKey(null);
  if (id !== null) await ring.get(id);
  // The store's own methods keep the store as their `this`.
  return new Proxy(store, {
    get(target, name): unknown {
      const value: unknown = Reflect.get(Object.hasOwn(overrides, name) ? overrides : target, name);
      return typeof value === 'function' ? value.bind(target) : value;
    },
  });
}

export interface Encryption {
  /** How many manifests and pieces of user data were in the clear, and how many under another key. */
  readonly encrypted: number;
  readonly rotated: number;
  /** False if the store may still hold copies of what they were. */
  readonly scrubbed: boolean;
}

/** Makes the file's first key the store's, and encrypts everything under it. It is safe to repeat. */
export async function encryptStore(store: EventStore, keyFile: string, id: string, actor: string): Promise<Encryption> {
  const state = await restoreStateOf(store);
  if (state.key !== id) await recordRestoreEvent(store, state, { type: 'StoreEncrypted', key: id }, actor);
  const encrypting = await withEncryption(store, keyFile);
  const [encrypted, rotated] = [new Set<string>(), new Set<string>()];
  for (const key of await store.keys(SECRET_PREFIX)) {
    let index = 0;
    for await (const chunk of chunksOf(store, key)) {
      const under = keyIdOf(chunk);
      const clear = under === id ? null : await encrypting.getChunk(key, index);
      if (clear) await encrypting.putChunk(key, index, clear);
      if (clear) (under === null ? encrypted : rotated).add(key);
      index++;
    }
  }
  return { encrypted: encrypted.size, rotated: rotated.size, scrubbed: await store.scrub() };
}
