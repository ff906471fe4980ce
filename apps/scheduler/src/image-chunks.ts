import type { Bus } from '@billet/bus';
import { entry, filled, type Query } from '@billet/contracts';
import { blobKey, type EventStore } from '@billet/event-store';
import { BUS, STORE } from '@billet/service';
import { Inject, Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';

/** Hosts that fetch an image at the same time share their reads, unless one gets this far ahead. */
const SHARED_CHUNKS = 64;
const SHARED_MS = 10_000;
/** Few enough that commands and heartbeats never queue far behind chunks on this service's connection. */
const AT_ONCE = 4;
/** A host that is slower than this is not asked again. */
const PEER_MS = 2000;

const base64 = (bytes: Uint8Array): string =>
  Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('base64');

/** Gives hosts the chunks of images: from a host that has the image if there is one, and otherwise from the store. */
@Injectable()
export class ImageChunks {
  /** By image, the hosts that have said that they have it. The one that was asked longest ago comes first. */
  private readonly holders = new Map<string, Set<string>>();
  private readonly turns = pLimit(AT_ONCE);
  private readonly stored = new LRUCache<string, string, { key: string; index: number }>({
    max: SHARED_CHUNKS,
    ttl: SHARED_MS,
    ttlAutopurge: true,
    ignoreFetchAbort: true,
    fetchMethod: async (_, __, { context: { key, index } }) => {
      const chunk = await this.store.getChunk(key, index);
      return chunk ? base64(chunk) : undefined;
    },
  });

  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(STORE) private readonly store: EventStore,
  ) {}

  heldBy(host: string, sha256: string): void {
    entry(this.holders, sha256, () => new Set()).add(host);
  }

  /** The chunk in base64, or null past the image's end. */
  give({ host, hash, index, sparse, fromPeers }: Query<'fetchChunk'>): Promise<string | null> {
    this.holders.get(hash)?.delete(host);
    return this.turns(async () => {
      const context = { key: blobKey('image', hash), index };
      const relayed = fromPeers ? await this.fromPeer(hash, index) : null;
      const data = relayed ?? (await this.stored.fetch(`${hash} ${index}`, { context })) ?? null;
      return data === '' && !sparse ? base64(filled(new Uint8Array())) : data;
    });
  }

  private async fromPeer(sha256: string, index: number): Promise<string | null> {
    const holders = this.holders.get(sha256);
    const [host] = holders ?? [];
    if (!holders || host === undefined) return null;
    holders.delete(host);
    holders.add(host);
    const reply = await this.bus.ask('imageChunk', { host, sha256, index }, PEER_MS).catch(() => null);
    const data = reply?.data ?? null;
    if (data === null) holders.delete(host);
    return data;
  }
}
