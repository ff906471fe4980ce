import { STATUS_CODES } from 'node:http';
import { BusUnreachable, Forbidden, Malformed, Unanswered } from '@billet/bus';
import { BadInput, type Failure, isMissing, messageOf, NotFound, Refused, type TaskView } from '@billet/contracts';
import type { ProblemDetails } from '@billet/routes';

export class HttpProblem extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly headers: Record<string, string> = {},
    readonly more: Partial<ProblemDetails> = {},
  ) {
    super(message);
  }
}

const SOON_SECONDS = 30;
/** The retry hint for a budget that can allow no eviction until someone changes it. */
const MUCH_LATER_SECONDS = 3600;

function retryAfter(failure: Failure): number | null {
  if (failure.code === 'floor') return failure.retryAfterSeconds ?? MUCH_LATER_SECONDS;
  return ['unplaced', 'host-silent', 'balancer-silent'].includes(failure.code) ? SOON_SECONDS : null;
}

export function failedTask(task: TaskView, failure: Failure, plan?: ProblemDetails['plan']): HttpProblem {
  const seconds = task.command === 'evict' ? retryAfter(failure) : null;
  const detail = task.error ?? '';
  return seconds === null
    ? new HttpProblem(isMissing(failure) ? 404 : 409, detail, {}, { task, failure, plan })
    : new HttpProblem(429, detail, { 'retry-after': String(seconds) }, { task, failure });
}

export function problemOf(error: unknown): HttpProblem {
  const message = messageOf(error);
  if (error instanceof HttpProblem) return error;
  if (error instanceof BadInput) return new HttpProblem(422, message, {}, { problems: [...error.problems] });
  if (error instanceof Malformed) return new HttpProblem(400, message);
  if (error instanceof Forbidden) return new HttpProblem(403, message);
  if (error instanceof Refused) return new HttpProblem(error instanceof NotFound ? 404 : 409, message);
  if (error instanceof Unanswered || error instanceof BusUnreachable)
    return new HttpProblem(503, message, { 'retry-after': '2' });
  const { statusCode = 500 } = error as { statusCode?: number };
  return new HttpProblem(
    statusCode,
    statusCode < 500 ? message : "Something went wrong. The api service's log says what.",
  );
}

export const detailsOf = ({ status, message, more }: HttpProblem): ProblemDetails => ({
  type: 'about:blank',
  title: STATUS_CODES[status] ?? '',
  status,
  detail: message,
  ...more,
});
