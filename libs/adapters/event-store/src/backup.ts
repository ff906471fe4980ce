import { randomUUID } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { pipeline as pipe } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip, createGzip } from 'node:zlib';
import {
  BadInput,
  countSchema,
  messageOf,
  readerFor,
  readRestoreEvent,
  Refused,
  RESTORE_STREAM,
} from '@billet/contracts';
import { z } from 'zod';
import { blobKey, chunksOf, getBlob, PROOF_KEYS } from './blobs';
import { SECRET_PREFIX } from './encryption/encrypted-store';
import { keyIdOf } from './encryption/sealing';
import { restoreStateOf, recordRestoreEvent } from './restore-state';
import { type EventStore, VersionConflict } from './event-store';

/* A backup is gzipped JSON lines: a head, the commits, and the chunks. It is the same for every kind of store. */

/** Format 2 may have empty chunks, which stand for zeros. */
const FORMAT = 2;

const headSchema = z.object({
  billet_backup: z.int(),
  id: z.string(),
  at: countSchema,
  heads: z.array(z.tuple([z.string(), countSchema])),
});
const lineSchema = z.union([
  z.object({ stream: z.string(), version: countSchema, events: z.array(z.looseObject({})).min(1) }),
  z.object({ key: z.string(), index: countSchema, data: z.string() }),
]);
type Head = z.infer<typeof headSchema>;

export interface BackupSummary {
  readonly at: number;
  readonly streams: number;
  readonly events: number;
  /** The ids of the keys that the backup needs. */
  readonly keys: string[];
  /** Whether it has manifests or user data that are not encrypted. */
  readonly clear: boolean;
}

/** Finds which keys a backup needs, from the lines that go into it or come out of it. */
class KeysNeeded {
  private current: string | null = null;
  private readonly ofChunks = new Set<string | null>();

  takeEvents(stream: string, events: readonly unknown[]): void {
    for (const event of stream === RESTORE_STREAM ? events.map(readRestoreEvent) : [])
      if (event.type === 'StoreEncrypted') this.current = event.key;
  }

  takeChunk(key: string, bytes: () => Uint8Array): void {
    if (key.startsWith(SECRET_PREFIX)) this.ofChunks.add(keyIdOf(bytes()));
  }

  get summary(): Pick<BackupSummary, 'keys' | 'clear'> {
    return {
      keys: [...new Set([this.current, ...this.ofChunks])].filter((id) => id !== null),
      clear: this.ofChunks.has(null),
    };
  }
}

const summaryOf = ({ at, heads }: Head, needed: KeysNeeded): BackupSummary => ({
  ...needed.summary,
  at,
  streams: heads.length,
  events: heads.reduce((sum, [, last]) => sum + last, 0),
});

/** A chunk that exists from a restore's first write to its last, and holds the backup's id. */
const UNFINISHED = 'restoring';

export async function requireWhole(store: EventStore): Promise<void> {
  if (await store.getChunk(UNFINISHED, 0))
    throw new Refused('A restore into this store was cut off. Run "billet restore" again, with the same backup.');
}

async function* linesOf(store: EventStore, head: Head, needed: KeysNeeded): AsyncIterable<string> {
  const line = (value: object): string => `${JSON.stringify(value)}\n`;
  yield line(head);
  for (const [stream, last] of head.heads) {
    for await (const { version, events } of store.read(stream, 0)) {
      if (version > last) break;
      needed.takeEvents(stream, events);
      yield line({ stream, version, events });
    }
  }
  // A chunk is stored before the event that names it, so listing them now misses none.
  for (const key of (await store.keys()).filter(
    (one) => !one.startsWith(blobKey('snapshot', '')) && !one.startsWith(PROOF_KEYS),
  )) {
    let index = 0;
    for await (const bytes of chunksOf(store, key)) {
      needed.takeChunk(key, () => bytes);
      yield line({ key, index: index++, data: Buffer.from(bytes).toString('base64') });
    }
  }
}

/**
 * Backs up every stream as of one moment, while the services go on writing. The file appears only once it is complete.
 */
