import { z } from 'zod';
import { countSchema, nameSchema } from '../specs/names';
import { sha256 } from '../support/hashing';
import { diskRefSchema } from './claims';
import { stampSchema } from './hosts';
import { snapshotFileSchema, snapshotOwnerSchema, snapshotTermsSchema } from './snapshots';

/*
 * A disk job is a host's long work on one disk: a snapshot, an export or an import. The scheduler orders it, the host says
 * how much scratch space it needs, the scheduler claims that, and the host copies.
 */

const id = nameSchema;

/** The id of the snapshot, job or disk that a fleet's task makes. It follows from the task's, so its sender knows it too. */
export const idMadeBy = (kind: 'snapshot' | 'export' | 'import' | 'disk', task: string): string =>
  `${kind}-${sha256(task).slice(0, 14)}`;

export const diskJobSchema = z.discriminatedUnion('kind', [
  /** The job's id becomes the snapshot's. */
  z.object({
    kind: z.literal('snapshot'),
    id,
    disk: diskRefSchema,
    owner: snapshotOwnerSchema,
    terms: snapshotTermsSchema,
  }),
  z.object({ kind: z.literal('export-disk'), id, disk: diskRefSchema }),
  /** `bytes` is what the snapshot's files hold, and `size` is its disk's size in MiB. */
  z.object({ kind: z.literal('export-snapshot'), id, snapshot: nameSchema, size: countSchema, bytes: countSchema }),
  /** `disk` is yet to be made. The file has `bytes`, of which `dataBytes` are not holes. */
  z.object({ kind: z.literal('import'), id, disk: diskRefSchema, bytes: countSchema, dataBytes: countSchema }),
]);
export type DiskJob = z.infer<typeof diskJobSchema>;
export type DiskJobOf<Kind extends DiskJob['kind']> = Extract<DiskJob, { kind: Kind }>;

const diskJobOrderSchema = z.object({
  job: diskJobSchema,
  /** The snapshot that a new one may build on. */
  parent: nameSchema.optional(),
  /** The MiB of scratch space, once they are claimed. */
  scratch: countSchema.optional(),
});
export type DiskJobOrder = z.infer<typeof diskJobOrderSchema>;

/** The whole set of disk jobs that the scheduler wants of one host. The stamp has the fleet stream's version. */
export const diskOrdersSchema = z.object({ host: nameSchema, stamp: stampSchema, jobs: z.array(diskJobOrderSchema) });
export type DiskOrders = z.infer<typeof diskOrdersSchema>;

/** What a job does once it has its scratch space. `waiting`: for the client of an import or an export. */
export const diskJobStepSchema = z.enum(['reading', 'sending', 'verifying', 'waiting', 'converting']);

export const observedDiskJobSchema = z.discriminatedUnion('phase', [
  z.object({ id, phase: z.literal('measuring') }),
  z.object({ id, phase: z.literal('measured'), scratch: countSchema }),
  z.object({
    id,
    phase: z.literal('working'),
    step: diskJobStepSchema,
    doneBytes: countSchema,
    totalBytes: countSchema,
  }),
  /** A snapshot's file is in the backup store, and has been read back. */
  z.object({
    id,
    phase: z.literal('stored'),
    file: snapshotFileSchema.omit({ id: true }),
    parent: nameSchema.nullable(),
    takenAt: countSchema,
    size: countSchema,
    flushed: z.boolean(),
  }),
  z.object({ id, phase: z.literal('done') }),
  z.object({ id, phase: z.literal('failed'), error: z.string().max(2000) }),
]);
export type ObservedDiskJob = z.infer<typeof observedDiskJobSchema>;

export const diskReportSchema = z.object({ host: nameSchema, jobs: z.array(observedDiskJobSchema) });
export type DiskReport = z.infer<typeof diskReportSchema>;
