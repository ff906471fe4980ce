import { z } from 'zod';
import { hostFactsSchema, keptPlanSchema, observedVmSchema } from '../messages/hosts';
import { countSchema, nameSchema } from '../specs/names';

/* What services report about themselves, about parked commands and about a restore. */

export const findingSchema = z.object({
  check: z.enum([
    'bus',
    'store',
    'services',
    'versions',
    'clocks',
    'kvm',
    'disk',
    'parked',
    'restore',
    'backups',
    'pools',
  ]),
  level: z.enum(['ok', 'warn', 'fail']),
  text: z.string().max(2000),
});
export type Finding = z.infer<typeof findingSchema>;

/** One process's answer to the `status` query. */
export const statusSchema = z.object({
  service: nameSchema,
  replica: nameSchema,
  machine: z.string().max(256),
  version: z.string().max(64),
  /** The process's clock when the query came. */
  now: countSchema,
  /** For an agent: the hosts that it manages. */
  hosts: z.array(nameSchema),
  /** The ids of the store's keys that the process has. Absent if it is too old to know of encryption. */
  store_keys: z.array(nameSchema).optional(),
  findings: z.array(findingSchema).max(100),
});
export type Status = z.infer<typeof statusSchema>;

/** A command that could not be handled. Its body is left out, since that may hold secrets. */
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

/** Every VM and disk that is really on a host. */
export const inventorySchema = z.object({
  vms: z.array(
    z.object({
      id: nameSchema,
      deployment: nameSchema,
      running: z.boolean(),
      /** Absent for a VM that an earlier version of Billet made. */
      details: observedVmSchema
        .pick({ boots: true, guest: true, forwards: true, hardware: true })
        .extend({ plan: keptPlanSchema })
        .optional(),
    }),
  ),
  disks: z.array(z.object({ id: nameSchema, size: countSchema })),
  ceph: hostFactsSchema.shape.ceph,
});
export type Inventory = z.infer<typeof inventorySchema>;

/** One way in which a host differs from what a restored backup says of it. */
export const differenceSchema = z.object({
  kind: z.enum([
    'unknown-vm',
    'running-vm',
    'missing-vm',
    'moved-vm',
    'adopted-vm',
    'unknown-disk',
    'missing-disk',
    'unknown-host',
    'silent-host',
  ]),
  host: nameSchema,
  deployment: nameSchema.nullable(),
  /** The id of the VM or the disk. */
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
  /** Listed only while the fleet is frozen. */
  differences: z.array(differenceSchema.extend({ text: z.string() })),
  /** Send it with `confirm-restore`, which is then refused if it would stop a VM that is not listed here. */
  confirmation: z.string().optional(),
});
export type RestoreView = z.infer<typeof restoreViewSchema>;