export async function writeBackup(store: EventStore, file: string): Promise<BackupSummary> {
  await requireWhole(store);
  const head = { billet_backup: FORMAT, id: randomUUID(), at: Date.now(), heads: [...(await store.heads(true))] };
  if (head.heads.length === 0) throw new Refused('The store is empty, so there is nothing to back up.');
  const needed = new KeysNeeded();
  const draft = `${file}.${head.id}.part`;
  try {
    const output = createWriteStream(draft, { flags: 'wx', mode: 0o600, flush: true });
    await pipeline(linesOf(store, head, needed), createGzip({ level: 1 }), output);
    await rename(draft, file);
  } finally {
    await rm(draft, { force: true });
  }
  return summaryOf(head, needed);
}

async function* contentsOf(file: string): AsyncIterable<string> {
  const input = pipe(createReadStream(file), createGunzip(), () => undefined);
  yield* createInterface({ input });
}

/** Reads the whole backup as this version would read a store, and writes nothing. */
async function verify(file: string, needed: KeysNeeded): Promise<Head> {
  let head: Head | undefined;
  let line = 0;
  const reached = new Map<string, number>();
  try {
    for await (const text of contentsOf(file)) {
      line++;
      if (!head) {
        head = headSchema.parse(JSON.parse(text));
        if (head.billet_backup > FORMAT) throw new Error('it was made by a newer Billet. Upgrade this one');
        continue;
      }
      const one = lineSchema.parse(JSON.parse(text));
      if ('key' in one) {
        needed.takeChunk(one.key, () => Buffer.from(one.data, 'base64'));
        continue;
      }
      if (one.version !== (reached.get(one.stream) ?? 0) + 1) throw new Error(`${one.stream} has a gap`);
      one.events.forEach(readerFor(one.stream));
      needed.takeEvents(one.stream, one.events);
      reached.set(one.stream, one.version + one.events.length - 1);
    }
    if (head?.heads.every(([stream, last]) => reached.get(stream) === last)) return head;
    throw new Error('it ends too soon');
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    const unreadable = code.startsWith('Z_') || error instanceof SyntaxError || error instanceof z.ZodError;
    const message = unreadable ? 'it is damaged, or is not a backup of Billet' : messageOf(error);
    throw new BadInput([{ file, line: line || null, message: code === 'ENOENT' ? 'there is no such file' : message }]);
  }
}

export interface Backup extends BackupSummary {
  /** Restores into an empty store, which is then frozen, in a new epoch. Returns the epoch. */
  restoreInto(store: EventStore, actor: string): Promise<number>;
}

export async function openBackup(file: string): Promise<Backup> {
  const needed = new KeysNeeded();
  const head = await verify(file, needed);
  const restoreInto = async (store: EventStore, actor: string): Promise<number> => {
    const resumed = (await getBlob(store, UNFINISHED)).toString() === head.id;
    if (!resumed && (await store.streams()).length > 0)
      throw new Refused('That store already holds a cluster. A restore needs an empty one.');
    await store.putChunk(UNFINISHED, 0, Buffer.from(head.id));
    for await (const text of contentsOf(file)) {
      const one = lineSchema.safeParse(JSON.parse(text)).data;
      if (!one) continue;
      if ('key' in one) await store.putChunk(one.key, one.index, Buffer.from(one.data, 'base64'));
      else
        await store.append(one.stream, one.version - 1, one.events).catch((error: unknown) => {
          if (!(resumed && error instanceof VersionConflict)) throw error;
        });
    }
    const restoreState = await restoreStateOf(store);
    // The epoch comes from the clock, since hosts may have seen an epoch that is newer than this backup.
    const epoch = Math.max(restoreState.epoch + 1, Date.now());
    await recordRestoreEvent(store, restoreState, { type: 'BackupRestored', epoch, backupAt: head.at }, actor);
    await store.deleteChunks(UNFINISHED);
    return epoch;
  };
  return { ...summaryOf(head, needed), restoreInto };
}
