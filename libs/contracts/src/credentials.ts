import { z } from 'zod';

export const ROLES = ['operator', 'viewer', 'service', 'host', 'balancer'] as const;
export type Role = (typeof ROLES)[number];

/** The file that `billet issue-credentials` writes. */
export const credentialsSchema = z.object({
  format: z.literal(1),
  role: z.enum(ROLES),
  name: z.string(),
  /** Null: the local cluster, whose port changes. */
  url: z.string().nullable(),
  /** An NKey's. The servers have only its public half. */
  seed: z.string(),
  /** The prefix under which it may get replies. */
  inbox: z.string(),
  /** PEM. It vouches for the bus and for the store. */
  ca: z.string().nullable(),
  /** Only a service has it. */
  store: z.string().nullable(),
  /** HOST:PORT. An agent keeps its guests from these. */
  offLimits: z.array(z.string()),
});
export type Credentials = z.infer<typeof credentialsSchema>;
