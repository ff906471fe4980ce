import { type Bus, patiently, Unanswered } from '@billet/bus';
import type { Reply } from '@billet/contracts';
import type { Supplies } from '@billet/hypervisor';

const ANSWER_MS = 10_000;
const LONGEST_SUM_MS = 6 * 3_600_000;

/** A host that takes the question and gives no answer is still summing. One that is gone does not take it. */
async function digestOf(bus: Bus, host: string, disk: string): Promise<Reply<'diskDigest'>> {
  const stillSumming = (error: unknown): null => {
    if (error instanceof Unanswered && error.timedOut) return null;
    throw error;
  };
  for (const giveUpAt = Date.now() + LONGEST_SUM_MS; Date.now() < giveUpAt;) {
    const digest = await patiently(() => bus.ask('diskDigest', { host, disk }, ANSWER_MS).catch(stillSumming));
    if (digest) return digest;
  }
  throw new Error(`${host} did not finish summing disk ${disk}`);
}

/** Everything comes over the bus, and each request outlasts a restart of the other side. */
export const suppliesOver = (bus: Bus, self: string): Supplies => ({
  chunk: async (kind, hash, index) => {
    const { data } = await patiently(() => bus.ask('fetchChunk', { host: self, kind, hash, index }, ANSWER_MS));
    return data === null ? null : Buffer.from(data, 'base64');
  },
  disksOf: (host) => ({
    digest: (disk) => digestOf(bus, host, disk),
    chunk: async (disk, index) =>
      Buffer.from((await patiently(() => bus.ask('diskChunk', { host, disk, index }, ANSWER_MS))).data, 'base64'),
  }),
});
