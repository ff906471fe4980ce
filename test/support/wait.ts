import { setTimeout } from 'node:timers/promises';

/** Polls until the look gives something, and returns that. An error counts as "not yet" until the time is up. */
export async function eventually<T>(look: () => T | Promise<T>, ms = 120_000): Promise<NonNullable<Exclude<T, false>>> {
  // A long wait is for something slow, which needs the processor more than the look does.
  let pauseMs = 20;
  for (const giveUpAt = Date.now() + ms; ; await setTimeout((pauseMs = Math.min(250, pauseMs * 1.2)))) {
    const late = Date.now() > giveUpAt;
    try {
      const seen = await look();
      if (seen) return seen as NonNullable<Exclude<T, false>>;
    } catch (error) {
      if (late) throw error;
    }
    if (late) throw new Error(`never came true: ${look.toString()}`);
  }
}
