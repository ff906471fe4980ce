import { gunzipSync, gzipSync } from 'node:zlib';
import { type EventStore, USAGE_KEYS } from '@billet/event-store';
import { emptySummary, type Summary, summarySchema } from '@billet/usage';

/* A group's summary is one chunk in the store, which is written over. It is no event, and nothing is decided by it. */

const keyOf = (deployment: string, group: string): string => `${USAGE_KEYS}${deployment}/${group}`;

export async function readSummary(store: EventStore, deployment: string, group: string): Promise<Summary> {
  const bytes = await store.getChunk(keyOf(deployment, group), 0);
  try {
    return bytes ? summarySchema.parse(JSON.parse(gunzipSync(bytes).toString())) : emptySummary();
  } catch {
    // A summary that cannot be read costs only its history.
    return emptySummary();
  }
}

const rounded = (_: string, value: unknown): unknown =>
  typeof value === 'number' ? Math.round(value * 10) / 10 : value;

export const writeSummary = (store: EventStore, deployment: string, group: string, summary: Summary): Promise<void> =>
  store.putChunk(keyOf(deployment, group), 0, gzipSync(JSON.stringify(summary, rounded)));
