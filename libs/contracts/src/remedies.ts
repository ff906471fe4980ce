import { z } from 'zod';
import { quotaResourceSchema, sizeSchema } from './cloud-config';
import type { Failure } from './failures';

/** A change after which a request fits. `add-hosts` gives the size of each host. */
export const remedySchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('lower-count'), group: z.string(), count: z.number() }),
  z.object({ kind: z.literal('add-hosts'), az: z.string(), count: z.number(), ...sizeSchema.shape }),
  z.object({ kind: z.literal('raise-quota'), resource: quotaResourceSchema, to: z.number() }),
]);
export type Remedy = z.infer<typeof remedySchema>;

const SHORTAGES = new Set(['no-host', 'quota', 'subnet-full']);

/** The request asks for more room, quota or addresses than there are. */
export const isShortage = (failure: Failure | null): boolean =>
  failure?.code === 'unplaced' ? SHORTAGES.has(failure.refusal.code) : failure?.code === 'refused' && !!failure.quota;
