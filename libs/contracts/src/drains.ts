import { z } from 'zod';
import { setbackSchema } from './failures';
import { countSchema, nameSchema } from './names';

/** What becomes of an instance whose disk is on the host. */
export const diskPolicySchema = z.enum(['block', 'move', 'in-place']);
export type DiskPolicy = z.infer<typeof diskPolicySchema>;

/** What a deployment needs to know of a drain. With no task it has ended, and what it stopped in place stays stopped. */
export const drainTermsSchema = z.object({
  task: nameSchema.nullable(),
  actor: z.string(),
  force: z.boolean(),
  disks: diskPolicySchema,
  /** On a host that stays in use: the VMs that a consolidation shifts off it, to make room. */
  only: z.array(nameSchema).optional(),
});
export type DrainTerms = z.infer<typeof drainTermsSchema>;

/** An instance that a drain has not finished with. */
export const stragglerSchema = z.object({
  /** DEPLOYMENT/GROUP/INDEX. */
  instance: z.string(),
  host: nameSchema,
  /** `rollout`: one is about to replace it anyway. `resting`: stopped in place. `stuck`: it needs an operator. */
  state: z.enum(['moving', 'rollout', 'resting', 'waiting', 'stuck']),
  failure: setbackSchema.nullable(),
});
export type Straggler = z.infer<typeof stragglerSchema>;

/** A VM, and the host that a consolidation has kept room on for its successor. */
export const targetSchema = z.object({ vm: nameSchema, to: nameSchema });

export const drainStatusSchema = z.object({
  deployment: nameSchema,
  /** The version of the newest bulletin that it has acted on, and of its own stream. */
  bulletin: countSchema,
  version: countSchema,
  stragglers: z.array(stragglerSchema),
});
export type DrainStatus = z.infer<typeof drainStatusSchema>;
