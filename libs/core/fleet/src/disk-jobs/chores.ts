import { chunked, refused, type Snapshot } from '@billet/contracts';
import type { Recorder } from '../claims/asks';
import type { Erasure, Fleet } from '../state/state';
import { failJob, listSnapshot } from './ending';

/** Work that the scheduler's shell does in the backup store, and reports back. Each is safe to repeat. */
export type BackupChore =
  /** Check that the snapshot's files are in the backup store, and put its record beside them. */
  { readonly kind: 'list'; readonly snapshot: Snapshot } | ({ readonly kind: 'erase' } & Erasure);

export interface ChoreResult {
  readonly chore: BackupChore;
  readonly error: string | null;
}

/** How the backup store differs from the snapshots that were listed when it was read. */
export interface Stocktaking {
  readonly found: readonly Snapshot[];
  readonly missing: readonly string[];
}

/** A snapshot that is being taken may build on any of its disk's files, so none of those is erased meanwhile. */
export function erasuresDue({ erasures, diskJobs }: Fleet): BackupChore[] {
  if (erasures.size === 0) return [];
  const busy = new Set(Array.from(diskJobs.values(), ({ job }) => (job.kind === 'snapshot' ? job.disk.id : '')));
  return [...erasures.values()].flatMap((one) => (busy.has(one.disk) ? [] : { kind: 'erase', ...one }));
}

export function takeChoreResult(fleet: Fleet, { chore, error }: ChoreResult, record: Recorder): void {
  if (chore.kind === 'list') {
    const open = fleet.diskJobs.get(chore.snapshot.id);
    if (open && error === null) listSnapshot(fleet, open, chore.snapshot, record);
    else if (open && error !== null) failJob(fleet, open, error, record);
    return;
  }
  const { snapshot } = chore;
  const task = fleet.tasks.get(chore.task ?? '');
  const failure =
    error === null
      ? null
      : refused(`${snapshot} is no longer listed. Its files are erased once the backup store works again: ${error}.`);
  if (task?.endedAt === null) record({ type: 'TaskEnded', id: task.id, failure }, task);
  if (error === null && fleet.erasures.has(snapshot)) record({ type: 'SnapshotErased', snapshot }, task);
}

const FOUND_PER_EVENT = 100;

export function takeStock(fleet: Fleet, { found, missing }: Stocktaking, record: Recorder): void {
  const { snapshots, erasures, diskJobs } = fleet;
  const unknown = found.filter(({ id }) => !snapshots.has(id) && !erasures.has(id) && !diskJobs.has(id));
  for (const some of chunked(unknown, FOUND_PER_EVENT)) record({ type: 'SnapshotsFound', snapshots: some });
  const gone = missing.filter((id) => snapshots.has(id));
  for (const some of chunked(gone, FOUND_PER_EVENT)) record({ type: 'SnapshotsMissed', snapshots: some });
}
