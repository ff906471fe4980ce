import {
  counted,
  type DiskJobView,
  type EventOf,
  firstFew,
  isoTime,
  type Recorded,
  type ScheduleView,
  thousands,
} from '@billet/contracts';
import ms from 'ms';

/* The words for snapshots, exports and imports. */

export const mebibytes = (bytes: number): string => `${thousands(Math.ceil(bytes / 2 ** 20))} MiB`;

export const describeAge = (takenAt: number, now: number): string =>
  `${ms(Math.max(1000, now - takenAt), { long: true })} old`;

export const describeDiskJob = ({ step, done_bytes: done, total_bytes: total }: DiskJobView): string =>
  total > 0 ? `${step}: ${mebibytes(Math.min(done, total))} of ${mebibytes(total)}` : step;

export const describeFailingSchedule = (one: ScheduleView): string =>
  `The scheduled snapshot of ${one.deployment}/${one.instance} has failed ${counted(one.failures, 'time')} in a row: ${one.error ?? ''}. ${one.last_taken_at === null ? 'None has been taken yet' : `The last was taken at ${one.last_taken_at}`}.`;

export const describeKeptDisk = (instance: string, snapshot: string): string =>
  `keeps its disk as the update left it. For the data from before: billet restore-disk ${instance} ${snapshot}`;

const REASONS = { manual: '', schedule: ', on its schedule', 'before-update': ', before its update' };

export type SnapshotEvent = EventOf<
  | 'DiskRestoreRequested'
  | 'SnapshotsWanted'
  | 'SnapshotRequested'
  | 'SnapshotEnded'
  | 'DiskKept'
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

export function snapshotWords(event: Recorded<SnapshotEvent>): string {
  switch (event.type) {
    case 'DiskRestoreRequested':
      return `its next VM gets a new disk from ${event.snapshot}, whose data is ${describeAge(event.takenAt, event.at)} (${isoTime(event.takenAt)})`;
    case 'SnapshotsWanted':
      return event.about === null
        ? `${counted(event.instances.length, 'disk')} to take a snapshot of`
        : 'is to get a snapshot';
    case 'SnapshotRequested':
      return `taking ${event.snapshot} of ${event.disk}${REASONS[event.terms.reason]}`;
    case 'SnapshotEnded':
      return event.error === null
        ? `${event.snapshot ?? ''} is in the backup store`
        : `its snapshot failed: ${event.error}`;
    case 'DiskKept':
      return describeKeptDisk(event.about ?? event.instance, event.snapshot);
    case 'DiskJobBegan':
      return `${event.host} is to work on ${event.job.id}, of ${'disk' in event.job ? event.job.disk.id : event.job.snapshot}`;
    case 'ScratchClaimed':
      return `${event.job} has ${thousands(event.size)} MiB of scratch space`;
    case 'DiskJobFailed':
      return `${event.job} failed: ${event.error}`;
    case 'DiskExported':
      return `all of ${event.job} has been read`;
    case 'DiskImported':
      return `${event.disk.id} is an orphan of ${thousands(event.disk.size)} MiB on ${event.disk.host}`;
    case 'SnapshotTaken': {
      const { id, disk, chain } = event.snapshot;
      return `${id} of ${disk} is in the backup store: ${mebibytes(chain.at(-1)?.bytes ?? 0)}, ${chain.length > 1 ? 'of changes' : 'full'}`;
    }
    case 'SnapshotsDeleted':
      return `deleting ${firstFew(event.snapshots)}${event.why === 'keep' ? ', beyond what the schedule keeps' : ''}`;
    case 'SnapshotErased':
      return `what only ${event.snapshot} needed is gone from the backup store`;
    case 'SnapshotsFound':
      return `${counted(event.snapshots.length, 'snapshot')} found in the backup store`;
    case 'SnapshotsMissed':
      return `not whole in the backup store, and so no longer listed: ${firstFew(event.snapshots)}`;
  }
}
