import { z } from 'zod';
import { nameSchema } from '../specs/names';
import { token } from './subjects';

export const ROLES = ['operator', 'viewer', 'service', 'host', 'balancer'] as const;
export type Role = (typeof ROLES)[number];

/** The file that `billet issue-credentials` writes. */
export const credentialsSchema = z.object({
  format: z.literal(1),
  role: z.enum(ROLES),
  name: z.string(),
  /** The bus's URL. Null for a local cluster, whose port changes. */
  url: z.string().nullable(),
  /** The private seed of an NKey. The servers have only the public key. */
  seed: z.string(),
  /** The subject prefix under which the holder may get replies. */
  inbox: z.string(),
  /** The certificate authority of the bus and the store, in PEM. */
  ca: z.string().nullable(),
  /** The store's URL. Only a service's credentials have it. */
  store: z.string().nullable(),
  /** The HOST:PORT addresses of the control plane, which an agent keeps its guests from reaching. */
  offLimits: z.array(z.string()),
});
export type Credentials = z.infer<typeof credentialsSchema>;

/** The name of an agent that stands for all of a simulated fleet's hosts. No real host can have it. */
export const ANY_HOST = '*';

/**
 * A subject prefix that only this holder may subscribe to. The api subscribes to it to learn whose token it was given.
 */
export const badgeOf = (role: Role, name: string): string =>
  `_INBOX_${role}.${name === ANY_HOST ? '_any' : token(name)}`;

/**
 * Where a holder gets replies. Operators use the standard `_INBOX`, so that any NATS client works unchanged. Other
 * roles have a private prefix, which operators cannot read.
 */
export const inboxOf = (role: Role, name: string): string => (role === 'operator' ? '_INBOX' : badgeOf(role, name));

/** The same credentials, as a bearer token for the HTTP API. */
export const tokenFor = ({ role, name, seed }: Credentials): string => `${role}.${name}.${seed}`;

export function readToken(text: string): { role: 'operator' | 'viewer'; name: string; seed: string } | null {
  const [, role, name = '', seed = ''] = /^(operator|viewer)\.(.{1,128})\.(SU[A-Z2-7]{56})$/.exec(text) ?? [];
  return nameSchema.safeParse(name).success ? { role: role as 'operator' | 'viewer', name, seed } : null;
}
