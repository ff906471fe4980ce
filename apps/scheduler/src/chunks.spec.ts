import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Bus } from '@billet/bus';
import { filled, LIMITS, sha256 } from '@billet/contracts';
import { type EventStore, openStore } from '@billet/event-store';
import { createLog } from '@billet/service';
import { manifest } from '@billet/testing/fixtures';
import { World } from '@billet/testing/world';
import { ChunkCollector } from './chunk-collector';
import type { FleetOwner } from './fleet-owner';
import { ImageChunks } from './image-chunks';
import { ImagesController } from './images.controller';
import { schedulerJobs } from './jobs/jobs';

const folder = mkdtempSync(join(tmpdir(), 'billet-chunks-'));
let store: EventStore;
let stores = 0;

beforeEach(async () => (store = await openStore(join(folder, `${++stores}.db`))));
afterEach(() => store.close());
afterAll(() => rmSync(folder, { recursive: true }));

it('collects what nothing names, once it has been idle, and keeps the rest', async () => {
  const world = await World.with();
  await world.deploy(manifest({ instances: 1, user_data: '#!/bin/sh' }));
  const { manifest: hash, spec } = world.state();
  await world.change({ type: 'delete-deployment' });
  await store.append('deployment/shop', 0, world.events());
  const named = [
    `spec/${hash}`,
    `spec/${spec.groups[0]!.launch.guestData}`,
    `image/${world.fleet.images[0]!.sha256}`,
    'snapshot/fleet-2/fleet@1-1',
    'restoring',
  ];
  const unnamed = [`image/${sha256('cut off')}`, `spec/${sha256('refused')}`, 'snapshot/fleet'];
  const before = Date.now() - 1000;
  for (const key of [...named, ...unnamed]) await store.putChunk(key, 0, Buffer.from(key));

  const fleet = { read: async (look) => look(world.fleet) } as FleetOwner;
  const workers = { run: (name, input) => schedulerJobs(store)[name](input) };
  const collector = new ChunkCollector(store, createLog(undefined, 'error'), fleet, workers as never);
  const rounds = [await collector.collect(before), await collector.collect(Date.now() + 1000)];
  await collector.onModuleDestroy();
  expect([rounds, (await store.keys()).sort()]).toEqual([[[], unnamed], named.sort()]);
});

describe('an image', () => {
  const chunks = [randomBytes(LIMITS.chunkBytes), Buffer.alloc(LIMITS.chunkBytes), Buffer.alloc(10)];
  const hash = sha256(Buffer.concat(chunks));
  let images: ImagesController;
  let reads: string[];
  let peerAnswers: boolean;

  const fetch = async (host: string, index: number, more = {}) =>
    Buffer.from((await images.fetch({ host, kind: 'image', hash, index, ...more })).data!, 'base64');

  beforeEach(async () => {
    [reads, peerAnswers] = [[], true];
    const bus = {
      ask: async (_, { host, index }) => (
        reads.push(host),
        { data: peerAnswers ? chunks[index]!.toString('base64') : null }
      ),
    } as Bus;
    const counting = { getChunk: (key, index) => (reads.push('store'), store.getChunk(key, index)) } as EventStore;
    let registered = false;
    images = new ImagesController(store, { hasImage: async () => registered } as never, new ImageChunks(bus, counting));
    for (const [index, chunk] of chunks.entries())
      await images.upload({ sha256: hash, index, data: chunk.toString('base64') });
    registered = true;
  });

  it('is stored without its holes, and an agent that knows of none gets zeros', async () => {
    const stored = await Promise.all(
      chunks.map(async (_, index) => (await store.getChunk(`image/${hash}`, index))!.length),
    );
    expect(stored).toEqual([LIMITS.chunkBytes, 0, 10]);
    expect(await schedulerJobs(store).sumImage(hash)).toMatchObject({ sha256: hash });
    const [whole, sparse] = [await fetch('h1', 1), await fetch('h1', 1, { sparse: true })];
    expect([chunks[1]!.equals(whole), sparse.length, chunks[1]!.equals(filled(sparse))]).toEqual([true, 0, true]);
  });

  it('is read from the store once for hosts that fetch it together', async () => {
    const got = await Promise.all(Array.from({ length: 20 }, (_, n) => fetch(`h${n}`, 0)));
    expect([got.every((one) => one.equals(chunks[0]!)), reads]).toEqual([true, ['store']]);
  });

  it('comes in turn from the hosts that have it, and from the store if they fail or are not trusted', async () => {
    for (const host of ['h1', 'h2']) await images.held({ host, sha256: hash });
    for (const index of [0, 1, 2]) await fetch('h3', index, { fromPeers: true });
    await fetch('h3', 1);
    peerAnswers = false;
    expect((await fetch('h3', 0, { fromPeers: true })).equals(chunks[0]!)).toBe(true);
    expect(reads).toEqual(['h1', 'h2', 'h1', 'store', 'h2', 'store']);
  });
});
