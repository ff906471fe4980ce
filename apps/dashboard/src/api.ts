import type { ProblemDetails } from '@billet/routes';

const TOKEN = 'billet-token';
/** A plan of a large deployment takes a while. A look that takes this long means that the link is lost. */
const PATIENCE_MS = { GET: 30_000, POST: 600_000 };

/** Kept for as long as the tab is open. It is no cookie, so no other site can have the browser send it. */
export const token = {
  get: (): string | null => sessionStorage.getItem(TOKEN),
  set: (value: string): void => sessionStorage.setItem(TOKEN, value),
  clear: (): void => sessionStorage.removeItem(TOKEN),
};

/** Status 0: there was no answer. */
export class ApiError extends Error {
  constructor(readonly problem: Pick<ProblemDetails, 'status' | 'detail' | 'failure' | 'plan'>) {
    super(problem.detail);
  }
}

/** A path whose inserted parts stay one segment each. */
export const path = (fixed: TemplateStringsArray, ...parts: readonly (string | number)[]): string =>
  String.raw({ raw: fixed }, ...parts.map(encodeURIComponent));

interface Options {
  readonly body?: object;
  readonly key?: string;
  readonly signal?: AbortSignal;
  readonly patienceMs?: number;
}

export async function request<T>(where: string, { body, key, signal, patienceMs }: Options = {}): Promise<T> {
  const method = body ? 'POST' : 'GET';
  const late = AbortSignal.timeout(patienceMs ?? PATIENCE_MS[method]);
  let answer: { ok: boolean; json: unknown };
  try {
    const response = await fetch(`v1${where}`, {
      method,
      headers: {
        authorization: `Bearer ${token.get() ?? ''}`,
        ...(body && { 'content-type': 'application/json' }),
        ...(key !== undefined && { 'idempotency-key': key }),
      },
      body: JSON.stringify(body),
      signal: signal ? AbortSignal.any([signal, late]) : late,
    });
    answer = { ok: response.ok, json: await response.json() };
  } catch {
    throw new ApiError({ status: 0, detail: 'The api service does not answer.' });
  }
  if (!answer.ok) throw new ApiError(answer.json as ProblemDetails);
  return answer.json as T;
}
