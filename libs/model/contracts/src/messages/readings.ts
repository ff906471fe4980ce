import { z } from 'zod';
import { nameSchema } from '../specs/names';

export const READING_MS = 5000;

export const percentSchema = z.number().min(0).max(100);
const amount = z
  .number()
  .min(0)
  .max(2 ** 53)
  .optional();

/** What a VM has used since its last reading. What its host cannot measure is absent. */
export const readingSchema = z.object({
  vm: nameSchema,
  deployment: nameSchema,
  /** Of its vCPUs. */
  cpu: percentSchema,
  /** Of the memory that the guest sees. Caches that it could drop count as free. */
  ram: percentSchema.optional(),
  /** The MiB that its root disk and its persistent disk take on the host. */
  rootUsed: amount,
  diskUsed: amount,
  /** Bytes a second. */
  read: amount,
  written: amount,
  received: amount,
  sent: amount,
});
export type Reading = z.infer<typeof readingSchema>;

/** What the simulated VMs of one group use. */
export const simulatedLoadSchema = z.object({
  deployment: nameSchema,
  group: nameSchema,
  cpu: percentSchema.optional(),
  ram: percentSchema.optional(),
});
export type SimulatedLoad = z.infer<typeof simulatedLoadSchema>;
