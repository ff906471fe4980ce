import { z } from 'zod';
import { addressSchema } from '../specs/addresses';
import { diskRequestSchema } from './claims';
import { sizeSchema } from '../specs/cloud-config';
import { healthCheckSchema, launchSchema } from '../specs/deployment-spec';
import { LIMITS } from '../specs/limits';
import { countSchema, hashSchema, labelSchema, nameSchema } from '../specs/names';
import {
  forwardSchema,
  hardwareSchema,
  migrationFactsSchema,
  observedMigrationSchema,
  ticketSchema,
} from './migrations';
import { cephAddressesSchema } from './pools';

export const hostFactsSchema = z.object({
  name: nameSchema,
  az: labelSchema,
  capacity: sizeSchema,
  /** The networks that the host reaches. Null means every network. */
  networks: z.array(labelSchema).nullable(),
  imageFormats: z.array(labelSchema),
  architectures: z.array(labelSchema),
  hypervisor: labelSchema,
  accelerator: z.enum(['kvm', 'tcg', 'simulated']),
  /** The memory, in MiB, that each VM takes beyond its own. Absent where `capacity` is offered exactly. */
  vmOverhead: countSchema.optional(),
  /** Present while the file system that holds the VMs is full. */
  diskFull: z.literal(true).optional(),
  /** Absent if the host takes no part in live migrations. */
  migration: migrationFactsSchema.optional(),
  /** Present if the agent can take, restore, export and import snapshots and disks. */
  diskJobs: z.literal(true).optional(),
  /** Present if the agent enforces ingress rules. */
  ingress: z.literal(true).optional(),
  /** Present if the agent has a key for the storage pools. */
  ceph: z.object({ addresses: cephAddressesSchema }).optional(),
});
export type HostFacts = z.infer<typeof hostFactsSchema>;

/**
 * A stamp puts a deployment's orders to a host in sequence, so that late or repeated messages do no harm.
 *
 * `version` is the deployment's stream version when the orders were made. `epoch` goes up by one at each restore of a
 * backup. An agent keeps the newest stamp on disk, and ignores orders with an older one. Epochs are compared first.
 *
 * Example: a host has orders stamped (epoch 0, version 120). A deposed conductor's orders at (0, 118) are ignored, so
 * they cannot bring back a deleted VM. A backup from version 90 is then restored, which raises the epoch. Its orders at
 * (1, 90) are obeyed, though 90 is less than 120.
 */
export const stampSchema = z.object({ epoch: countSchema, version: countSchema });
export type Stamp = z.infer<typeof stampSchema>;
export const isOlder = (a: Stamp, b: Stamp): boolean => (a.epoch - b.epoch || a.version - b.version) < 0;

/** How a running VM is to be stopped. */
const stopRequestSchema = z.object({
  /** The reason to give the guest's drain hook. Null if the guest never came up, so that there is no hook to call. */
  reason: z.string().nullable(),
  /** True if the VM failed. Its console is then kept after it has gone. */
  failed: z.boolean(),
  /** Present if the VM is to be ended at once, without asking its guest. */
  hard: z.literal(true).optional(),
});
export type StopRequest = z.infer<typeof stopRequestSchema>;

export const vmOrderSchema = z.object({
  id: nameSchema,
  group: nameSchema,
  instance: nameSchema,
  index: countSchema,
  az: labelSchema,
  /** A position in the orders' `launches`. */
  launch: countSchema,
  power: z.enum(['on', 'off']),
  /**
   * How many starts of the VM the conductor knows of. A host that has to create the VM again counts on from this
   * number.
   */
  boots: countSchema,
  addresses: z.array(addressSchema),
  disk: diskRequestSchema.nullable(),
  /** True if the VM is not healthy until its guest has signalled success in this boot. */
  awaitsSignal: z.boolean().default(false),
  /** True if the agent is to report the VM's load to the autoscaler. */
  metered: z.boolean().default(false),
  farewell: stopRequestSchema.nullable().default(null),
  /** A changed health check, to run beside the one in force. Its result has no bearing on the VM's health. */
  trialCheck: healthCheckSchema.optional(),
});
export type VmOrder = z.infer<typeof vmOrderSchema>;

/** All that a host was last told of a VM. It keeps that, so that a restored store can adopt a VM which is newer than its backup. */
export const keptPlanSchema = vmOrderSchema
  .pick({ group: true, instance: true, index: true, az: true, addresses: true, disk: true })
  .extend({ launch: launchSchema });
export type KeptPlan = z.infer<typeof keptPlanSchema>;

const migration = { id: nameSchema, vm: nameSchema };

