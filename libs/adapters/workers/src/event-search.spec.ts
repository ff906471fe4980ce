import { emptyStream } from '@billet/contracts';
import { StreamReader } from '@billet/event-store';
import fc from 'fast-check';
import { findEvents } from './event-search';

const PER_COMMIT = 3;

/** A reader of the events, and a count of those that it has read. */
function streamOf(events: readonly object[]) {
  const count = { read: 0 };
  const page = async ({ after, most }: { after: number; most: number }) => {
    const commits = [];
    let first = after - (after % PER_COMMIT);
    for (; first < events.length && commits.length < most; first += PER_COMMIT) {
      const some = events.slice(first, first + PER_COMMIT);
      commits.push({ version: first + 1, last: first + some.length, json: JSON.stringify(some) });
    }
    return { commits, isLast: first >= events.length };
  };
  const read = (event: never) => (count.read++, event);
  const model = { name: 'fleet', empty: emptyStream, read, checkpoints: 'none' };
  return { reader: new StreamReader({ page, head: async () => events.length } as never, model as never), count };
}

const versionsIn = async ({ reader }: ReturnType<typeof streamOf>, query: object) =>
  (await findEvents(reader as never, { after: null, limit: 100, ...query })).map(([version]) => version);

it('finds what a read of the whole stream finds, also where clocks were up to a minute apart', () => {
  const maybe = <T>(one: fc.Arbitrary<T>) => fc.option(one, { nil: undefined, freq: 2 });
  const time = fc.nat(200).map((n) => n * 10_000);
  const steps = fc.array(fc.tuple(fc.nat(4), fc.nat(6), fc.constantFrom('a', 'b', null)), { size: 'large' });
  const queries = fc.record({
    after: fc.option(fc.nat(60), { freq: 2 }),
    limit: fc.integer({ min: 1, max: 12 }),
    since: maybe(time),
    until: maybe(time),
    task: maybe(fc.constant('a')),
  });
  const property = fc.asyncProperty(steps, queries, async (drawn, query) => {
    let now = 0;
    const events = drawn.map(([step, skew, task]) => ({ at: ((now += step) + skew) * 10_000, task }));
    const { after, limit, since = 0, until = Infinity, task } = query;
    const all = events.flatMap((one, n) =>
      n >= (after ?? 0) && one.at >= since && one.at <= until && (!task || one.task === task) ? n + 1 : [],
    );
    expect(await versionsIn(streamOf(events), query)).toEqual(after === null ? all.slice(-limit) : all.slice(0, limit));
  });
  return fc.assert(property, { seed: 1, numRuns: 1000 });
});

it.each([
  [{ since: 99_990_000 }, 10],
  [{ since: 0 }, 100],
  [{ until: 50_000_000 }, 100],
  [{ since: 50_000_000, after: 0 }, 100],
])('reads little of a long stream for %j', async (query, matches) => {
  const stream = streamOf(Array.from({ length: 100_000 }, (_, n) => ({ at: n * 1000, task: null })));
  expect(await versionsIn(stream, query)).toHaveLength(matches);
  expect(stream.count.read).toBeLessThan(400);
});
