import { z } from 'zod';
import { addressSchema } from './addresses';
import { diskWishSchema } from './claims';
import { sizeSchema } from './cloud-config';
import { healthCheckSchema, launchSchema } from './deployment-spec';
import { LIMITS } from './limits';
import { countSchema, hashSchema, labelSchema, nameSchema } from './names';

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

/** How a running VM is to be stopped. */
const farewellSchema = z.object({
  /** For its drain hook. Null: the guest never came up, so there is nobody to tell. */
  reason: z.string().nullable(),
  /** Its console is kept after it has gone. */
  failed: z.boolean(),
});
export type Farewell = z.infer<typeof farewellSchema>;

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
  /** It is not healthy until its guest has signalled success in this boot. */
  awaitsSignal: z.boolean().default(false),
  /** Its use of CPU is to be reported. */
  metered: z.boolean().default(false),
  farewell: farewellSchema.nullable().default(null),
  /** A changed health check, to run beside the one in force. Its result has no bearing on the VM's health. */
  trialCheck: healthCheckSchema.optional(),
});
export type VmOrder = z.infer<typeof vmOrderSchema>;

/** The whole set of VMs that one deployment wants on one host. */
export const ordersSchema = z.object({
  host: nameSchema,
  deployment: nameSchema,
  stamp: stampSchema,
  /** The deployment's newest open task, for the agent's log. */
  task: nameSchema.optional(),
  launches: z.array(launchSchema),
  vms: z.array(vmOrderSchema),
});
export type Orders = z.infer<typeof ordersSchema>;

/** A guest's port, and where its host takes connections for it. */
export const forwardSchema = z.object({ guest: countSchema, address: z.string(), port: countSchema });
export type Forward = z.infer<typeof forwardSchema>;

/** The first thing that a guest said of itself. It gets no second say. */
export const signalSchema = z.object({ success: z.boolean(), reason: z.string().max(LIMITS.signalBytes) });
export type Signal = z.infer<typeof signalSchema>;

/** How a VM does on its order's `trialCheck`. `check` is that check's hash, and `detail` says why it last missed. */
const trialSchema = z.object({ check: hashSchema, passed: z.boolean(), detail: z.string().nullable() });
export type Trial = z.infer<typeof trialSchema>;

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
  signal: z
    .union([z.literal('awaited'), signalSchema])
    .nullable()
    .default(null),
  /** Present whenever the order has a `trialCheck`, unless the agent is too old to know of trials. */
  trial: trialSchema.optional(),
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

export const sentVerdictSchema = verdictSchema.extend({
  /** The host that reported the VM. */
  host: nameSchema.optional(),
  /** The guest is up, and all that it lacks is a signal in this boot. */
  awaitsSignal: z.literal(true).optional(),
  /** The conductor asked for this verdict, about the watch time that ended then. */
  asked: countSchema.optional(),
});
export type SentVerdict = z.infer<typeof sentVerdictSchema>;

/**
 * What has become of a silent host. `lost`: its VMs may still run, and are started elsewhere if two can run at once.
 * `fenced`: it is known to be off. `forgotten`: an operator says that it is gone for good, with its disks.
 */
export const fateSchema = z.enum(['lost', 'fenced', 'forgotten']);
export type Fate = z.infer<typeof fateSchema>;

/** So many hosts are silent at once that the fault is more likely in the network than in them. */
export const outageSchema = z.object({ az: labelSchema.nullable(), silent: countSchema, of: countSchema });
export type Outage = z.infer<typeof outageSchema>;

export const accessWaySchema = z.enum(['ssh', 'console']);
export type AccessWay = z.infer<typeof accessWaySchema>;
