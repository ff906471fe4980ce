import {
  COMMAND_QUEUES,
  envelopeSchema,
  eventSubject,
  NOTICES,
  problemSchema,
  QUERIES,
  VERSION,
} from '@billet/contracts';
import { z } from 'zod';
import { Components } from './components';

const errorSchema = z.object({
  error: z.object({
    code: z.enum(['bad-input', 'refused', 'malformed', 'internal']),
    message: z.string(),
    problems: z.array(problemSchema).optional(),
  }),
});

const feedSchema = z.object({
  stream: z.string(),
  version: z.int(),
  events: z.array(z.looseObject({ type: z.string(), ...envelopeSchema.shape })),
});

const BETWEEN_SERVICES = /^billet\.(claims|host|agents?|health|replicas?)\./;
const SENT_TO_CLIENTS = new Set(['task', 'endpoints']);

/** Describes the bus from Billet's side: it receives commands and queries, and sends the rest. */
export function asyncApiDocument(): object {
  const components = new Components();
  const channels: Record<string, object> = {};
  const operations: Record<string, object> = {};
  const add = (
    id: string,
    subject: string,
    action: 'send' | 'receive',
    body: z.ZodType,
    summary: string,
    reply?: z.ZodType,
  ): void => {
    const fields = Array.from(
      subject.matchAll(/\{(\w+)\}/g),
      ([, field = '']) => [field, { description: 'A dot in it is written ~.' }] as const,
    );
    const payload = components.of(body, action === 'send' ? 'output' : 'input');
    channels[id] = {
      address: subject,
      parameters: fields.length > 0 ? Object.fromEntries(fields) : undefined,
      messages: { [id]: { payload } },
    };
    if (reply) {
      const answer = {
        oneOf: [components.of(z.object({ result: reply }), 'output'), { $ref: '#/components/schemas/ErrorReply' }],
      };
      channels[`${id}Reply`] = { address: null, messages: { [`${id}Reply`]: { payload: answer } } };
    }
    operations[id] = {
      action,
      summary,
      channel: { $ref: `#/channels/${id}` },
      tags: [{ name: BETWEEN_SERVICES.test(subject) ? 'between services' : 'public' }],
      reply: reply && { channel: { $ref: `#/channels/${id}Reply` } },
    };
  };
  for (const [name, { subject, body }] of Object.entries(COMMAND_QUEUES))
    add(`${name}Command`, subject, 'receive', body, 'Publish it again, unchanged, until its task is published.');
  for (const [name, { subject, body, reply }] of Object.entries(QUERIES))
    add(
      `${name}Query`,
      subject,
      'receive',
      body,
      'Request and reply. A long reply comes in Billet-Parts parts.',
      reply,
    );
  for (const [name, { subject, body }] of Object.entries(NOTICES))
    add(`${name}Notice`, subject, SENT_TO_CLIENTS.has(name) ? 'send' : 'receive', body, 'At most once.');
  add('fleetEvents', eventSubject(null), 'send', feedSchema, 'Events, once they are stored.');
  add('deploymentEvents', eventSubject('{deployment}'), 'send', feedSchema, 'Events, once they are stored.');
  components.schemas.ErrorReply = components.of(errorSchema, 'output');
  return {
    asyncapi: '3.0.0',
    info: { title: "Billet's bus", version: VERSION },
    defaultContentType: 'application/json',
    servers: { bus: { host: 'localhost:4222', protocol: 'nats' } },
    channels,
    operations,
    components: { schemas: components.schemas },
  };
}
