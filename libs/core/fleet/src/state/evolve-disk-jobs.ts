import { bug, byName, type EventOf, type Recorded, type Snapshot } from '@billet/contracts';
import { setDisk } from './accounts';
import { type Fleet, hostOf, type OpenDiskJob } from './state';

export type DiskJobEvent = EventOf<
  | 'DiskJobBegan'
  | 'ScratchClaimed'
  | 'DiskJobFailed'
  | 'DiskExported'
  | 'DiskImported'
  | 'SnapshotTaken'
  | 'SnapshotsDeleted'
  | 'SnapshotErased'
  | 'SnapshotsFound'
  | 'SnapshotsMissed'
>;

const IMPORTED = { deployment: 'imported', group: 'imported', instance: 'imported' };

/** The owner of what a failed import may have left on its host, which is deleted like any disk, and never listed. */
export const UNFINISHED = { ...IMPORTED, instance: 'unfinished' };

const jobOf = ({ diskJobs }: Fleet, id: string): OpenDiskJob => diskJobs.get(id) ?? bug(`unknown disk job ${id}`);

function setScratch(fleet: Fleet, open: OpenDiskJob, size: number): void {
  const host = hostOf(fleet, open.host);
  host.used.disk += size - (open.scratch ?? 0);
  open.scratch = size;
  fleet.changedHosts.add(host);
}

function end(fleet: Fleet, id: string, error: string | null): void {
  const open = jobOf(fleet, id);
  const { job, scratch } = open;
  setScratch(fleet, open, 0);
  fleet.diskJobs.delete(id);
  if (job.kind === 'import' && error !== null && scratch !== null)
    setDisk(fleet, job.disk.id, { ...job.disk, ...UNFINISHED, orphanedAt: 0, deleting: true });
  if (job.kind !== 'snapshot') return;
  if (open.askedBy !== null) fleet.lastOutcomes.set(job.disk.id, { id, instance: job.owner.instance, error });
  // A host stores nothing before it has its scratch space.
  if (error !== null && scratch !== null)
    fleet.erasures.set(id, { snapshot: id, disk: job.disk.id, files: [id], task: null });
}

export const byAge = (a: Snapshot, b: Snapshot): number => a.takenAt - b.takenAt || byName(a.id, b.id);

function list(fleet: Fleet, snapshot: Snapshot): void {
  fleet.snapshots.set(snapshot.id, snapshot);
  fleet.snapshotsOfDisk.set(snapshot.disk, [...(fleet.snapshotsOfDisk.get(snapshot.disk) ?? []), snapshot].sort(byAge));
}

function unlist(fleet: Fleet, id: string): Snapshot {
  const snapshot = fleet.snapshots.get(id) ?? bug(`unknown snapshot ${id}`);
  const others = fleet.snapshotsOfDisk.get(snapshot.disk)?.filter((one) => one !== snapshot) ?? [];
  fleet.snapshots.delete(id);
  if (others.length > 0) fleet.snapshotsOfDisk.set(snapshot.disk, others);
  else fleet.snapshotsOfDisk.delete(snapshot.disk);
  return snapshot;
}

export function evolveDiskJobs(fleet: Fleet, event: Recorded<DiskJobEvent>): void {
  switch (event.type) {
    case 'DiskJobBegan': {
      const { job, host, deadline, task, askedBy } = event;
      if (askedBy) fleet.asOf.set(askedBy.deployment, askedBy.asOf);
      fleet.diskJobs.set(job.id, { job, host, deadline, task, askedBy: askedBy?.deployment ?? null, scratch: null });
      break;
    }
    case 'ScratchClaimed':
      setScratch(fleet, jobOf(fleet, event.job), event.size);
      break;
    case 'DiskJobFailed':
      end(fleet, event.job, event.error);
      break;
    case 'DiskExported':
      end(fleet, event.job, null);
      break;
    case 'DiskImported':
      end(fleet, event.job, null);
      setDisk(fleet, event.disk.id, { ...event.disk, ...IMPORTED, orphanedAt: event.at, deleting: false });
      break;
    case 'SnapshotTaken':
      end(fleet, event.snapshot.id, null);
      list(fleet, event.snapshot);
      break;
    case 'SnapshotsDeleted':
      for (const { id, disk, chain } of event.snapshots.map((one) => unlist(fleet, one))) {
        const task = event.why === 'command' ? event.task : null;
        fleet.erasures.set(id, { snapshot: id, disk, files: chain.map((file) => file.id), task });
      }
      break;
    case 'SnapshotErased':
      fleet.erasures.delete(event.snapshot);
      break;
    case 'SnapshotsFound':
      for (const snapshot of event.snapshots) list(fleet, snapshot);
      break;
    case 'SnapshotsMissed':
      for (const id of event.snapshots) unlist(fleet, id);
      break;
  }
}