/** What one host is to do about one migration. */
const migrationOrderSchema = z.discriminatedUnion('step', [
  /** For the target: wait for the guest, and run it once it is handed over. `source` is the balanced port there. */
  z.object({ ...migration, step: z.literal('receive'), order: vmOrderSchema, source: forwardSchema.optional() }),
  /** The ticket is absent while a conductor that has just started waits to hear it again. */
  z.object({ ...migration, step: z.literal('send'), ticket: ticketSchema.optional(), maxPauseMs: countSchema }),
  /**
   * `abandon`, for the target, and `hold`, for the source: give up, unless it is too late. `resume`: the guest never ran
   * on the target. `discard` and `orphan`: it did, so remove the VM, and delete or keep this copy of its disk.
   */
  z.object({ ...migration, step: z.enum(['abandon', 'hold', 'resume', 'discard', 'orphan']) }),
]);
export type MigrationOrder = z.infer<typeof migrationOrderSchema>;

/** The whole set of VMs that one deployment wants on one host. */
export const ordersSchema = z.object({
  host: nameSchema,
  deployment: nameSchema,
  stamp: stampSchema,
  /** The deployment's newest open task, for the agent's log. */
  task: nameSchema.optional(),
  launches: z.array(launchSchema),
  vms: z.array(vmOrderSchema),
  migrations: z.array(migrationOrderSchema).optional(),
  /** Present if the services understand reports of changes. */
  takesChanges: z.literal(true).optional(),
});
export type Orders = z.infer<typeof ordersSchema>;

/**
 * The same set, as its difference from the one at version `since` of the same epoch. `vms` are new or may have changed,
 * and `gone` are no longer wanted. A host that lacks that earlier set asks for the whole.
 */
export const orderChangesSchema = ordersSchema
  .omit({ migrations: true, takesChanges: true })
  .extend({ since: countSchema, gone: z.array(nameSchema) });
export type OrderChanges = z.infer<typeof orderChangesSchema>;

/** A guest's report that it has started or failed. Only the first in each boot counts. */
export const signalSchema = z.object({ success: z.boolean(), reason: z.string().max(LIMITS.signalBytes) });
export type Signal = z.infer<typeof signalSchema>;

/** How a VM does on its order's `trialCheck`. `check` is that check's hash, and `detail` says why it last missed. */
const trialSchema = z.object({ check: hashSchema, passed: z.boolean(), detail: z.string().nullable() });
export type Trial = z.infer<typeof trialSchema>;

export const observedVmSchema = z.object({
  id: nameSchema,
  /** `busy`: the hypervisor is working on it. `failed`: the hypervisor could not create or start it. */
  status: z.enum(['busy', 'off', 'running', 'crashed', 'failed']),
  /** How many times the VM has been started. */
  boots: countSchema,
  /** `booting` until the guest first passes its health check in this boot. */
  guest: z.enum(['booting', 'up', 'down']),
  detail: z.string().nullable(),
  forwards: z.array(forwardSchema),
  signal: z
    .union([z.literal('awaited'), signalSchema])
    .nullable()
    .default(null),
  /** Present whenever the order has a `trialCheck`, unless the agent is too old to know of trials. */
  trial: trialSchema.optional(),
  /** Present while the hypervisor has paused the guest, because the host's disk is full. */
  paused: z.literal(true).optional(),
  /** Absent for a VM that cannot migrate or have its disk grown, since an earlier version of Billet made it. */
  hardware: hardwareSchema.optional(),
  /** The size of the persistent disk, as the running guest has it. */
  diskSize: countSchema.optional(),
  /** The hash of the ingress rules that are in force, if any are. */
  ingress: hashSchema.optional(),
});
export type ObservedVm = z.infer<typeof observedVmSchema>;

/** Every VM that one deployment really has on one host. */
export const reportSchema = z.object({
  host: nameSchema,
  deployment: nameSchema,
  /** The stamp of the newest orders that the agent has seen. */
  stamp: stampSchema,
  /** Names one run of the agent. Within a run, `sequence` orders the reports. */
  run: z.string(),
  sequence: countSchema,
  /** A VM that is between two hosts is left out, so that neither copy is judged. */
  vms: z.array(observedVmSchema),
  migrations: z.array(observedMigrationSchema).optional(),
  /** Present if the agent understands changes to its orders. */
  takesChanges: z.literal(true).optional(),
});
export type Report = z.infer<typeof reportSchema>;

/** Only the VMs that have changed or been ordered since the report before. The host no longer has those in `gone`. */
export const reportChangesSchema = reportSchema
  .omit({ migrations: true, takesChanges: true })
  .extend({ gone: z.array(nameSchema) });
export type ReportChanges = z.infer<typeof reportChangesSchema>;

export const healthSchema = z.enum(['starting', 'healthy', 'failed', 'unknown', 'paused']);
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
  /** The VM has failed because it no longer runs, so starting it again may mend it. */
  crashed: z.literal(true).optional(),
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
