import {
  type Command,
  deploymentCommandSchema,
  fleetCommandSchema,
  fleetPlanSchema,
  bug,
  planSchema,
  QUERIES,
  type QueryName,
  type Reply,
  taskViewSchema,
} from '@billet/contracts';
import { z } from 'zod';

export type Method = 'GET' | 'POST' | 'PUT' | 'DELETE';
export type ApiRole = 'viewer' | 'operator';

/** Requests that are more than one message on the bus. */
export type MultiStep =
  | 'session'
  | 'deployment'
  | 'fleet'
  | 'images'
  | 'uploadImage'
  | 'cloudConfig'
  | 'manifest'
  | 'interpolate'
  | 'tasks'
  | 'task'
  | 'events'
  | 'latestEvents'
  | 'eventStream'
  | 'search'
  | 'logs'
  | 'doctor';

export type Action =
  | { readonly kind: 'query'; readonly name: QueryName }
  | { readonly kind: 'command'; readonly type: Command['type'] }
  /** The plan of a command, from the same input. */
  | { readonly kind: 'plan'; readonly type: Command['type'] }
  | { readonly kind: 'multi-step'; readonly name: MultiStep };

/** One route. The server and the OpenAPI document are both made from these. */
export interface Route {
  readonly method: Method;
  /** Below /v1. Each `{field}` is one of the input's. */
  readonly path: string;
  readonly summary: string;
  readonly role: ApiRole;
  /** What is not in the path is in the query string of a GET, and otherwise in a JSON body. */
  readonly input: z.ZodObject;
  readonly output: z.ZodType;
  readonly action: Action;
  /** For a list that comes in pages: a key that orders its items, and stays as it is while the list changes. */
  readonly order?: (item: never) => readonly (string | number)[];
  /** The body may be a YAML file, which stands for this field. */
  readonly yaml?: 'manifest' | 'config';
  /** With `Accept: application/yaml`, the answer is a file that can be applied again. */
  readonly givesYaml?: boolean;
  /** The body is a file's bytes, and the input is in the query string. */
  readonly binary?: boolean;
}

type Where = `${Method} /${string}`;
type Item<T> = T extends readonly (infer One)[] ? One : never;
export type More<Output> = Partial<Pick<Route, 'role' | 'yaml' | 'givesYaml' | 'binary'>> & {
  readonly order?: (item: Item<Output>) => readonly (string | number)[];
};

export const paramsOf = ({ path }: Pick<Route, 'path'>): string[] =>
  Array.from(path.matchAll(/\{(\w+)\}/g), (match) => match[1] ?? '');

export const hasBody = ({ method, binary }: Route): boolean => (method === 'POST' || method === 'PUT') && !binary;

function at(where: Where): Pick<Route, 'method' | 'path' | 'role'> {
  const [method, path = ''] = where.split(' ') as [Method, string?];
  return { method, path, role: method === 'GET' ? 'viewer' : 'operator' };
}

/** The server fills these in. */
const without = ({ shape }: z.ZodObject, ...fields: string[]): z.ZodObject =>
  z.strictObject(Object.fromEntries(Object.entries(shape).filter(([field]) => !fields.includes(field))));

export function query<Name extends QueryName>(
  where: Where,
  name: Name,
  summary: string,
  more: More<Reply<Name>> = {},
): Route {
  const { body, reply } = QUERIES[name];
  return {
    ...at(where),
    summary,
    input: without(body, 'actor', 'limit'),
    output: reply,
    action: { kind: 'query', name },
    ...more,
  };
}

export function command(where: Where, type: Command['type'], summary: string, more: More<never> = {}): Route {
  const options: readonly z.ZodObject<{ type: z.ZodLiteral<string> }>[] = [
    ...deploymentCommandSchema.options,
    ...fleetCommandSchema.options,
  ];
  const schema = options.find(({ shape }) => shape.type.value === type) ?? bug(`no command ${type}`);
  // A manifest has its deployment's name in it.
  const implied = where.includes('{deployment}') ? [] : ['deployment'];
  const input = without(schema, 'id', 'actor', 'type', ...implied);
  return { ...at(where), summary, input, output: taskViewSchema, action: { kind: 'command', type }, ...more };
}

/** A command that can stop a VM or let go of a disk, and beside it the route that gives its plan. */
export function planned(where: `POST /${string}`, type: Command['type'], summary: string): Route[] {
  const route = command(where, type, summary);
  const plan: Route = {
    ...at(`${where}/plan`),
    role: 'viewer',
    summary: `Show what ${type} would do`,
    input: without(route.input, 'confirmation'),
    output: 'deployment' in route.input.shape ? planSchema : fleetPlanSchema,
    action: { kind: 'plan', type },
  };
  return [route, plan];
}

export const multiStep = <Output extends z.ZodType>(
  where: Where,
  name: MultiStep,
  summary: string,
  input: z.ZodRawShape,
  output: Output,
  more: More<z.infer<Output>> = {},
): Route => ({
  ...at(where),
  summary,
  input: z.strictObject(input),
  output,
  action: { kind: 'multi-step', name },
  ...more,
});
