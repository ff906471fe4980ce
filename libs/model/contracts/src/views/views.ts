import { z } from 'zod';
import { funnelSchema } from '../messages/claims';
import { proofSchema } from '../messages/identity';
import { forwardSchema } from '../messages/migrations';
import { barSchema } from '../messages/pools';
import { sizeSchema, teamQuotaSchema } from '../specs/cloud-config';
import { problemSchema } from '../specs/sources';
import { endpointSchema } from '../messages/endpoints';
import { failureSchema, sequelSchema } from './failures';
import { fateSchema, outageSchema } from '../messages/hosts';
import { migrationViewSchema } from './migrations';

export * from './confirmation';
export * from './plans';
export * from './staleness';

/* What queries answer and `--json` prints. Times are ISO 8601, and sizes are MiB. */

const text = z.string();
const maybe = text.nullable();
const number = z.number();

export const isoTime = (ms: number): string => new Date(ms).toISOString();

export const taskViewSchema = z.object({
  id: text,
  command: text,
  deployment: maybe,
  description: text,
  /** `rejected`: the command was bad, and nothing was stored. */
  state: z.enum(['running', 'done', 'failed', 'rejected']),
  actor: text,
  /** Present if a credential proved the actor. */
  proof: proofSchema.optional(),
  started_at: text,
  ended_at: maybe,
  /** Instances that still have work ahead of them. */
  remaining: number,
  error: maybe,
  failure: failureSchema.nullable(),
  sequel: sequelSchema.nullable().default(null),
  problems: z.array(problemSchema),
  /** The command's hash, by which a sender tells its own task from another sender's with the same id. */
  digest: text.optional(),
  /** Why a running task cannot go on for now: the store does not take its next step. */
  stalled: text.optional(),
  /** The task's live migrations, while it has any. */
  migrations: z.array(migrationViewSchema).optional(),
});
export type TaskView = z.infer<typeof taskViewSchema>;

export const logLineSchema = z.object({ time: text, text });
export type LogLine = z.infer<typeof logLineSchema>;

export const eventViewSchema = z.object({
  stream: text,
  version: number,
  time: text,
  type: text,
  task: maybe,
  actor: text,
  cause: text,
  text,
  data: z.record(text, z.unknown()),
});
export type EventView = z.infer<typeof eventViewSchema>;

export const instanceViewSchema = z.object({
  name: text,
  group: text,
  index: number,
  state: z.enum(['pending', 'starting', 'running', 'failing', 'failed', 'unknown', 'stopping', 'stopped']),
  az: text,
  host: maybe,
  vm_type: maybe,
  ips: z.array(text),
  disk: maybe,
  image: text,
  deployment: text,
  vm: maybe,
  forwards: z.array(forwardSchema),
  detail: maybe,
});
export type InstanceView = z.infer<typeof instanceViewSchema>;

export const vmViewSchema = instanceViewSchema
  .pick({
    deployment: true,
    index: true,
    state: true,
    az: true,
    vm_type: true,
    ips: true,
    disk: true,
    image: true,
    forwards: true,
  })
  .extend({ id: text, instance: text, host: text, cpu: number, ram: number });
export type VmView = z.infer<typeof vmViewSchema>;

/** One deployment's VMs in brief, for a map: host, GROUP/INDEX, state and image. */
export const placementsSchema = z.object({
  deployment: text,
  vms: z.array(z.tuple([text, text, instanceViewSchema.shape.state, text])),
});
export type Placements = z.infer<typeof placementsSchema>;

/** Instances that are being added, and have never been healthy. */
const growing = number.default(0);
/** Instances that the newest revision has yet to make, change or remove. */
const toUpdate = number.default(0);

/** A group's health over time. `at` is in milliseconds since 1970, and each point holds until the next. */
export const healthSeriesSchema = z.object({
  group: text,
  points: z.array(z.object({ at: number, healthy: number, wanted: number, floor: number, growing })),
});
export type HealthSeries = z.infer<typeof healthSeriesSchema>;
export type HealthPoint = HealthSeries['points'][number];

export const deploymentViewSchema = z.object({
  name: text,
  revision: number,
  instances: number,
  running: number,
  to_update: toUpdate,
  groups: z.array(text),
  images: z.array(text),
  /** `halted` means that the last rollout failed or was cancelled, and was not undone. */
  rollout: z.enum(['complete', 'rolling', 'rolling-back', 'paused', 'halted']),
  /** The images that the deployment's VMs or its rollback depend on. */
  needs_images: z.array(z.object({ image: text, for: z.enum(['vms', 'rollback']) })),
  /** Tasks in progress. */
  tasks: z.array(text),
  /** The parts of the cloud config that the deployment depends on. */
  uses: z.array(
    z.object({ kind: z.enum(['zone', 'network', 'VM type', 'disk type', 'affinity group']), name: text, group: text }),
  ),
  /** Absent if the deployment belongs to no team, or joins no backend. */
  team: text.optional(),
  backends: z.array(text).optional(),
  /** Why the deployment's stream cannot be read. Only `name` is then known, and the other fields are empty. */
  unreadable: text.optional(),
});
export type DeploymentView = z.infer<typeof deploymentViewSchema>;

