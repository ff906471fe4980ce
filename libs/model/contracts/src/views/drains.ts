import { z } from 'zod';
import { instanceFailureSchema } from './failures';
import { countSchema, nameSchema } from '../specs/names';
import { migrationViewSchema } from './migrations';

/** What becomes of an instance whose disk is on the host. */
export const diskPolicySchema = z.enum(['block', 'move', 'in-place']);
export type DiskPolicy = z.infer<typeof diskPolicySchema>;

/**
 * What a deployment needs to know of a drain. A null task means that the drain has ended, and the instances that it
 * stopped in place stay stopped.
 */
export const drainTermsSchema = z.object({
  task: nameSchema.nullable(),
  actor: z.string(),
  force: z.boolean(),
  disks: diskPolicySchema,
  /** For a host that stays in use: the only VMs to move, which a consolidation shifts to make room. */
  only: z.array(nameSchema).optional(),
  /** Migrate VMs, even if the cloud config has live migration off. */
  live: z.literal(true).optional(),
});
export type DrainTerms = z.infer<typeof drainTermsSchema>;

/** An instance that a drain has not finished with. */
export const stragglerSchema = z.object({
  /** DEPLOYMENT/GROUP/INDEX. */
  instance: z.string(),
  host: nameSchema,
  /**
   * `rollout`: a rollout is about to replace its VM anyway. `resting`: it is stopped in place. `stuck`: it needs an
   * operator.
   */
  state: z.enum(['moving', 'rollout', 'resting', 'waiting', 'stuck']),
  failure: instanceFailureSchema.nullable(),
});
export type Straggler = z.infer<typeof stragglerSchema>;

/** A VM, and the host that a consolidation has kept room on for its successor. */
export const targetSchema = z.object({ vm: nameSchema, to: nameSchema });

export const drainStatusSchema = z.object({
  deployment: nameSchema,
  /** The version of the newest bulletin that the deployment has acted on. `version` is that of its own stream. */
  bulletin: countSchema,
  version: countSchema,
  stragglers: z.array(stragglerSchema),
  migrations: z.array(migrationViewSchema).optional(),
});
export type DrainStatus = z.infer<typeof drainStatusSchema>;
