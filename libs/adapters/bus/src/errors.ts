import { Refused } from '@billet/contracts';
import { retry } from './retry';

/** No service took the query, or the one that did gave no answer in time. Asking again may work. */
export class Unanswered extends Error {
  constructor(
    subject: string,
    readonly timedOut: boolean,
    message = timedOut ? `There was no answer in time on ${subject}.` : `No service is listening on ${subject}.`,
  ) {
    super(message);
  }
}

/** Asks again while nobody answers, since the other side may only be restarting. */
export const retryUnanswered = <T>(ask: () => Promise<T>, forMs = 60_000): Promise<T> =>
  retry(forMs, ask, (error) => error instanceof Unanswered);

export class BusUnreachable extends Error {
  /** `secured`: the bus is a fleet's, and not a local cluster that the user may have forgotten to start. */
  constructor(
    message: string,
    readonly secured = false,
  ) {
    super(message);
  }
}

/** The bus rejects these credentials, or does not allow them this subject. */
export class Forbidden extends Refused {}

/** NATS itself has turned a message away, so no service has seen it. */
export class ForbiddenSubject extends Forbidden {
  constructor(subject: string) {
    super(`These credentials do not allow that: they may not publish on ${subject}.`);
  }
}