export const revisionViewSchema = z.object({
  revision: number,
  time: text,
  actor: text,
  task: maybe,
  description: text,
  state: z.enum(['running', 'succeeded', 'failed', 'superseded', 'cancelled']),
  images: z.array(text),
  /** For a rollback, the revision that it returned to. */
  restores: number.nullable(),
  /** Whether `rollback` can return to this revision. */
  restorable: z.boolean(),
});
export type RevisionView = z.infer<typeof revisionViewSchema>;

export const backendViewSchema = z.object({
  deployment: text,
  backend: text,
  endpoints: z.array(endpointSchema),
  balancers: z.array(z.object({ name: text, state: z.enum(['in-step', 'behind', 'silent']), error: maybe })),
});
export type BackendView = z.infer<typeof backendViewSchema>;

export const budgetViewSchema = z.object({
  deployment: text,
  group: text,
  wanted: number,
  healthy: number,
  floor: number,
  /** The setting that the floor comes from, as a manifest spells it. */
  setting: text,
  /** How many instances could be taken down now. */
  allowed: number,
  /** True if the group's successors start first, so that an eviction takes no instance down. */
  surges: z.boolean(),
  /** True if no VM of the group can ever be evicted or updated without --force. */
  never: z.boolean(),
  /** How many instances `billet instances` lists. `stopped` is how many of them an operator has stopped. */
  instances: number.default(0),
  stopped: number.default(0),
  growing,
  to_update: toUpdate,
});
export type BudgetView = z.infer<typeof budgetViewSchema>;

export const teamViewSchema = z.object({
  name: text,
  /** Deleted ones too, since their history and their orphans stay the team's. */
  deployments: z.array(text),
  used: teamQuotaSchema.required(),
  quota: teamQuotaSchema,
});
export type TeamView = z.infer<typeof teamViewSchema>;

export const healingViewSchema = z.object({
  on: z.boolean(),
  /** The outage for which healing is holding back, if there is one. */
  outage: outageSchema.nullable(),
  /** Present if the scheduler has a fence command. */
  fences: z.literal(true).optional(),
  silent_hosts: z.array(z.object({ name: text, fate: fateSchema.nullable(), fence_error: maybe })),
});
export type HealingView = z.infer<typeof healingViewSchema>;

export const hostViewSchema = z.object({
  name: text,
  az: text,
  state: z.enum(['up', 'silent']),
  fate: fateSchema.nullable(),
  /** Present while the host is barred from the storage pools, or is about to be. */
  bar: barSchema.pick({ phase: true, error: true }).optional(),
  /** `drained` means that the host is cordoned and nothing runs on it. */
  maintenance: z.enum(['cordoned', 'draining', 'drained']).nullable(),
  /** True if the host is silent and was not drained first, so that the silence is unexpected. */
  alarm: z.boolean().default(false),
  since: text,
  accelerator: text,
  vms: number,
  used: sizeSchema,
  /** The size of the physical host. */
  capacity: sizeSchema,
  /** What VMs may claim in all, after the host's reserve and overcommit. */
  limit: sizeSchema,
  aggregates: z.array(text),
  failing_creates: z.boolean(),
});
export type HostView = z.infer<typeof hostViewSchema>;

export const diskViewSchema = z.object({
  id: text,
  size: number,
  deployment: text,
  instance: text,
  az: text,
  host: text,
  orphaned_at: maybe,
  /** True if the disk's host has been forgotten. */
  lost: z.boolean(),
  /** The Ceph pool that has the disk. `host` is then only the one that had it last. */
  pool: text.optional(),
});
export type DiskView = z.infer<typeof diskViewSchema>;

/** A storage pool. Sizes are in MiB, and a null limit means that none is known. */
export const poolViewSchema = z.object({
  name: text,
  pool: text,
  azs: z.array(text),
  /** How many hosts can use it now. */
  hosts: number,
  used: number,
  limit: number.nullable(),
  error: maybe,
});
export type PoolView = z.infer<typeof poolViewSchema>;

/** How the scheduler saw the fleet when it chose a host. */
export const choiceSchema = z.object({
  at: text,
  hosts: number,
  funnel: funnelSchema,
  algorithm: text,
  /** The best hosts that passed, the chosen one first. */
  ranking: z.array(
    z.object({ host: text, priority: number, same_group: number, free_ram: number, failing_creates: z.boolean() }),
  ),
  /** The criterion that put the first host ahead of the second. */
  decided_by: text,
});
export type Choice = z.infer<typeof choiceSchema>;

export const explanationSchema = z.object({
  instance: text,
  vm: maybe,
  host: maybe,
  text,
  choice: choiceSchema.nullable(),
  failure: failureSchema.nullable(),
});
export type Explanation = z.infer<typeof explanationSchema>;
