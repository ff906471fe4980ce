import { promisify } from 'node:util';
import { deserialize, serialize } from 'node:v8';
import { gunzip, gzip } from 'node:zlib';
import type { Position, StreamModel } from '@billet/contracts';
import { blobKey, getBlob, putBlob } from './blobs';
import { endOf, type ReplayStore } from './event-store';

const sortable = (number: number): string => String(number).padStart(16, '0');

/** The start of the key of every checkpoint of one format. */
export const checkpointsPrefix = (format: string): string => blobKey('snapshot', `${format}/`);

/** The start of the keys that mark deployments as deleted. They are a cache too, and so are in no backup. */
export const DELETED_PREFIX = checkpointsPrefix('deleted-1');

/** The checkpoints of one stream. Earlier ones are kept, so that a look at the past starts from the one before it. */
export class StoredCheckpoints<State extends Position> {
  private readonly prefix: string;

  constructor(
    private readonly store: ReplayStore,
    { name, checkpoints }: Pick<StreamModel<State, never>, 'name' | 'checkpoints'>,
  ) {
    this.prefix = `${checkpointsPrefix(checkpoints)}${name}@`;
  }

  /** The state is serialized before this returns its promise, so the caller may go on changing it. */
  async save(state: State): Promise<void> {
    const key = `${this.prefix}${sortable(state.at)}-${sortable(state.version)}`;
    await putBlob(this.store, key, await promisify(gzip)(serialize(state), { level: 1 }));
  }

  /** The states that hold no event later than `time`, and more than `after` events, newest first. */
  async *until(time: number, after = 0): AsyncIterable<State> {
    const { store, prefix } = this;
    const end = time === Infinity ? endOf(prefix) : prefix + sortable(Math.max(0, Math.floor(time) + 1));
    for (let key = await store.keyBefore(prefix, end); key !== null; key = await store.keyBefore(prefix, key)) {
      if (Number(key.slice(key.lastIndexOf('-') + 1)) <= after) return;
      const state = await this.unpack(await getBlob(store, key));
      if (state) yield state;
    }
  }

  private async unpack(packed: Buffer): Promise<State | null> {
    try {
      return deserialize(await promisify(gunzip)(packed)) as State;
    } catch {
      // The checkpoint is still being written, or a crash left it incomplete, as gzip's checksum shows.
      return null;
    }
  }
}
