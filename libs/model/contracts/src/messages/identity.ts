import { z } from 'zod';
import { labelSchema, nameSchema } from '../specs/names';
import { token } from './subjects';

/** Who is asking, as a credential or a sign-in proves it. A null team means the whole fleet. */
export const identitySchema = z.object({
  role: z.enum(['operator', 'viewer']),
  name: labelSchema,
  team: nameSchema.nullable(),
});
export type Identity = z.infer<typeof identitySchema>;

/** What is kept of a proven actor, beside its name: its team, and the actor that its message claimed to be. */
export const proofSchema = z.object({ team: nameSchema.nullable(), claimed: labelSchema });
export type Proof = z.infer<typeof proofSchema>;

/** No name starts with an underscore. */
const NO_TEAM = '_';

/**
 * The subjects on which the scheduler's gateway takes commands and queries from senders who are known. Each ends with the
 * usual subject, less its `billet.`.
 */
export const GATEWAY = {
  /** Followed by the role, the team and the name. NATS lets a credential publish only under its own. */
  own: 'billet.as',
  /** For the api, which names its caller in a header. Only a service may publish here. */
  onBehalf: 'billet.for',
} as const;

export const ownPrefixOf = ({ role, team, name }: Identity): string =>
  [GATEWAY.own, role, token(team ?? NO_TEAM), token(name)].join('.');

/** The sender and the usual subject of a message on a credential's own subject. Null if it is no such subject. */
export function readOwnSubject(subject: string): { identity: Identity; usual: string } | null {
  const [role, team, name, ...rest] = subject.split('.').slice(2);
  const plain = (text = ''): string => text.replaceAll('~', '.');
  const identity = identitySchema.safeParse({
    role,
    name: plain(name),
    team: team === NO_TEAM ? null : plain(team),
  }).data;
  return identity ? { identity, usual: ['billet', ...rest].join('.') } : null;
}

export const describeIdentity = ({ role, team }: Pick<Identity, 'role' | 'team'>): string =>
  `${role === 'operator' ? 'An' : 'A'} ${role}${team === null ? '' : ` of team ${team}`}`;
