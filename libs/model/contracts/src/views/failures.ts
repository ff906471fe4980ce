import { z } from 'zod';
import { overQuotaSchema, refusalSchema } from '../messages/claims';
import { countSchema, nameSchema } from '../specs/names';

const attemptSchema = z.object({ host: nameSchema, error: z.string() });
export type Attempt = z.infer<typeof attemptSchema>;

/** Why a VM cannot migrate, or did not. */
export const obstacleSchema = z.discriminatedUnion('kind', [
  /**
   * `forbidden`: its group has `live_migration: false`. `old-vm`: an earlier version of Billet made it. `not-serving`: it
   * is not running, or not healthy. `being-changed`: it is about to be replaced, stopped or removed. `called-off`:
   * whatever wanted it moved no longer does.
   */
  z.object({ kind: z.enum(['forbidden', 'old-vm', 'not-serving', 'being-changed', 'called-off']) }),
  z.object({ kind: z.literal('no-target'), refusal: refusalSchema }),
  z.object({ kind: z.literal('failed'), attempts: z.array(attemptSchema) }),
  z.object({ kind: z.literal('timeout'), timeoutMs: countSchema }),
  z.object({ kind: z.literal('cancelled'), by: nameSchema }),
]);
export type Obstacle = z.infer<typeof obstacleSchema>;

/** What went wrong for one instance, as a code and facts. The narration library turns it into words. */
export const instanceFailureSchema = z.discriminatedUnion('code', [
  z.object({
    code: z.literal('unplaced'),
    instance: z.string(),
    refusal: refusalSchema,
    attempts: z.array(attemptSchema),
    oldVmRunning: z.boolean(),
    blueGreen: z.boolean().default(false),
  }),
  z.object({
    code: z.literal('hosts-failed'),
    instance: z.string(),
    attempts: z.array(attemptSchema),
    oldVmRunning: z.boolean(),
  }),
  z.object({
    code: z.literal('unhealthy'),
    instance: z.string(),
    host: nameSchema,
    reason: z.string(),
    /** The failed VM, whose host keeps the end of its console. A console may hold secrets, so it is not stored here. */
    vm: nameSchema.nullable().default(null),
    oldVmRunning: z.boolean(),
  }),
  z.object({
    code: z.literal('floor'),
    instance: z.string(),
    healthy: countSchema,
    floor: countSchema,
    wanted: countSchema,
    /** The setting that the floor comes from, as the manifest spells it. */
    setting: z.string(),
    /** What keeps a successor from starting first. */
    noSurge: z.enum(['not-allowed', 'disk', 'static-ip', 'no-room']).nullable(),
    /** When an eviction is worth asking for again. Null: waiting will not help. */
    retryAfterSeconds: countSchema.nullable().default(null),
  }),
  z.object({ code: z.literal('host-silent'), instance: z.string(), host: nameSchema }),
  z.object({ code: z.literal('balancer-silent'), instance: z.string(), backend: nameSchema, balancer: nameSchema }),
  z.object({ code: z.literal('backend-unserved'), instance: z.string(), from: nameSchema, to: nameSchema }),
  z.object({
    code: z.literal('has-disk'),
    instance: z.string(),
    host: nameSchema,
    stopped: z.boolean(),
    /** Present if live migration is on. */
    obstacle: obstacleSchema.optional(),
  }),
  /** `beforeUpdate`: the instance was not updated for that reason. */
  z.object({ code: z.literal('not-snapshotted'), instance: z.string(), error: z.string(), beforeUpdate: z.boolean() }),
  z.object({ code: z.literal('not-migrated'), instance: z.string(), host: nameSchema, obstacle: obstacleSchema }),
]);
export type InstanceFailure = z.infer<typeof instanceFailureSchema>;

/** Why a task failed. */
export const failureSchema = z.discriminatedUnion('code', [
  ...instanceFailureSchema.options,
  z.object({
    code: z.literal('not-drained'),
    /** The timeout that ran out. Null means that the drain could get no further. */
    timeoutMs: countSchema.nullable(),
    left: countSchema,
    /** The first few of the instances that are left. */
    stragglers: z.array(
      z.object({ instance: z.string(), host: nameSchema, failure: instanceFailureSchema.nullable() }),
    ),
  }),
  z.object({ code: z.literal('uncordoned'), host: nameSchema, by: nameSchema }),
  z.object({ code: z.literal('cancelled'), by: nameSchema }),
  z.object({ code: z.literal('superseded'), by: nameSchema }),
  z.object({
    code: z.literal('refused'),
    message: z.string(),
    /** Something that the command names does not exist. */
    missing: z.literal(true).optional(),
    /**
     * The command would do more than its confirmation allows, or the deployment is no longer at the revision that it
     * names.
     */
    stale: z.literal(true).optional(),
    quota: overQuotaSchema.optional(),
  }),
]);
export type Failure = z.infer<typeof failureSchema>;

/** What follows a failed rollout. */
export const sequelSchema = z.discriminatedUnion('step', [
  z.object({
    step: z.enum(['rolling-back', 'rolled-back']),
    revision: countSchema,
    /** The first few of the snapshots from before the update, of disks that the rollback has left alone. */
    snapshots: z.array(z.object({ instance: z.string(), snapshot: nameSchema })).optional(),
  }),
  z.object({ step: z.literal('rollback-failed'), revision: countSchema, failure: failureSchema }),
  z.object({ step: z.literal('paused') }),
]);
export type Sequel = z.infer<typeof sequelSchema>;

export const refused = (message: string): Failure => ({ code: 'refused', message });
export const refusedAsMissing = (message: string): Failure => ({ code: 'refused', message, missing: true });
export const refusedAsStale = (message: string): Failure => ({ code: 'refused', message, stale: true });

export const isMissing = (failure: Failure | null): boolean => failure?.code === 'refused' && failure.missing === true;

/** Whether a new plan, once confirmed, may go ahead where this command was refused. */
export const isStale = (failure: Failure | null): boolean => failure?.code === 'refused' && failure.stale === true;
