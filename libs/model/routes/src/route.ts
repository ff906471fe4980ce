import type { Command, MethodAndPath, HttpBinding, Method, QueryName } from '@billet/contracts';
import type { z } from 'zod';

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
  | 'audit'
  | 'inventory'
  | 'prometheusTargets'
  | 'doctor';

type Action =
  | { readonly kind: 'query'; readonly name: QueryName }
  | { readonly kind: 'command'; readonly type: Command['type'] }
  /** The plan of a command, from the same input. */
  | { readonly kind: 'plan'; readonly type: Command['type'] }
  | { readonly kind: 'multi-step'; readonly name: MultiStep };

/** One route. The server and the OpenAPI document are both made from these. */
export interface Route extends Pick<HttpBinding, 'yaml' | 'order'> {
  readonly method: Method;
  /** Below /v1. Each `{field}` is one of the input's. */
  readonly path: string;
  readonly summary: string;
  readonly role: ApiRole;
  /** Whether a team may use it, on what is its own. */
  readonly teams: boolean;
  /** What is not in the path is in the query string of a GET, and otherwise in a JSON body. */
  readonly input: z.ZodObject;
  readonly output: z.ZodType;
  readonly action: Action;
  /** With `Accept: application/yaml`, the answer is a file that can be applied again. */
  readonly givesYaml?: boolean;
  /** The body is a file's bytes, and the input is in the query string. */
  readonly binary?: boolean;
}

export const paramsOf = ({ path }: Pick<Route, 'path'>): string[] =>
  Array.from(path.matchAll(/\{(\w+)\}/g), (match) => match[1] ?? '');

export const hasBody = ({ method, binary }: Route): boolean => (method === 'POST' || method === 'PUT') && !binary;

export function split(at: MethodAndPath): Pick<Route, 'method' | 'path'> {
  const [method, path = ''] = at.split(' ') as [Method, string?];
  return { method, path };
}
