import { z } from 'zod';
import { nameSchema } from '../specs/names';

export const SIMULATED_VM_ACTIONS = ['crash', 'reboot', 'unhealthy', 'healthy'] as const;
export const SIMULATED_HOST_ACTIONS = ['host-off', 'host-cut', 'host-on', 'disk-full', 'disk-free'] as const;

/** What `billet simulate` can do to a simulated VM or host. */
export const simulatedFaultSchema = z.object({
  action: z.enum([...SIMULATED_VM_ACTIONS, ...SIMULATED_HOST_ACTIONS]),
  host: nameSchema,
  /** Null for the actions on a host. */
  vm: nameSchema.nullable().default(null),
});
export type SimulatedFault = z.infer<typeof simulatedFaultSchema>;
