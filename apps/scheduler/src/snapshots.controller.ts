import { setTimeout } from 'node:timers/promises';
import type { Bus } from '@billet/bus';
import { NotFound, type Query, Refused, type Reply } from '@billet/contracts';
import { type OpenDiskJob, snapshotViews } from '@billet/fleet';
import { BUS, OnNotice, OnQuery } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import { Backups } from './backups';
import { FleetOwner } from './fleet-owner';
import { StoragePools } from './storage-pools';

/** How long a list waits for a backup store that has just been named to be read. */
const STOCK_MS = 3000;
/** How long to wait for a host: less than the client waits. */
const ANSWER_MS = 20_000;

/** Lists snapshots, and passes the chunks of exports and imports between a client and a host. */
@Controller()
export class SnapshotsController {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(FleetOwner) private readonly fleet: FleetOwner,
    @Inject(Backups) private readonly backups: Backups,
    @Inject(StoragePools) private readonly pools: StoragePools,
  ) {}

  @OnNotice('chores')
  chores(): void {
    this.backups.loop.nudge();
    this.pools.nudge();
  }

  @OnQuery('snapshots')
  async list({ deployment }: Query<'snapshots'>): Promise<Reply<'snapshots'>> {
    await Promise.race([this.backups.loop.runNow(), setTimeout(STOCK_MS, null, { ref: false })]);
    return this.fleet.read((fleet) => snapshotViews(fleet, deployment));
  }

  @OnQuery('exportChunk')
  async exportChunk({ task, index }: Query<'exportChunk'>): Promise<Reply<'exportChunk'>> {
    const { host, job } = await this.jobOf(task);
    return this.bus.ask('exportFromHost', { host, job: job.id, index }, ANSWER_MS);
  }

  @OnQuery('importChunk')
  async importChunk({ task, piece }: Query<'importChunk'>): Promise<Reply<'importChunk'>> {
    const { host, job } = await this.jobOf(task);
    return this.bus.ask('importToHost', { host, job: job.id, piece }, ANSWER_MS);
  }

  private async jobOf(id: string): Promise<OpenDiskJob> {
    const { open, known } = await this.fleet.read(({ diskJobs, tasks }) => ({
      open: [...diskJobs.values()].find(({ task, job }) => task === id && job.kind !== 'snapshot'),
      known: tasks.has(id),
    }));
    if (open) return open;
    throw known
      ? new Refused(`Task ${id} has no export or import under way.`)
      : new NotFound(`There is no task ${id}.`);
  }
}
