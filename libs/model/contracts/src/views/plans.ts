import { z } from 'zod';
import { sizeSchema } from '../specs/cloud-config';
import { problemSchema } from '../specs/sources';
import { stragglerSchema } from './drains';
import { whySchema } from '../events/events';
import { failureSchema } from './failures';
import { remedySchema } from './remedies';

/* What a command would do. Sizes are MiB. A field added since 0.2.0 has a default, for the replies of older services. */

const text = z.string();
const maybe = text.nullable();
const number = z.number();

const placeSchema = z.object({ az: text, host: maybe });

/** What a plan says of a VM's move where live migration is on. */
const migrationFields = {
  /** If the VM migrates: its memory and its disks, which is the most that there is to copy. */
  copy: number.optional(),
  /** If it does not: why. */
  cannot_migrate: text.optional(),
};

export const planStepSchema = z.object({
  /** Only the plans of `stop`, `start` and `restart` have steps of those names. */
  action: z.enum(['create', 'replace', 'move', 'delete', 'stop', 'start', 'restart', 'migrate', 'grow']),
  /** GROUP/INDEX. */
  instance: text,
  why: whySchema,
  from: placeSchema.extend({ instance: text }).nullable(),
  to: placeSchema.nullable(),
  changes: z.array(text),
  ...migrationFields,
});
export type PlanStep = z.infer<typeof planStepSchema>;

const diskSchema = z.object({ id: text, size: number, host: text });
const instanceDiskSchema = diskSchema.extend({ instance: text });

/** Work that is already under way, and that a plan takes into account. */
const ongoingSchema = z.object({ task: maybe, description: text });

const confirmation = text
  .optional()
  .describe('Send it with the command, which is then refused if it would do more than this plan shows.');

export const planSchema = z.object({
  deployment: text,
  /** The type of the command. */
  command: text.default('deploy'),
  /** The revision that the command starts from. */
  revision: number,
  /** For a rollback, the revision that it returns to. */
  restores: number.nullable().default(null),
  fits: z.boolean(),
  /** `refused`: at once, with nothing changed. `fails`: part of the way. `waits`: for a silent host or a paused rollout. */
  outcome: z.enum(['done', 'refused', 'fails', 'waits']).optional(),
  error: maybe,
  failure: failureSchema.nullable(),
  remedies: z.array(remedySchema).default([]).describe('Each is enough by itself for the whole request to fit.'),
  remedies_together: z
    .array(remedySchema)
    .default([])
    .describe('Where it takes hosts in several zones, or hosts and quota: all of these make it fit.'),
  diff: z.array(text),
  notes: z.array(text),
  warnings: z.array(problemSchema),
  loss_warning: text.optional().describe('Present if the change leaves no room to heal from the loss of some host.'),
  steps: z.array(planStepSchema),
  groups: z.array(
    z.object({ name: text, healthy_before: number, lowest_healthy: number, healthy_after: number, floor: number }),
  ),
  peak: sizeSchema.extend({ vms: number }),
  orphaned_disks: z.array(instanceDiskSchema),
  /** Instances that start on an empty disk, each with the orphan that its group and index last had. */
  empty_disks: z.array(z.object({ instance: text, orphan: diskSchema.nullable() })).default([]),
  /** Orphans that instances take. */
  attached_disks: z.array(instanceDiskSchema).default([]),
  /** Instances that get a new disk from a snapshot. */
  restored_disks: z.array(z.object({ instance: text, snapshot: text, taken_at: text })).default([]),
  /** Instances whose disks get a snapshot before their update. */
  snapshots_first: z.array(text).default([]),
  /** Instances that get a new health check, load balancer setting or ingress rules, and keep their VMs. */
  reconfigured: z.array(text).default([]),
  /** Groups whose count will differ from their manifest's, and what set it. */
  kept_counts: z
    .array(z.object({ group: text, count: number, manifest: number, set_by: z.enum(['scale', 'autoscale']) }))
    .default([]),
  in_progress: z.array(ongoingSchema).default([]),
  confirmation,
});
export type Plan = z.infer<typeof planSchema>;

/** `instance` is DEPLOYMENT/GROUP/INDEX. */
const moveSchema = z.object({ instance: text, vm: text, from: text, to: text, ...migrationFields });

/** What a drain, a `forget-host` or a `delete-disk` would do. */
export const fleetPlanSchema = z.object({
  hosts: z.array(text),
  /** Whether the command would finish. */
  fits: z.boolean(),
  moves: z.array(moveSchema),
  stragglers: z.array(stragglerSchema),
  /** Instances whose VM stops, with no successor on another host. */
  stops: z.array(z.object({ instance: text, host: text, cannot_migrate: migrationFields.cannot_migrate })).default([]),
  /** Disks that are copied to another host, and stay behind as orphans. */
  orphaned_disks: z.array(instanceDiskSchema).default([]),
  /** Disks that are deleted, or given up with their host. */
  lost_disks: z.array(instanceDiskSchema).default([]),
  in_progress: z.array(ongoingSchema).default([]),
  confirmation,
});
export type FleetPlan = z.infer<typeof fleetPlanSchema>;

export const consolidationSchema = z.object({
  hosts: z.array(text),
  frees: sizeSchema,
  moves: z.array(moveSchema),
  /** Hosts that cannot be emptied, whatever room there is. */
  pinned: z.array(z.object({ host: text, by: text, why: z.enum(['disk', 'affinity', 'budget', 'busy']) })),
  confirmation,
});
export type Consolidation = z.infer<typeof consolidationSchema>;

export const rebalancingSchema = z.object({
  moves: z.array(moveSchema),
  /** The hosts that give or take a VM, with the percentage of their memory that VMs have. */
  hosts: z.array(z.object({ name: text, before: number, after: number })),
  confirmation,
});
export type Rebalancing = z.infer<typeof rebalancingSchema>;

/** What a new cloud config would mean for a deployment, or for one group of it. */
export const reachSchema = z.object({
  deployment: text,
  group: maybe,
  /**
   * A changed quota or network applies to new VMs at once. The other changes wait for the next deploy. `rejected` means
   * that that deploy would be refused.
   */
  change: z.enum(['size', 'disk', 'placement', 'network', 'quota', 'rejected']),
  text,
});
export type Reach = z.infer<typeof reachSchema>;

export const cloudConfigPlanSchema = z.object({
  fits: z.boolean(),
  error: maybe,
  diff: z.array(text),
  reaches: z.array(reachSchema),
  warnings: z.array(problemSchema),
});
export type CloudConfigPlan = z.infer<typeof cloudConfigPlanSchema>;
