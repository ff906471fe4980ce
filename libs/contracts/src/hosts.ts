import { z } from 'zod';
import { addressSchema } from './addresses';
import { diskWishSchema } from './claims';
import { sizeSchema } from './cloud-config';
import { launchSchema } from './deployment-spec';
import { countSchema, labelSchema, nameSchema } from './names';

export const hostFactsSchema = z.object({
  name: nameSchema,
  az: labelSchema,
  capacity: sizeSchema,
  /** Null: every network. */
  networks: z.array(labelSchema).nullable(),
  imageFormats: z.array(labelSchema),
  architectures: z.array(labelSchema),
  hypervisor: labelSchema,
  accelerator: z.enum(['kvm', 'tcg', 'simulated']),
});
export type HostFacts = z.infer<typeof hostFactsSchema>;

/** Orders with an older stamp are ignored. The epoch counts first. */
export const stampSchema = z.object({ epoch: countSchema, version: countSchema });
export type Stamp = z.infer<typeof stampSchema>;
export const isOlder = (a: Stamp, b: Stamp): boolean => (a.epoch - b.epoch || a.version - b.version) < 0;

export const vmOrderSchema = z.object({
  id: nameSchema,
  group: nameSchema,
  instance: nameSchema,
  index: countSchema,
  az: labelSchema,
  /** A position in the orders' `launches`. */
  launch: countSchema,
  power: z.enum(['on', 'off']),
  /** How many starts the conductor knows of. A host that has to make the VM again counts on from there. */
  boots: countSchema,
  addresses: z.array(addressSchema),
  disk: diskWishSchema.nullable(),
});
export type VmOrder = z.infer<typeof vmOrderSchema>;

/** The whole set of VMs that one deployment wants on one host. */
export const ordersSchema = z.object({
  host: nameSchema,
  deployment: nameSchema,
  stamp: stampSchema,
  launches: z.array(launchSchema),
  vms: z.array(vmOrderSchema),
});
export type Orders = z.infer<typeof ordersSchema>;

/** A guest's port, and where its host takes connections for it. */
export const forwardSchema = z.object({ guest: countSchema, address: z.string(), port: countSchema });
export type Forward = z.infer<typeof forwardSchema>;

export const vmSightingSchema = z.object({
  id: nameSchema,
  /** `busy`: the hypervisor is working on it. `failed`: the hypervisor could not create or start it. */
  status: z.enum(['busy', 'off', 'running', 'crashed', 'failed']),
  /** How many times it has been started. */
  boots: countSchema,
  /** `booting` until its check first passes in this boot. */
  guest: z.enum(['booting', 'up', 'down']),
  detail: z.string().nullable(),
  forwards: z.array(forwardSchema),
});
export type VmSighting = z.infer<typeof vmSightingSchema>;

/** Every VM that one deployment really has on one host. */
export const reportSchema = z.object({
  host: nameSchema,
  deployment: nameSchema,
  /** Of the newest orders that the agent has seen. */
  stamp: stampSchema,
  /** Names one run of the agent. Within a run, `sequence` orders the reports. */
  run: z.string(),
  sequence: countSchema,
  vms: z.array(vmSightingSchema),
});
export type Report = z.infer<typeof reportSchema>;

export const healthSchema = z.enum(['starting', 'healthy', 'failed', 'unknown']);
export type Health = z.infer<typeof healthSchema>;

export const verdictSchema = z.object({
  vm: nameSchema,
  boots: countSchema,
  health: healthSchema,
  reason: z.string().nullable(),
  /** A later verdict has a higher order. */
  order: countSchema,
});
export type Verdict = z.infer<typeof verdictSchema>;
