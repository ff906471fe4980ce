import { type Bus, retryUnanswered, Unanswered } from '@billet/bus';
import { filled, QUERIES, type QueryDraft, subjectFor } from '@billet/contracts';
import type { DiskExport, Supplies } from '@billet/hypervisor';

const ANSWER_MS = 10_000;
/** The scheduler has to hear from the backup store first, which may take minutes to join the parts of an upload. */
const STORE_ANSWER_MS = 45_000;
const JOIN_MS = 360_000;
const LONGEST_SUM_MS = 6 * 3_600_000;

function disksOf(bus: Bus, host: string, from: string): DiskExport {
  const absent = (): never => {
    throw new Unanswered(subjectFor(QUERIES.diskChunk.subject, { host: from }), false);
  };
  return {
    digest: async (disk) => {
      for (const giveUpAt = Date.now() + LONGEST_SUM_MS; Date.now() < giveUpAt;) {
        const digest = await retryUnanswered(async () => {
          const reply = await bus.ask('pullDigest', { host, from, disk }, ANSWER_MS);
          return reply === 'absent' ? absent() : reply;
        });
        if (digest !== 'summing') return digest;
      }
      throw new Error(`${from} did not finish summing disk ${disk}`);
    },
    chunk: (disk, index) =>
      retryUnanswered(async () => {
        const { data } = (await bus.ask('pullChunk', { host, from, disk, index }, ANSWER_MS)) ?? absent();
        return Buffer.from(data, 'base64');
      }),
  };
}

/** Fetches images and disks over the bus. Each request is retried through a restart of the other side. */
export const suppliesOver = (bus: Bus, self: string): Supplies => ({
  chunk: async (kind, hash, index, fromPeers) => {
    const { data } = await retryUnanswered(() =>
      bus.ask('fetchChunk', { host: self, kind, hash, index, sparse: true, fromPeers }, ANSWER_MS),
    );
    return data === null ? null : filled(Buffer.from(data, 'base64'));
  },
  offerImage: (sha256) => bus.publish({ kind: 'imageHeld', body: { host: self, sha256 } }),
  disksOf: (from) => disksOf(bus, self, from),
  backups: (name, query) => {
    const body = { ...query, host: self } as QueryDraft<typeof name>;
    return retryUnanswered(() => bus.ask(name, body, name === 'endUpload' ? JOIN_MS : STORE_ANSWER_MS));
  },
});
