import { z } from 'zod';
import { refusalSchema } from './claims';
import { countSchema, nameSchema } from './names';

const attemptSchema = z.object({ host: nameSchema, error: z.string() });
export type Attempt = z.infer<typeof attemptSchema>;

/** Why a task failed, as a code and facts. The words are made at the edge. */
export const failureSchema = z.discriminatedUnion('code', [
  z.object({
    code: z.literal('unplaced'),
    instance: z.string(),
    refusal: refusalSchema,
    attempts: z.array(attemptSchema),
    oldVmRunning: z.boolean(),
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
  }),
  z.object({ code: z.literal('host-silent'), instance: z.string(), host: nameSchema }),
  z.object({ code: z.literal('superseded'), by: nameSchema }),
  z.object({ code: z.literal('refused'), message: z.string() }),
]);
export type Failure = z.infer<typeof failureSchema>;

export const refused = (message: string): Failure => ({ code: 'refused', message });
