import { type Body, hollowed, type Query, type Reply } from '@billet/contracts';
import { blobKey, type EventStore } from '@billet/event-store';
import { OnNotice, OnQuery, STORE } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import { FleetOwner } from './fleet-owner';
import { ImageChunks } from './image-chunks';

/** Images live in the store, so they survive a wiped bus and need no shared file system. */
@Controller()
export class ImagesController {
  constructor(
    @Inject(STORE) private readonly store: EventStore,
    @Inject(FleetOwner) private readonly fleet: FleetOwner,
    @Inject(ImageChunks) private readonly chunks: ImageChunks,
  ) {}

  @OnQuery('uploadChunk')
  async upload({ sha256, index, data }: Query<'uploadChunk'>): Promise<Reply<'uploadChunk'>> {
    const verified = await this.fleet.hasImage(sha256);
    if (!verified) await this.store.putChunk(blobKey('image', sha256), index, hollowed(Buffer.from(data, 'base64')));
    return {};
  }

  @OnQuery('fetchChunk')
  async fetch(query: Query<'fetchChunk'>): Promise<Reply<'fetchChunk'>> {
    const { kind, hash, index } = query;
    if (kind === 'image') return { data: await this.chunks.give(query) };
    const chunk = await this.store.getChunk(blobKey(kind, hash), index);
    return { data: chunk && Buffer.from(chunk).toString('base64') };
  }

  @OnNotice('imageHeld')
  async held({ host, sha256 }: Body<'imageHeld'>): Promise<void> {
    if (await this.fleet.hasImage(sha256)) this.chunks.heldBy(host, sha256);
  }
}
