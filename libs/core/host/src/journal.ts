import { z } from 'zod';

export const journalEntrySchema = z.object({
  time: z.number(),
  action: z.enum(['start', 'ready', 'unhealthy', 'crash', 'stop', 'fail', 'delete-disk', 'migrate']),
  host: z.string(),
  vm: z.string(),
  deployment: z.string(),
  /** GROUP/ID. */
  instance: z.string(),
  image: z.string(),
  cpu: z.number(),
  ram: z.number(),
  ips: z.array(z.string()),
  disk: z.string().nullable(),
  root_disk: z.number(),
  disk_size: z.number(),
  /** The storage pool that has `disk`. */
  pool: z.string().optional(),
  /** On a `start` whose orders ask for `disk` as a copy: the disk that it is copied from. */
  copy_of: z.string().optional(),
  /** On a `start` whose orders ask for `disk` as a restore: the snapshot. */
  restored_from: z.string().optional(),
  /** On a `migrate`, which the target writes: the source, and the migration's id. */
  from: z.string().optional(),
  migration: z.string().optional(),
});

/** One thing that a hypervisor really did. */
export type JournalEntry = z.infer<typeof journalEntrySchema>;
