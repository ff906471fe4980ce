import { type DiskJob, type FleetEvent, refused, type Snapshot } from '@billet/contracts';
import type { Recorder } from '../claims/asks';
import type { Fleet, OpenDiskJob } from '../state/state';

/* How a disk job ends, together with the task that waits for it. */

export const NOUNS = {
  snapshot: 'snapshot',
  'export-disk': 'export',
  'export-snapshot': 'export',
  import: 'import',
} as const satisfies Record<DiskJob['kind'], string>;

/** The task ends last. If only part of this is stored, it fails as one that was cut short, and never succeeds wrongly. */
export function endJob(
  fleet: Fleet,
  open: OpenDiskJob,
  events: readonly FleetEvent[],
  error: string | null,
  record: Recorder,
): void {
  const task = open.askedBy === null ? fleet.tasks.get(open.task ?? '') : undefined;
  const behalf = task ?? (open.task === null ? undefined : { id: open.task, actor: 'conductor' });
  for (const event of events) record(event, behalf);
  const failure = error === null ? null : refused(`The ${NOUNS[open.job.kind]} failed: ${error}.`);
  if (task?.endedAt === null) record({ type: 'TaskEnded', id: task.id, failure }, task);
}

export function failJob(fleet: Fleet, open: OpenDiskJob, error: string, record: Recorder): void {
  const cause = error.replace(/\.$/, '');
  endJob(fleet, open, [{ type: 'DiskJobFailed', job: open.job.id, error: cause }], cause, record);
}

/** Lists the snapshot, and only then deletes the scheduled ones that it puts beyond `keep`. */
export function listSnapshot(fleet: Fleet, open: OpenDiskJob, snapshot: Snapshot, record: Recorder): void {
  const keep = open.job.kind === 'snapshot' ? open.job.terms.keep : undefined;
  const older = (fleet.snapshotsOfDisk.get(snapshot.disk) ?? []).filter(({ reason }) => reason === 'schedule');
  const snapshots = older.slice(0, Math.max(0, older.length + 1 - (keep ?? Infinity))).map(({ id }) => id);
  const pruning: FleetEvent[] = snapshots.length > 0 ? [{ type: 'SnapshotsDeleted', snapshots, why: 'keep' }] : [];
  endJob(fleet, open, [{ type: 'SnapshotTaken', snapshot }, ...pruning], null, record);
}
