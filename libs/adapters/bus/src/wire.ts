import {
  BadInput,
  bug,
  LIMITS,
  messageOf,
  NotFound,
  problemSchema,
  PROTOCOL,
  Refused,
  subjectFor,
} from '@billet/contracts';
import { headers, type Msg } from '@nats-io/transport-node';
import { z } from 'zod';
import { Forbidden, Unanswered } from './errors';

/* How messages and replies look on the bus. */

/** The number of parts of a reply that is too large for one message. They are joined in order. */
export const PARTS_HEADER = 'Billet-Parts';
export const PART_BYTES = 900_000;
/** A subject that the sender of a query listens on for as long as it waits. */
export const WAITING_HEADER = 'Billet-Waiting';

/** On a queued command: its proven sender, signed by the gateway. */
export const PROOF_HEADER = 'Billet-Proof';

/** A result that a worker thread has already turned into JSON, since that takes long for a large one. */
export class Encoded {
  constructor(readonly json: Uint8Array) {}
}

/** The asker picks such a subject, and must not use that to make this service publish where the asker may not. */
export const isReplySubject = (subject: string): boolean => !/^(billet\.|\$)|[\s*>]/.test(subject);

/** A message that can never be understood, so that delivering it again is pointless. */
export class Malformed extends Error {}

export interface Channel<Body> {
  readonly subject: string;
  readonly body: z.ZodType<Body>;
}

interface Message {
  readonly subject: string;
  readonly data: Uint8Array;
  string(): string;
}

export function parse(message: Message): unknown {
  if (message.data.length > LIMITS.messageBytes)
    throw new Malformed(`The message is over the limit of ${LIMITS.messageBytes / 2 ** 20} MiB.`);
  try {
    return JSON.parse(message.string() || '{}');
  } catch {
    // The parser's own message would quote the text, which may be a manifest.
    throw new Malformed('The message is not JSON.');
  }
}

function withoutVersion(json: unknown): unknown {
  if (typeof json !== 'object' || json === null || !('v' in json)) return json;
  const { v, ...body } = json;
  if (v === PROTOCOL) return body;
  throw new Malformed(
    `The message's "v" is not ${PROTOCOL}, the only version of the protocol that this Billet speaks.`,
  );
}

/** Stops zod at the first fault, or a list of a million bad entries would cost a million issues. */
const STOP_AT_FIRST_FAULT: object = { abortEarly: true };

/**
 * Checks a message against its schema and its subject. The two have to agree, or one host's credentials could speak for
 * another host.
 */
export function check<Body extends object>(
  { subject, body: schema }: Channel<Body>,
  sentOn: string,
  json: unknown,
): Body {
  const { data, error } = schema.safeParse(withoutVersion(json), STOP_AT_FIRST_FAULT);
  if (error)
    throw new Malformed(
      error.issues
        .slice(0, 10)
        .map(({ path, message: fault }) => `${path.join('.') || 'message'}: ${fault}`.slice(0, 300))
        .join('; '),
    );
  if (subjectFor(subject, data) !== sentOn)
    throw new Malformed(`This message belongs on ${subjectFor(subject, data)}.`);
  return data;
}

export const decode = <Body extends object>(channel: Channel<Body>, message: Message): Body =>
  check(channel, message.subject, parse(message));

const replySchema = z.object({
  result: z.unknown().optional(),
  error: z
    .object({
      code: z.string(),
      message: z.string(),
      problems: z.array(problemSchema).optional(),
      missing: z.boolean().optional(),
      /** From the gateway: the sender's role does not allow this, or the service behind it gave no answer. */
      forbidden: z.boolean().optional(),
      unanswered: z.boolean().optional(),
    })
    .optional(),
});

export type Envelope = z.infer<typeof replySchema>;

export function errorEnvelope(error: unknown): Envelope {
  const message = messageOf(error);
  if (error instanceof BadInput) return { error: { code: 'bad-input', message, problems: [...error.problems] } };
  if (error instanceof NotFound) return { error: { code: 'refused', message, missing: true } };
  return {
    error: {
      code: error instanceof Refused ? 'refused' : error instanceof Malformed ? 'malformed' : 'internal',
      message,
    },
  };
}

/** The gateway passes on two more kinds of error, since its senders act on them. */
export function gatewayEnvelope(error: unknown): Envelope {
  const { error: body = bug('an error has no envelope') } = errorEnvelope(error);
  return {
    error: {
      ...body,
      ...(error instanceof Forbidden && { forbidden: true }),
      ...(error instanceof Unanswered && { unanswered: true }),
    },
  };
}

export function unwrap(text: string): unknown {
  const { result, error } = replySchema.parse(JSON.parse(text));
  if (!error) return result;
  if (error.problems) throw new BadInput(error.problems);
  if (error.code === 'malformed') throw new Malformed(error.message);
  if (error.forbidden) throw new Forbidden(error.message);
  if (error.unanswered) throw new Unanswered('', true, error.message);
  if (error.missing) throw new NotFound(error.message);
  throw error.code === 'refused' ? new Refused(error.message) : new Error(error.message);
}

export function respond(message: Msg, envelope: Envelope): void {
  if (!isReplySubject(message.reply ?? '')) return;
  const { result } = envelope;
  const bytes =
    result instanceof Encoded
      ? Buffer.concat([Buffer.from('{"result":'), result.json, Buffer.from('}')])
      : Buffer.from(JSON.stringify(envelope));
  const count = Math.ceil(bytes.length / PART_BYTES);
  if (count === 1) return void message.respond(bytes);
  const parts = headers();
  parts.set(PARTS_HEADER, String(count));
  for (let part = 0; part < count; part++) {
    message.respond(bytes.subarray(part * PART_BYTES, (part + 1) * PART_BYTES), { headers: parts });
  }
}
