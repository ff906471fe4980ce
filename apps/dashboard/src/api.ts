import type { ProblemDetails } from '@billet/routes';

const TOKEN = 'billet-token';
/**
 * Timeouts. A plan of a large deployment takes a while, but a GET that takes this long means that the connection is
 * lost.
 */
const PATIENCE_MS = { GET: 30_000, POST: 600_000 };

/**
 * The token is kept for as long as the tab is open. It is not a cookie, so no other site can have the browser send it.
 */
export const token = {
  get: (): string | null => sessionStorage.getItem(TOKEN),
  set: (value: string): void => sessionStorage.setItem(TOKEN, value),
  clear: (): void => sessionStorage.removeItem(TOKEN),
};

/** An error from the API. Status 0 means that there was no answer. */
export class ApiError extends Error {
  constructor(readonly problem: Pick<ProblemDetails, 'status' | 'detail' | 'failure' | 'plan'>) {
    super(problem.detail);
  }
}

/** A path whose inserted parts stay one segment each. */
export const path = (fixed: TemplateStringsArray, ...parts: readonly (string | number)[]): string =>
  String.raw({ raw: fixed }, ...parts.map(encodeURIComponent));

/** A path with a query string, which leaves out what is empty. */
export function withQuery(where: string, fields: Readonly<Record<string, string | number | null>>): string {
  const given = Object.entries(fields).flatMap(([name, value]) =>
    (value ?? '') === '' ? [] : [[name, String(value)]],
  );
  return given.length > 0 ? `${where}?${new URLSearchParams(given).toString()}` : where;
}

interface Options {
  readonly body?: object;
  /** Otherwise a request with a body is a POST. */
  readonly method?: 'DELETE';
  readonly key?: string;
  readonly signal?: AbortSignal;
}

/** Turns any other failure, such as a network error, into an ApiError. */
export const asApiError = (error: unknown): ApiError =>
  error instanceof ApiError ? error : new ApiError({ status: 0, detail: 'The api service does not answer.' });

/** A response whose body has yet to be read. */
export async function send(where: string, { body, method, key, signal }: Options): Promise<Response> {
  const response = await fetch(`v1${where}`, {
    method: method ?? (body ? 'POST' : 'GET'),
    headers: {
      authorization: `Bearer ${token.get() ?? ''}`,
      ...(body && { 'content-type': 'application/json' }),
      ...(key !== undefined && { 'idempotency-key': key }),
    },
    body: JSON.stringify(body),
    signal,
  });
  if (!response.ok) throw new ApiError((await response.json()) as ProblemDetails);
  return response;
}

export async function request<T>(where: string, options: Options = {}): Promise<T> {
  const late = AbortSignal.timeout(PATIENCE_MS[options.body ? 'POST' : 'GET']);
  try {
    const response = await send(where, { ...options, signal: AbortSignal.any([late, options.signal ?? late]) });
    return (await response.json()) as T;
  } catch (error) {
    throw asApiError(error);
  }
}
