import { z } from 'zod';
import { hookSchema } from '../specs/deployment-spec';
import { countSchema, hashSchema, nameSchema } from '../specs/names';

/** The most files in a chain. The snapshot after that is a full one. */
export const LONGEST_CHAIN = 23;

export const snapshotReasonSchema = z.enum(['manual', 'schedule', 'before-update']);
export type SnapshotReason = z.infer<typeof snapshotReasonSchema>;

/** The encrypted qcow2 file that the snapshot `id` added to the backup store. */
export const snapshotFileSchema = z.object({ id: nameSchema, bytes: countSchema, sha256: hashSchema });
export type SnapshotFile = z.infer<typeof snapshotFileSchema>;

/** Whose disk a snapshot is of. An orphan's has no index. */
export const snapshotOwnerSchema = z.object({
  deployment: nameSchema,
  group: nameSchema,
  instance: nameSchema,
  index: countSchema.nullable(),
});

export const snapshotSchema = z.object({
  id: nameSchema,
  disk: nameSchema,
  ...snapshotOwnerSchema.shape,
  reason: snapshotReasonSchema,
  takenAt: countSchema,
  /** The disk's size, in MiB. */
  size: countSchema,
  /** Whether the guest was at rest: it was off, or its `snapshot_hook` had answered. */
  flushed: z.boolean(),
  /** The files that make it up: a full one, and then each with the changes since the one before. Its own is the last. */
  chain: z.array(snapshotFileSchema).min(1).max(LONGEST_CHAIN),
});
export type Snapshot = z.infer<typeof snapshotSchema>;

/** How a snapshot is to be taken. */
export const snapshotTermsSchema = z.object({
  reason: snapshotReasonSchema,
  /** Once it exists, the disk's scheduled snapshots are cut down to this many. */
  keep: countSchema.optional(),
  full: z.literal(true).optional(),
  hook: hookSchema.optional(),
});
export type SnapshotTerms = z.infer<typeof snapshotTermsSchema>;

/** A deployment's request for a snapshot of an instance's disk. */
export const snapshotRequestSchema = z.object({
  id: nameSchema,
  disk: nameSchema,
  instance: nameSchema,
  index: countSchema,
  terms: snapshotTermsSchema,
});
export type SnapshotRequest = z.infer<typeof snapshotRequestSchema>;

export const snapshotOutcomeSchema = z.object({ id: nameSchema, instance: nameSchema, error: z.string().nullable() });
export type SnapshotOutcome = z.infer<typeof snapshotOutcomeSchema>;

/** Where a host reads one file of the backup store: at a signed URL that soon runs out, or in a folder that it mounts. */
export const locationSchema = z.union([z.object({ url: z.string() }), z.object({ path: z.string() })]);
export type Location = z.infer<typeof locationSchema>;
