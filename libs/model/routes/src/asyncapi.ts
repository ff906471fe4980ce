import {
  COMMAND_QUEUES,
  envelopeSchema,
  eventSubject,
  NOTICES,
  problemSchema,
  QUERIES,
  type Role,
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

interface Message {
  readonly subject: string;
  readonly body: z.ZodType;
  readonly reply?: z.ZodType;
  readonly summary: string;
  /** The least role that may send it, for a command or a query. */
  readonly role?: Role;
}

const isPublic = (subject: string, role?: Role): boolean =>
  role ? role === 'viewer' || role === 'operator' : !BETWEEN_SERVICES.test(subject);

/** Describes the bus from Billet's side: it receives commands and queries, and sends the rest. */
export function asyncApiDocument(): object {
  const components = new Components();
  const channels: Record<string, object> = {};
  const operations: Record<string, object> = {};
  const add = (id: string, action: 'send' | 'receive', { subject, body, reply, summary, role }: Message): void => {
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
      description: role && `It needs the role ${role}.${reply ? ' A long reply comes in Billet-Parts parts.' : ''}`,
      channel: { $ref: `#/channels/${id}` },
      tags: [{ name: isPublic(subject, role) ? 'public' : 'between services' }],
      reply: reply && { channel: { $ref: `#/channels/${id}Reply` } },
    };
  };
  const ofCommands = {
    summary: 'Publish it again, unchanged, until its task is published.',
    role: 'operator',
  } as const;
  for (const [name, queue] of Object.entries(COMMAND_QUEUES))
    add(`${name}Command`, 'receive', { ...queue, ...ofCommands });
  for (const [name, query] of Object.entries(QUERIES)) add(`${name}Query`, 'receive', query);
  for (const [name, notice] of Object.entries(NOTICES))
    add(`${name}Notice`, SENT_TO_CLIENTS.has(name) ? 'send' : 'receive', { ...notice, summary: 'At most once.' });
  const feed = { body: feedSchema, summary: 'Events, once they are stored.' };
  add('fleetEvents', 'send', { ...feed, subject: eventSubject(null) });
  add('deploymentEvents', 'send', { ...feed, subject: eventSubject('{deployment}') });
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
