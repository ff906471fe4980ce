import { Bus } from '@billet/bus';
import type { Identity } from '@billet/contracts';
import { controlsOf, hasBody, type Route } from '@billet/routes';
import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { HttpProblem } from './problems';

export type Fields = Record<string, unknown>;

/** A request that has been checked against its route. */
export interface Call {
  readonly caller: Identity;
  /** The bus, with no more rights than the caller has. */
  readonly bus: Bus;
  readonly input: Fields;
  readonly controls: { readonly limit?: number; readonly cursor?: string; readonly wait?: number };
  readonly request: FastifyRequest;
}

/** What a handler gives back. */
export interface Answer {
  /** The body is sent as JSON, unless it is a YamlBody. */
  readonly body: unknown;
  /** Whether the body is only the start of a list, so that its total is not known. */
  readonly cutShort?: boolean;
  readonly status?: number;
  readonly headers?: Record<string, string>;
}

/** A file that is sent as it is. */
export class YamlBody {
  constructor(readonly text: string) {}
}

export const wantsYaml = ({ request }: Call): boolean => /\/(x-)?yaml\b/i.test(request.headers.accept ?? '');

const zonedTime = z.iso.datetime({ offset: true });

/** Converts text from a URL to the type that its field takes. */
function typedFor(schema: z.ZodType | undefined, text: unknown): unknown {
  if (typeof text !== 'string' || !schema || schema.safeParse(text).success) return text;
  if (/^\d{1,15}$/.test(text)) return Number(text);
  if (zonedTime.safeParse(text).success) return Date.parse(text);
  return text === 'true' || (text === 'false' ? false : text);
}

/** Stops zod at the first fault, or a list of a million bad entries would cost a million issues. */
const STOP_AT_FIRST_FAULT: object = { abortEarly: true };

function checked(schema: z.ZodObject, fromUrl: readonly (readonly [string, unknown])[], body: object = {}): Fields {
  const shape = new Map(Object.entries<z.ZodType>(schema.shape));
  const typed = Object.fromEntries(fromUrl.map(([name, text]) => [name, typedFor(shape.get(name), text)]));
  const twice = Object.keys(typed).find((name) => name in body && Reflect.get(body, name) !== typed[name]);
  if (twice !== undefined) throw new HttpProblem(400, `${twice} is one thing in the URL, and another in the body.`);
  const { data, error } = schema.safeParse({ ...body, ...typed }, STOP_AT_FIRST_FAULT);
  if (!error) return data;
  const faults = error.issues
    .slice(0, 10)
    .map(({ path, message }) => `${path.join('.') || 'request'}: ${message}`.slice(0, 300));
  throw new HttpProblem(400, faults.join('; '));
}

function bodyOf(route: Route, { body = {} }: FastifyRequest): object {
  if (!hasBody(route)) return {};
  if (body instanceof YamlBody && route.yaml)
    return { [route.yaml]: { file: { name: `${route.yaml}.yml`, text: body.text } } };
  if (typeof body === 'object' && body !== null && Object.getPrototypeOf(body) === Object.prototype) return body;
  throw new HttpProblem(
    415,
    `The body has to be a JSON object, sent as application/json${route.yaml ? ', or a file, sent as application/yaml' : ''}.`,
  );
}

export function readRequest(route: Route, request: FastifyRequest): Pick<Call, 'input' | 'controls'> {
  const controls = controlsOf(route);
  const query = Object.entries(request.query as Fields);
  const isControl = ([name]: [string, unknown]): boolean => Object.hasOwn(controls, name);
  const own = [...query.filter((one) => !isControl(one)), ...Object.entries(request.params as Fields)];
  return {
    input: checked(route.input, own, bodyOf(route, request)),
    controls: checked(z.object(controls), query.filter(isControl)),
  };
}
