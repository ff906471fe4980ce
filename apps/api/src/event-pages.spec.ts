import type { Bus } from '@billet/bus';
import { EventPages } from './event-pages';

const { signal } = new AbortController();

/** Pages over a bus that holds back its answers about the start of the stream. */
function held() {
  const asked: number[] = [];
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  const ask = async (_, { after, limit }) => {
    asked.push(after);
    if (after < 10_000) await released;
    return Array.from({ length: limit }, (__, at) => ({ version: after + at + 1 }));
  };
  const pages = new EventPages({ ask } as unknown as Bus);
  const next = (after: number, stop = signal) =>
    pages.next('fleet', after, 10_010, (page) => page.at(-1)!.version, stop);
  return { asked, release, next };
}

it('serves a client that keeps up while those far behind wait, and reads a page once for all of them', async () => {
  const { asked, release, next } = held();
  const behind = Promise.all([...Array.from({ length: 150 }, () => next(0)), next(500)]);
  expect([await next(10_000), asked.toSorted()]).toEqual([10_010, [0, 10_000]]);
  release();
  expect([new Set(await behind), asked.toSorted()]).toEqual([new Set([500, 1000]), [0, 10_000, 500]]);
});

it('reads nothing for a client that has left before its turn', async () => {
  const { asked, release, next } = held();
  const leaving = new AbortController();
  const turns = Promise.allSettled([next(0), next(500, leaving.signal)]);
  leaving.abort();
  release();
  expect([(await turns).map(({ status }) => status), asked]).toEqual([['fulfilled', 'rejected'], [0]]);
});
