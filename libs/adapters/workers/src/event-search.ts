import type { BilletEvent, Query, Recorded, StreamState } from '@billet/contracts';
import type { StreamReader } from '@billet/event-store';
import { selectorFor } from '@billet/narration';

type Reader = StreamReader<StreamState, BilletEvent>;
type Found = [version: number, event: Recorded<BilletEvent>];

/** How far a stream's times may step back, as when its lead passes to a server whose clock is behind. */
const CLOCK_SKEW_MS = 60_000;

/** The version after which a stream's events are at `time` or later, found by bisection. */
async function versionBefore(reader: Reader, time: number, head: number): Promise<number> {
  let [low, high] = [0, head];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    await reader.each(middle, ({ at }) => {
      if (at < time) low = middle + 1;
      else high = middle;
      return false;
    });
  }
  return low;
}

/**
 * The events that match a query: the first `limit` after a version, or else the last `limit`. `holder` is the id of the
 * instance that now has the name in the query.
 */
export async function findEvents(reader: Reader, query: Query<'fleetEvents'>, holder?: string): Promise<Found[]> {
  const { after, limit, ...filter } = query;
  const select = selectorFor(filter, holder);
  const between = async (start: number, end: number): Promise<Found[]> => {
    const found: Found[] = [];
    if (start >= end) return found;
    await reader.each(start, (event, version) => {
      const kept = select(event);
      if (kept && version > (after ?? 0)) found.push([version, kept]);
      if (found.length > 2 * limit) found.splice(0, limit);
      return version < end && (after === null || found.length < limit);
    });
    return found.slice(-limit);
  };

  const { instance, host, since, until } = filter;
  const head = await reader.head();
  const end = until === undefined ? head : await versionBefore(reader, until + CLOCK_SKEW_MS + 1, head);
  // Events name VMs and disks by id, and only the stream's whole past says whose those are.
  if (instance !== undefined || host !== undefined) return between(0, end);
  const start = since === undefined ? 0 : await versionBefore(reader, since - CLOCK_SKEW_MS, head);
  if (after !== null) return between(Math.max(start, after), end);

  let found: Found[] = [];
  for (let [upTo, length] = [end, limit]; upTo > start && found.length < limit; upTo -= length, length *= 2)
    found = (await between(Math.max(start, upTo - length), upTo)).concat(found);
  return found.slice(-limit);
}
