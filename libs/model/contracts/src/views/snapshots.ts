import { z } from 'zod';
import { diskJobStepSchema } from '../messages/disk-jobs';
import { snapshotReasonSchema } from '../messages/snapshots';

const text = z.string();
const number = z.number();

export const snapshotViewSchema = z.object({
  id: text,
  deployment: text,
  /** GROUP/ID. */
  instance: text,
  /** The instance's index at the time. Null if the disk was an orphan. */
  index: number.nullable(),
  disk: text,
  taken_at: text,
  /** The disk's size, in MiB. */
  size: number,
  /** What this snapshot added to the backup store. */
  stored_bytes: number,
  reason: snapshotReasonSchema,
  /** The snapshot whose file this one builds on. Null for a full one. */
  parent: text.nullable(),
  /** Whether the guest was at rest: it was off, or its `snapshot_hook` had answered. */
  flushed: z.boolean(),
});
export type SnapshotView = z.infer<typeof snapshotViewSchema>;

/** How one instance's schedule of snapshots is doing. */
export const scheduleViewSchema = z.object({
  deployment: text,
  /** GROUP/INDEX. */
  instance: text,
  every_ms: number,
  keep: number,
  last_taken_at: text.nullable(),
  /** Tries that have failed since then, and why the last did. */
  failures: number,
  error: text.nullable(),
});
export type ScheduleView = z.infer<typeof scheduleViewSchema>;

export const diskJobViewSchema = z.object({
  id: text,
  kind: z.enum(['snapshot', 'export', 'import']),
  /** The disk, or the snapshot that is exported. */
  of: text,
  deployment: text.nullable(),
  host: text,
  task: text.nullable(),
  /** `queued`: it waits for its turn on the host, or for scratch space. */
  step: z.enum(['queued', ...diskJobStepSchema.options]),
  done_bytes: number,
  total_bytes: number,
});
export type DiskJobView = z.infer<typeof diskJobViewSchema>;
