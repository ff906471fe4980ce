import { z } from 'zod';
import { countSchema, nameSchema } from './names';

/* What services say of themselves, of parked commands, and of a restore. */

export const findingSchema = z.object({
  check: z.enum(['bus', 'store', 'services', 'versions', 'clocks', 'kvm', 'disk', 'parked', 'restore']),
  level: z.enum(['ok', 'warn', 'fail']),
  text: z.string().max(2000),
});
export type Finding = z.infer<typeof findingSchema>;

/** One process's answer to a roll call. */
export const statusSchema = z.object({
  service: nameSchema,
  replica: nameSchema,
  machine: z.string().max(256),
  version: z.string().max(64),
  /** Its clock, when the question came. */
  now: countSchema,
  /** An agent's hosts. */
  hosts: z.array(nameSchema),
  findings: z.array(findingSchema).max(100),
});
export type Status = z.infer<typeof statusSchema>;

/** Without the command's body, which may hold secrets. */
export const parkedViewSchema = z.object({
  number: countSchema,
  time: z.string(),
  subject: z.string(),
  id: z.string().nullable(),
  type: z.string().nullable(),
  bytes: countSchema,
  reason: z.string(),
});
export type ParkedView = z.infer<typeof parkedViewSchema>;

/** All that is really on a host. */
export const inventorySchema = z.object({
  vms: z.array(z.object({ id: nameSchema, deployment: nameSchema, running: z.boolean() })),
  disks: z.array(z.object({ id: nameSchema, size: countSchema })),
});
export type Inventory = z.infer<typeof inventorySchema>;

/** One way in which a host is not as a backup has it. */
export const differenceSchema = z.object({
  kind: z.enum([
    'unknown-vm',
    'running-vm',
    'missing-vm',
    'unknown-disk',
    'missing-disk',
    'unknown-host',
    'silent-host',
  ]),
  host: nameSchema,
  deployment: nameSchema.nullable(),
  /** A VM's or a disk's. */
  id: z.string().nullable(),
  /** GROUP/INDEX, if the backup knows. */
  instance: z.string().nullable(),
});
export type Difference = z.infer<typeof differenceSchema>;

export const restoreViewSchema = z.object({
  epoch: countSchema,
  frozen: z.boolean(),
  /** When the backup was made. Null: nothing was ever restored. */
  backup_at: z.string().nullable(),
  /** Only while it is frozen. */
  differences: z.array(differenceSchema.extend({ text: z.string() })),
  /** Send it with `confirm-restore`, which is then refused if it would stop a VM that is not listed here. */
  confirmation: z.string().optional(),
});
export type RestoreView = z.infer<typeof restoreViewSchema>;
