import { Unanswered } from './bus';
import { retrying } from './retry';

/** Asks again while nobody answers, since the other side may only be restarting. */
export const patiently = <T>(ask: () => Promise<T>, forMs = 60_000): Promise<T> =>
  retrying(forMs, ask, (error) => error instanceof Unanswered);
