import { z } from 'zod';
import { rangeSchema } from './addresses';
import { hashSchema, nameSchema } from './names';

export const INGRESS_PROTOCOLS = ['tcp', 'udp', 'icmp'] as const;

const portSchema = z.int().min(1).max(65_535);

const ruleSchema = z.object({
  protocol: z.enum(INGRESS_PROTOCOLS),
  /** Each is a first and a last port. Empty for ICMP. */
  ports: z.array(z.tuple([portSchema, portSchema])),
  groups: z.array(z.object({ deployment: nameSchema, group: nameSchema })),
  ranges: z.array(rangeSchema),
});
export type IngressRule = z.infer<typeof ruleSchema>;

/** Who may open a connection to a group's VMs. */
export const ingressSchema = z.object({
  /** The hash of the rest, by which a host says which rules are in force. */
  hash: hashSchema,
  rules: z.array(ruleSchema),
  /** Where load balancers may connect from, to whichever port the VM is balanced on. */
  balancers: z.array(rangeSchema),
});
export type Ingress = z.infer<typeof ingressSchema>;
