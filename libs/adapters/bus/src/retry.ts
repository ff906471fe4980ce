import { setTimeout } from 'node:timers/promises';

/** Tries at least once, and again for up to `forMs` while `mayPass` says that the error is temporary. */
export async function retry<T>(
  forMs: number,
  attempt: () => Promise<T>,
  mayPass: (error: unknown) => boolean,
): Promise<T> {
  for (const giveUpAt = Date.now() + forMs; ; await setTimeout(200)) {
    try {
      return await attempt();
    } catch (error) {
      if (!mayPass(error) || Date.now() >= giveUpAt) throw error;
    }
  }
}
