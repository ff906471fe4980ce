import { z } from 'zod';
import type { HttpBinding } from '../messages/http';
import { labelSchema, nameSchema } from '../specs/names';
import { confirmationSchema } from '../views/confirmation';

/**
 * How long a command's task stays open. `instant`: until the command is stored. `lasting`: until what it asks for has
 * happened. `rollout`: until the whole deployment matches a spec. Only a rollout can be paused or cancelled.
 */
export type TaskKind = 'instant' | 'lasting' | 'rollout';

/** The query that gives a command's plan. Null for a command that neither stops a VM nor lets go of a disk. */
export type PlanQuery = 'plan' | 'changePlan' | 'fleetPlan' | 'consolidation' | 'rebalancing' | null;

const envelope = {
  /** Chosen by the sender. It names the task, and makes sending again safe. */
  id: nameSchema,
  actor: labelSchema.default('unknown'),
};

type SchemaOf<Type extends string, Fields> = z.ZodObject<
  typeof envelope & { type: z.ZodLiteral<Type> } & Fields,
  z.core.$strict
>;

interface Definition<Type extends string, Fields, Plan extends PlanQuery> {
  readonly summary: string;
  /** A field added after a release must have no default, or the digest of a resent command would change. */
  readonly fields: Fields;
  readonly http: readonly HttpBinding[];
  readonly task: TaskKind;
  readonly plan: Plan;
  /** The task's description, as `billet tasks` lists it. */
  readonly describe: (command: z.infer<SchemaOf<Type, Fields>>) => string;
}

export interface CommandRecord<Type extends string, Fields, Plan extends PlanQuery> extends Definition<
  Type,
  Fields,
  Plan
> {
  readonly type: Type;
  readonly schema: SchemaOf<Type, Fields>;
}

/** Makes the record of a command. Every command is an operator's, and is sent on the subject of its queue. */
export function defineCommand<Type extends string, Fields extends z.ZodRawShape, Plan extends PlanQuery>(
  type: Type,
  definition: Definition<Type, Fields, Plan>,
): CommandRecord<Type, Fields, Plan> {
  const schema = z.strictObject({ ...envelope, type: z.literal(type), ...definition.fields });
  return { ...definition, type, schema };
}

/** Ignore the floor, for as long as the task runs. */
export const forceField = z.boolean().default(false);

/** From a plan of the command, which is then refused if it would do more than that plan showed. */
export const confirmationField = confirmationSchema.optional();
