import { type Query, Refused, type Reply, type Snapshot } from '@billet/contracts';
import { type Fleet, parentOf } from '@billet/fleet';
import { OnQuery } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import { Backups } from './backups';
import { FleetOwner } from './fleet-owner';

/** Whether the host has a VM whose disk comes from the snapshot, or is exporting it. */
const isReading = ({ claims, diskJobs }: Fleet, host: string, snapshot: string): boolean =>
  [...diskJobs.values()].some((one) => one.host === host && 'snapshot' in one.job && one.job.snapshot === snapshot) ||
  [...claims.values()].some(({ grant }) => grant.host === host && grant.disk?.snapshot === snapshot);

/** Gives a host leave to write the one file of a snapshot that it takes, or to read those of one that it restores. */
@Controller()
export class BackupAccessController {
  constructor(
    @Inject(FleetOwner) private readonly fleet: FleetOwner,
    @Inject(Backups) private readonly backups: Backups,
  ) {}

  @OnQuery('snapshotKey')
  async key(query: Query<'snapshotKey'>): Promise<Reply<'snapshotKey'>> {
    const { disk, parent } = await this.taking(query);
    return this.backups.using(async (store) => {
      const hasParent = await store.has(disk, parent);
      if (parent && !hasParent) this.backups.doubt();
      return { passphrase: store.passphraseOf(disk), hasParent };
    });
  }

  @OnQuery('beginUpload')
  async begin(query: Query<'beginUpload'>): Promise<Reply<'beginUpload'>> {
    const { disk } = await this.taking(query);
    return this.backups.using((store) => store.beginUpload(disk, query.job));
  }

  @OnQuery('uploadPart')
  async part(query: Query<'uploadPart'>): Promise<Reply<'uploadPart'>> {
    const { disk } = await this.taking(query);
    return { url: await this.backups.using((store) => store.partUrl(disk, query.job, query.upload, query.number)) };
  }

  @OnQuery('endUpload')
  async end(query: Query<'endUpload'>): Promise<Reply<'endUpload'>> {
    const { disk } = await this.taking(query);
    return this.backups.using(async (store) => {
      await store.endUpload(disk, query.job, query.upload, query.etags);
      return store.locate(disk, query.job);
    });
  }

  @OnQuery('snapshotFile')
  async file({ host, snapshot: id, position }: Query<'snapshotFile'>): Promise<Reply<'snapshotFile'>> {
    const snapshot = await this.fleet.read((fleet) => (isReading(fleet, host, id) ? fleet.snapshots.get(id) : null));
    if (snapshot === null) throw new Refused(`${host} has no work that needs ${id}`);
    if (!snapshot) throw new Refused(`${id} has been deleted`);
    const file = snapshot.chain[position];
    if (!file) return null;
    return this.backups.using(async (store) => ({
      file,
      location: await store.locate(snapshot.disk, file.id),
      passphrase: store.passphraseOf(snapshot.disk),
    }));
  }

  private async taking({ host, job }: Query<'snapshotKey'>): Promise<{ disk: string; parent?: Snapshot }> {
    const taking = await this.fleet.read((fleet) => {
      const open = fleet.diskJobs.get(job);
      return (
        open?.host === host && open.job.kind === 'snapshot' && { disk: open.job.disk.id, parent: parentOf(fleet, open) }
      );
    });
    if (!taking) throw new Refused(`${host} is not taking ${job}`);
    return taking;
  }
}
