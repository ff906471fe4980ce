import { z } from 'zod';
import { countSchema, labelSchema, nameSchema } from '../specs/names';
import { type Identity, identitySchema } from './identity';
import { token } from './subjects';

export const ROLES = ['operator', 'viewer', 'service', 'host', 'balancer'] as const;
export type Role = (typeof ROLES)[number];

/** The file that `billet issue-credentials` writes. */
export const credentialsSchema = z.object({
  format: z.literal(1),
  role: z.enum(ROLES),
  name: z.string(),
  /** Absent for credentials that reach the whole fleet. */
  team: nameSchema.optional(),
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
export const badgeOf = (role: Role, name: string, team: string | null = null): string =>
  `_INBOX_${team === null ? '' : `team.${token(team)}.`}${role}.${name === ANY_HOST ? '_any' : token(name)}`;

/**
 * Where a holder gets replies. Fleet-wide operators use the standard `_INBOX`, so that any NATS client works unchanged. Other
 * holders have a private prefix, which operators cannot read.
 */
export const inboxOf = (role: Role, name: string, team: string | null = null): string =>
  role === 'operator' && team === null ? '_INBOX' : badgeOf(role, name, team);

/** Undefined for the credentials of a service, a host or a balancer. */
export const identityIn = ({ role, name, team }: Pick<Credentials, 'role' | 'name' | 'team'>): Identity | undefined =>
  role === 'operator' || role === 'viewer' ? { role, name, team: team ?? null } : undefined;

/** The same credentials, as a bearer token for the HTTP API. */
export const tokenFor = ({ role, name, team, seed }: Credentials): string =>
  `${team === undefined ? '' : `${team}/`}${role}.${name}.${seed}`;

export function readToken(text: string): (Identity & { seed: string }) | null {
  const [, team = null, role, name, seed = ''] =
    /^(?:([^/]{1,128})\/)?(operator|viewer)\.(.{1,128})\.(SU[A-Z2-7]{56})$/.exec(text) ?? [];
  const identity = identitySchema.extend({ name: nameSchema }).safeParse({ role, name, team }).data;
  return identity ? { ...identity, seed } : null;
}

/** A change to the register of credentials, for the audit log. `actor` is the user who ran the command. */
export const credentialChangeSchema = z.object({
  id: nameSchema,
  at: countSchema,
  actor: labelSchema,
  command: z.enum(['issue-credentials', 'rotate-credentials', 'revoke-credentials']),
  team: nameSchema.nullable(),
  detail: z.string().max(500),
});
export type CredentialChange = z.infer<typeof credentialChangeSchema>;
