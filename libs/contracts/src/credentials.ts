import { z } from 'zod';
import { nameSchema } from './names';
import { token } from './subjects';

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

/** The name of an agent that stands for all of a simulated fleet's hosts. No real host can have it. */
export const ANY_HOST = '*';

/** A prefix on which no other holder may listen. Being allowed to shows whose credentials these are. */
export const badgeOf = (role: Role, name: string): string =>
  `_INBOX_${role}.${name === ANY_HOST ? '_any' : token(name)}`;

/** Operators have the usual one, so that any NATS client works as it comes. Replies to the others are out of their sight. */
export const inboxOf = (role: Role, name: string): string => (role === 'operator' ? '_INBOX' : badgeOf(role, name));

/** The same credentials, as a bearer token for the HTTP API. */
export const tokenFor = ({ role, name, seed }: Credentials): string => `${role}.${name}.${seed}`;

export function readToken(text: string): { role: 'operator' | 'viewer'; name: string; seed: string } | null {
  const [, role, name = '', seed = ''] = /^(operator|viewer)\.(.{1,128})\.(SU[A-Z2-7]{56})$/.exec(text) ?? [];
  return nameSchema.safeParse(name).success ? { role: role as 'operator' | 'viewer', name, seed } : null;
}
