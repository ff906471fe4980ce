import { rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import {
  type Finding,
  type GuestData,
  guestDataSchema,
  type Image,
  imageName,
  messageOf,
  sha256,
} from '@billet/contracts';
import { abortable } from '../../abortable';
import { namesIn, orIfAbsent, unreadable } from '../../files';
import type { Supplies } from '../../hypervisor';
import { chunkOfFile, receiveFile, sha256OfFile, WrongChecksum } from './transfer';

interface Fetch {
  readonly done: Promise<string>;
  readonly abandon: AbortController;
  waiting: number;
}

/** Base images by checksum. Each is fetched once, however many VMs ask at the same time. */
export class ImageCache {
  private readonly fetching = new Map<string, Fetch>();
  /** By checksum, the file's modification time when it was last found to match. */
  private readonly verified = new Map<string, number>();
  /** By checksum, the files that were found damaged, and have not yet been fetched again. */
  private readonly faults = new Map<string, Finding>();

  constructor(
    private readonly folder: string,
    private readonly supplies: Supplies,
  ) {}

  /**
   * The image's path, once it is cached. A fetch is abandoned when nobody waits for it, so that the next VM does not
   * join a hung one.
   */
  async pathOf(image: Image, abandon?: AbortSignal): Promise<string> {
    const fetch = this.fetchFor(image);
    fetch.waiting++;
    try {
      return await abortable(fetch.done, abandon);
    } finally {
      if (--fetch.waiting === 0) fetch.abandon.abort();
    }
  }

  async chunk(sum: string, index: number): Promise<Uint8Array | null> {
    return this.verified.has(sum) ? orIfAbsent(chunkOfFile(join(this.folder, sum), index), null) : null;
  }

  async evict(needed: (sum: string) => Promise<boolean>): Promise<void> {
    for (const name of await namesIn(this.folder)) {
      const sum = name.slice(0, 64);
      if ((await needed(sum)) || this.fetching.has(sum)) continue;
      // A file that cannot be removed costs only room, and must not keep the others.
      await rm(join(this.folder, name), { force: true }).catch(() => undefined);
      for (const known of [this.verified, this.faults]) known.delete(sum);
    }
  }

  examine(): Finding[] {
    return [...this.faults.values()];
  }

  private fetchFor(image: Image): Fetch {
    const earlier = this.fetching.get(image.sha256);
    if (earlier && !earlier.abandon.signal.aborted) return earlier;
    const abandon = new AbortController();
    // An abandoned fetch may still be writing the draft.
    const done = Promise.allSettled([earlier?.done])
      .then(() => this.fetch(image, abandon.signal))
      .finally(() => {
        if (this.fetching.get(image.sha256) === fetch) this.fetching.delete(image.sha256);
      });
    const fetch: Fetch = { done, abandon, waiting: 0 };
    this.fetching.set(image.sha256, fetch);
    return fetch;
  }

  private async fetch(image: Image, abandon: AbortSignal): Promise<string> {
    const path = join(this.folder, image.sha256);
    try {
      const receive = (fromPeers: boolean): Promise<void> =>
        receiveFile(path, 'it', image, (index) =>
          abortable(this.supplies.chunk('image', image.sha256, index, fromPeers), abandon),
        );
      if (!(await this.isCached(image, path)))
        await receive(true).catch((error: unknown) => {
          // Another host's copy may be damaged, and the store's is not.
          if (error instanceof WrongChecksum) return receive(false);
          throw error;
        });
      this.supplies.offerImage(image.sha256);
      this.verified.set(image.sha256, (await stat(path)).mtimeMs);
      this.faults.delete(image.sha256);
      return path;
    } catch (error) {
      throw new Error(`cannot fetch image ${imageName(image)}: ${messageOf(error)}`, { cause: error });
    }
  }

  /**
   * Whether the cached file is intact. Its checksum is computed when this agent first uses it, and again if it has
   * changed.
   */
  private async isCached(image: Image, path: string): Promise<boolean> {
    try {
      const found = await orIfAbsent(stat(path), null);
      if (!found) return false;
      const known = this.verified.get(image.sha256) === found.mtimeMs;
      if (found.size === image.bytes && (known || (await sha256OfFile(path)) === image.sha256)) return true;
      throw new Error('its contents are damaged');
    } catch (error) {
      const outlook = `No VM of ${imageName(image)} can be created here until it has been fetched again.`;
      this.faults.set(image.sha256, unreadable(path, error, outlook));
      return false;
    }
  }
}

export async function fetchGuestData(supplies: Supplies, hash: string): Promise<GuestData> {
  const chunks: Uint8Array[] = [];
  for (let chunk; (chunk = await supplies.chunk('spec', hash, chunks.length));) chunks.push(chunk);
  const bytes = Buffer.concat(chunks);
  if (sha256(bytes) !== hash) throw new Error(`the user data ${hash} is missing from the store, or damaged`);
  return guestDataSchema.parse(JSON.parse(bytes.toString()));
}
