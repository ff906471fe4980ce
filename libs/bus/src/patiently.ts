import { setTimeout } from 'node:timers/promises';
import { Unanswered } from './bus';

/** Asks again for as long as the other side may only be restarting. */
export async function patiently<T>(ask: () => Promise<T>, forMs = 60_000): Promise<T> {
  for (const giveUpAt = Date.now() + forMs; ; await setTimeout(200)) {
    try {
      return await ask();
    } catch (error) {
      if (!(error instanceof Unanswered) || Date.now() >= giveUpAt) throw error;
    }
  }
}
