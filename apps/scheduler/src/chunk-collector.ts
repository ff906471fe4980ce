import { KEPT_MS } from '@billet/usage';
import { DEPLOYMENT_STREAMS, messageOf, type StreamName } from '@billet/contracts';
import { blobKey, checkpointsPrefix, DELETED_PREFIX, type EventStore, USAGE_KEYS } from '@billet/event-store';
import { deploymentModel, healthModel } from '@billet/deployment';
import { FLEET_MODEL } from '@billet/fleet';
import { LOG, type Logger, STORE, WorkLoop } from '@billet/service';
import { Workers } from '@billet/workers';
import { Inject, Injectable, type OnModuleDestroy } from '@nestjs/common';
import { FleetOwner } from './fleet-owner';
import type { SchedulerJobs } from './jobs/jobs';

const HOUR_MS = 3_600_000;
/** Far longer than any command takes between storing a chunk and storing the event that names it. */
const IDLE_MS = HOUR_MS;
/** The first round waits until a start is well over. */
const FIRST_MS = 60_000;
const EVERY_MS = 6 * HOUR_MS;

const KEPT_CACHES = [
  DELETED_PREFIX,
  ...[FLEET_MODEL, deploymentModel(''), healthModel('')].map(({ checkpoints }) => checkpointsPrefix(checkpoints)),
];

/**
 * Deletes what no event names: uploads that were never registered, manifests of deploys that were refused, and
 * checkpoints of other formats.
 */
@Injectable()
export class ChunkCollector implements OnModuleDestroy {
  private dueAt = Date.now() + FIRST_MS;
  private readonly loop = new WorkLoop(async () => {
    if (Date.now() < this.dueAt) return this.dueAt;
    // No replica leads while a restore is frozen.
    if (!this.fleet.currentState) return Date.now() + FIRST_MS;
    await this.collect(Date.now() - IDLE_MS).catch((error: unknown) =>
      this.log.warn(`cannot collect unused chunks: ${messageOf(error)}`),
    );
    return (this.dueAt = Date.now() + EVERY_MS);
  });

  constructor(
    @Inject(STORE) private readonly store: EventStore,
    @Inject(LOG) private readonly log: Logger,
    @Inject(FleetOwner) private readonly fleet: FleetOwner,
    @Inject(Workers) private readonly workers: Workers<SchedulerJobs>,
  ) {
    this.loop.nudge();
  }

  onModuleDestroy(): Promise<void> {
    return this.loop.stop();
  }

  /**
   * Collects what was last written before `since`. Whatever is about to name a chunk writes it first, so one that comes into
   * use meanwhile stays.
   */
  async collect(since: number): Promise<string[]> {
    const { store } = this;
    const namesOf = async (kind: 'image' | 'spec'): Promise<string[]> =>
      (await store.keys(blobKey(kind, ''))).map((key) => key.slice(blobKey(kind, '').length));
    const images = await this.fleet.read((fleet) => new Set(fleet.images.map(({ sha256 }) => sha256)));
    const streams = (await store.streams()).filter((one): one is StreamName => one.startsWith(DEPLOYMENT_STREAMS));
    const specs = await this.workers.run('unnamed', { hashes: await namesOf('spec'), streams }, { queue: 'upkeep' });
    const unused = [
      ...(await namesOf('image')).flatMap((sum) => (images.has(sum) ? [] : blobKey('image', sum))),
      ...specs.map((hash) => blobKey('spec', hash)),
      ...(await store.keys(blobKey('snapshot', ''))).filter((key) => !KEPT_CACHES.some((kept) => key.startsWith(kept))),
    ];
    const deleted: string[] = [];
    for (const key of unused) if (await store.deleteIfIdle(key, since)) deleted.push(key);
    for (const key of await store.keys(USAGE_KEYS))
      if (await store.deleteIfIdle(key, since - KEPT_MS)) deleted.push(key);
    if (deleted.length > 0) this.log.info({ keys: deleted.length }, 'deleted chunks that nothing names');
    return deleted;
  }
}
