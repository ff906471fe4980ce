import { retry } from '@billet/bus';
import { messageOf } from '@billet/contracts';
import type { Logger } from 'pino';

const PATIENCE_MS = 60_000;

/**
 * Makes a service's first connection to a server, and tries again after a timeout. A machine that has just booted is busy,
 * and a service that exited would keep it so, by loading all its code again.
 */
export const connectPatiently = <T>(connect: () => Promise<T>, log: Logger): Promise<T> =>
  retry(PATIENCE_MS, connect, (error) => {
    const timedOut = /timeout|timed out/.test(messageOf(error));
    if (timedOut) log.warn(`not connected yet: ${messageOf(error)}`);
    return timedOut;
  });
