import { z } from 'zod';
import { quotaResourceSchema, sizeSchema } from '../specs/cloud-config';

/** A change after which a request fits. `add-hosts` gives the size of each host. */
export const remedySchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('lower-count'), group: z.string(), count: z.number() }),
  z.object({ kind: z.literal('add-hosts'), az: z.string(), count: z.number(), ...sizeSchema.shape }),
  z.object({
    kind: z.literal('raise-quota'),
    resource: quotaResourceSchema,
    to: z.number(),
    team: z.string().optional(),
  }),
]);
export type Remedy = z.infer<typeof remedySchema>;
