import { z } from 'zod';
import { eventFilterSchema, timeSchema } from '../events/event-filters';
import type { Role } from '../messages/credentials';
import type { HttpBinding } from '../messages/http';
import { LIMITS } from '../specs/limits';
import { countSchema, nameSchema } from '../specs/names';
import { logLineSchema, taskViewSchema } from '../views/views';

type ItemOf<List> = List extends readonly (infer Item)[] ? Item : never;

export interface QueryRecord<Body extends z.ZodObject, Reply extends z.ZodType> {
  readonly summary: string;
  /** The least role that may ask it, on the bus and over HTTP. An operator may ask whatever a viewer may. */
  readonly role: Exclude<Role, 'balancer'>;
  /** Each `{field}` in it is a field of the body. */
  readonly subject: string;
  readonly body: Body;
  readonly reply: Reply;
  readonly http?: readonly HttpBinding<ItemOf<z.infer<Reply>>>[];
}

/** Makes the record of a query. It is a function so that the types of the body and the reply are inferred. */
export const defineQuery = <Body extends z.ZodObject, Reply extends z.ZodType>(
  record: QueryRecord<Body, Reply>,
): QueryRecord<Body, Reply> => record;

/* The fields and bodies that several queries share. */

export const nothing = z.object({});
/** Null: all deployments. */
export const anyDeployment = nameSchema.nullable().default(null);
/** The queries on all deployments can be narrowed to some. */
export const whichDeployments = {
  deployment: anyDeployment,
  among: z.array(nameSchema).optional().describe('With no deployment named: only these.'),
};
export const base64 = z.string().max(Math.ceil(LIMITS.chunkBytes / 3) * 4);
/** Milliseconds since 1970. Null: now. */
export const at = timeSchema.nullable().default(null);
export const limit = countSchema.min(1).max(100_000).default(100);
export const taskQuery = z.object({ id: nameSchema, after: countSchema.default(0) });
export const taskReply = z
  .object({
    task: taskViewSchema,
    log: z.array(logLineSchema),
    /** Send it back as `after` to get only newer lines. */
    version: countSchema,
  })
  .nullable();
export const eventsQuery = eventFilterSchema.extend({
  /** Start after this version. Null: give the newest. */
  after: countSchema.nullable().default(null),
  limit,
});
