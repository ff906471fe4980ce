import { VERSION } from '@billet/contracts';
import { z } from 'zod';
import { pagingSchema, problemDetailsSchema, waitSchema } from './bodies';
import { Components } from './components';
import { hasBody, paramsOf, type Route } from './route';
import { ROUTES } from './routes';

export const startsTask = ({ action }: Route): boolean =>
  action.kind === 'command' || (action.kind === 'multi-step' && action.name === 'uploadImage');

/** What the query string may have beside the route's own input. */
export const controlsOf = (route: Route): z.ZodRawShape => ({
  ...(route.order && pagingSchema.shape),
  ...(startsTask(route) && waitSchema.shape),
});

const YAML = { 'application/yaml': { schema: { type: 'string' } } };

const header = (description: string): object => ({ description, schema: { type: 'string' } });

/** A route's tag is that of the first pattern that its path matches. Generated clients name their classes by tags. */
const TAGS = [
  ['instances', /\/(instances|groups|vms|tunnels|budgets|endpoints)\b/],
  ['deployments', /^\/(deployments|plans|interpolations)\b/],
  ['operations', /^\/(session|search|tasks|events|streams|doctor|parked|restore)\b/],
] as const;

const tagOf = ({ path }: Route): string => TAGS.find(([, pattern]) => pattern.test(path))?.[0] ?? 'fleet';

function operationOf(route: Route, components: Components): object {
  const params = paramsOf(route);
  const rest = Object.entries<z.ZodType>(route.input.shape).filter(([name]) => !params.includes(name));
  const inQuery = [...(hasBody(route) ? [] : rest), ...Object.entries(controlsOf(route))] as [string, z.ZodType][];
  const parameter = (name: string, place: string, required: boolean, schema: z.ZodType): object => ({
    name,
    in: place,
    required,
    schema: components.of(schema, 'input'),
    description: ['at', 'since', 'until'].includes(name)
      ? 'Milliseconds since 1970. An ISO 8601 time with its zone is taken too.'
      : schema.description,
  });
  const content = route.binary
    ? { 'application/octet-stream': {} }
    : hasBody(route) && {
        'application/json': { schema: components.of(z.strictObject(Object.fromEntries(rest)), 'input') },
        ...(route.yaml && YAML),
      };
  const media = route.path === '/events/stream' ? 'text/event-stream' : 'application/json';
  const answer = (description: string, headers?: object): object => ({
    description,
    headers,
    content: { [media]: { schema: components.of(route.output, 'output') }, ...(route.givesYaml && YAML) },
  });
  return {
    operationId: `${route.method.toLowerCase()}${route.path.replace(/\W+(\w?)/g, (_, first: string) => first.toUpperCase())}`,
    summary: route.summary,
    description: route.teams
      ? route.role === 'operator'
        ? "It needs an operator's token."
        : undefined
      : `It needs a fleet-wide ${route.role}'s token.`,
    tags: [tagOf(route)],
    parameters: [
      ...params.map((name) =>
        parameter(name, 'path', true, name === 'revision' || name === 'number' ? z.int().min(1) : z.string()),
      ),
      ...inQuery.map(([name, schema]) => parameter(name, 'query', !schema.safeParse(undefined).success, schema)),
      ...(startsTask(route) ? [{ $ref: '#/components/parameters/IdempotencyKey' }] : []),
    ],
    requestBody: content ? { content } : undefined,
    responses: {
      ...(startsTask(route)
        ? {
            200: answer('The task is done.'),
            202: answer('The task is stored, and running.', { Location: header('The task.') }),
          }
        : { 200: answer('The answer.', route.order && { Link: header('The next page, as rel="next".') }) }),
      429: { $ref: '#/components/responses/Later' },
      default: { $ref: '#/components/responses/Problem' },
    },
  };
}

export function openApiDocument(): object {
  const components = new Components();
  const paths: Record<string, Record<string, object>> = {};
  for (const route of ROUTES)
    (paths[`/v1${route.path}`] ??= {})[route.method.toLowerCase()] = operationOf(route, components);
  const content = { 'application/problem+json': { schema: components.of(problemDetailsSchema, 'output') } };
  return {
    openapi: '3.1.0',
    info: { title: 'Billet', version: VERSION },
    servers: [{ url: '/' }],
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      parameters: {
        IdempotencyKey: {
          name: 'Idempotency-Key',
          in: 'header',
          ...header('With the same key, a command is carried out once.'),
        },
      },
      responses: {
        Problem: { description: 'It was refused, or it failed.', content },
        Later: {
          description: 'Too many requests, or an eviction that cannot be allowed now.',
          headers: { 'Retry-After': header('Seconds.') },
          content,
        },
      },
      schemas: components.schemas,
    },
  };
}
