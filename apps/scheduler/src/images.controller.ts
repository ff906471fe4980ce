import type { Query, Reply } from '@billet/contracts';
import { blobKey, type EventStore } from '@billet/event-store';
import { OnQuery, STORE } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import { FleetOwner } from './fleet-owner';

/** Images live in the store, so they survive a wiped bus and need no shared file system. */
@Controller()
export class ImagesController {
  constructor(
    @Inject(STORE) private readonly store: EventStore,
    @Inject(FleetOwner) private readonly fleet: FleetOwner,
  ) {}

  @OnQuery('uploadChunk')
  async upload({ sha256, index, data }: Query<'uploadChunk'>): Promise<Reply<'uploadChunk'>> {
    const verified = await this.fleet.hasImage(sha256);
    if (!verified) await this.store.putChunk(blobKey('image', sha256), index, Buffer.from(data, 'base64'));
    return {};
  }

  @OnQuery('fetchChunk')
  async fetch({ kind, hash, index }: Query<'fetchChunk'>): Promise<Reply<'fetchChunk'>> {
    const chunk = await this.store.getChunk(blobKey(kind, hash), index);
    return { data: chunk && Buffer.from(chunk).toString('base64') };
  }
}
