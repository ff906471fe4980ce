import { BadInput, messageOf, problemSchema, Refused, subjectFor } from '@billet/contracts';
import { headers, type Msg } from '@nats-io/transport-node';
import { z } from 'zod';

/* How messages and replies look on the bus. */

/** A reply too large for one message comes in this many, to be joined in order. */
export const PARTS_HEADER = 'Billet-Parts';
export const PART_BYTES = 900_000;

/** It will never be understood, however often it comes. */
export class Malformed extends Error {}

export interface Channel<Body> {
  readonly subject: string;
  readonly body: z.ZodType<Body>;
}

/** The subject has to agree with the body, or credentials for one host's subjects could speak for another's. */
export function decode<Body extends object>(
  { subject, body: schema }: Channel<Body>,
  message: { subject: string; string(): string },
): Body {
  let json: unknown;
  try {
    json = JSON.parse(message.string() || '{}');
  } catch {
    // The parser's own message would quote the text, which may be a manifest.
    throw new Malformed('The message is not JSON.');
  }
  const { data, error } = schema.safeParse(json);
  if (error)
    throw new Malformed(
      error.issues
        .slice(0, 10)
        .map(({ path, message: fault }) => `${path.join('.') || 'message'}: ${fault}`)
        .join('; '),
    );
  if (subjectFor(subject, data) !== message.subject)
    throw new Malformed(`This message belongs on ${subjectFor(subject, data)}.`);
  return data;
}

const replySchema = z.object({
  result: z.unknown().optional(),
  error: z.object({ code: z.string(), message: z.string(), problems: z.array(problemSchema).optional() }).optional(),
});

export type Envelope = z.infer<typeof replySchema>;

export function errorEnvelope(error: unknown): Envelope {
  const message = messageOf(error);
  if (error instanceof BadInput) return { error: { code: 'bad-input', message, problems: [...error.problems] } };
  return {
    error: {
      code: error instanceof Refused ? 'refused' : error instanceof Malformed ? 'malformed' : 'internal',
      message,
    },
  };
}

export function unwrap(text: string): unknown {
  const { result, error } = replySchema.parse(JSON.parse(text));
  if (!error) return result;
  if (error.problems) throw new BadInput(error.problems);
  if (error.code === 'malformed') throw new Malformed(error.message);
  throw error.code === 'refused' ? new Refused(error.message) : new Error(error.message);
}

export function respond(message: Msg, envelope: Envelope): void {
  const bytes = Buffer.from(JSON.stringify(envelope));
  const count = Math.ceil(bytes.length / PART_BYTES);
  if (count === 1) return void message.respond(bytes);
  const parts = headers();
  parts.set(PARTS_HEADER, String(count));
  for (let part = 0; part < count; part++) {
    message.respond(bytes.subarray(part * PART_BYTES, (part + 1) * PART_BYTES), { headers: parts });
  }
}
