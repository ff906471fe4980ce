import { z } from 'zod';
import { nameSchema } from './names';

/** What `billet simulate` can do to a simulated VM or host. */
export const simulatedFaultSchema = z.object({
  action: z.enum(['crash', 'unhealthy', 'healthy', 'host-off', 'host-cut', 'host-on']),
  host: nameSchema,
  /** Null for the actions on a host. */
  vm: nameSchema.nullable().default(null),
});
export type SimulatedFault = z.infer<typeof simulatedFaultSchema>;

export const SIMULATION_QUERIES = {
  simulate: { subject: 'billet.admin.simulate', body: simulatedFaultSchema, reply: z.object({}) },
} as const;
