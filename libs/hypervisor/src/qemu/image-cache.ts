import { rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { entry, type GuestData, guestDataSchema, type Image, imageName, messageOf, sha256 } from '@billet/contracts';
import { namesIn, orIfAbsent } from '../files';
import type { Supplies } from '../hypervisor';
import { receiveFile } from './transfer';

/** Base images by checksum. Each is fetched once, however many VMs ask at the same time. */
export class ImageCache {
  private readonly fetching = new Map<string, Promise<string>>();

  constructor(
    private readonly folder: string,
    private readonly supplies: Supplies,
  ) {}

  pathOf(image: Image): Promise<string> {
    return entry(this.fetching, image.sha256, () =>
      this.fetch(image).finally(() => this.fetching.delete(image.sha256)),
    );
  }

  async evict(needed: (sum: string) => Promise<boolean>): Promise<void> {
    for (const name of await namesIn(this.folder)) {
      const sum = name.slice(0, 64);
      if (!(await needed(sum)) && !this.fetching.has(sum)) await rm(join(this.folder, name), { force: true });
    }
  }

  private async fetch(image: Image): Promise<string> {
    const path = join(this.folder, image.sha256);
    try {
      if ((await orIfAbsent(stat(path), null))?.size !== image.bytes) {
        await receiveFile(path, 'it', image, (index) => this.supplies.chunk('image', image.sha256, index));
      }
      return path;
    } catch (error) {
      throw new Error(`cannot fetch image ${imageName(image)}: ${messageOf(error)}`, { cause: error });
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
