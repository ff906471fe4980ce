import { GATEWAY, type Identity, identitySchema, inboxOf, ownPrefixOf, readOwnSubject } from '@billet/contracts';
import { headers, type Msg, type MsgHdrs } from '@nats-io/transport-node';
import { WAITING_HEADER } from './wire';

/* How a message reaches the gateway, and how the gateway knows whose it is. */

export interface Sender {
  readonly identity: Identity;
  /** What vouches for the identity: the connection's own credentials, or a service that has checked its caller. */
  readonly by: 'credentials' | 'service';
}

export interface Destination {
  readonly subject: string;
  readonly labels?: MsgHdrs;
}

const CALLER_HEADER = 'Billet-Caller';

/** An identity as a header's value, which has to be ASCII. */
export const identityText = (identity: Identity): string =>
  Buffer.from(JSON.stringify(identitySchema.parse(identity))).toString('base64url');

export function readIdentityText(text: string): Identity | null {
  try {
    return identitySchema.parse(JSON.parse(Buffer.from(text, 'base64url').toString()));
  } catch {
    return null;
  }
}

export function throughGateway({ identity, by }: Sender, usual: string): Destination {
  const rest = usual.slice('billet'.length);
  if (by === 'credentials') return { subject: ownPrefixOf(identity) + rest };
  const labels = headers();
  labels.set(CALLER_HEADER, identityText(identity));
  return { subject: GATEWAY.onBehalf + rest, labels };
}

/**
 * The sender of a message to the gateway, and the subject that it stands for. Null if it has none, or asks to be answered
 * anywhere but in its own inbox.
 */
export function senderOf({ subject, reply, headers: labels }: Msg): { identity: Identity; usual: string } | null {
  if (subject.startsWith(`${GATEWAY.onBehalf}.`)) {
    const identity = readIdentityText(labels?.get(CALLER_HEADER) ?? '');
    return identity && { identity, usual: `billet${subject.slice(GATEWAY.onBehalf.length)}` };
  }
  const own = readOwnSubject(subject);
  if (!own) return null;
  const { role, name, team } = own.identity;
  const isOwn = (answerAt = ''): boolean => answerAt === '' || answerAt.startsWith(`${inboxOf(role, name, team)}.`);
  return isOwn(reply) && isOwn(labels?.get(WAITING_HEADER)) ? own : null;
}
