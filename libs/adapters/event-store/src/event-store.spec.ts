import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bug, countEvent, emptyStream, type Recorded, type StreamState } from '@billet/contracts';
import { startMongo } from '@billet/testing/servers';
import { eventually } from '@billet/testing/wait';
import { getBlob, putBlob } from './blobs';
import { encryptStore, withEncryption } from './encryption/encrypted-store';
import { newKey, writeKeys } from './encryption/key-file';
import { type EventStore, VersionConflict } from './event-store';
import { BrokenStream } from './faults';
import { openStore } from './open';
import { Stream } from './stream';

const folder = mkdtempSync(join(tmpdir(), 'billet-store-'));
let mongo: Awaited<ReturnType<typeof startMongo>>;
let stores = 0;

beforeAll(async () => (mongo = await startMongo()));
afterAll(async () => {
  await mongo.stop();
  rmSync(folder, { recursive: true });
});

describe.each([
  ['SQLite', (name: string) => join(folder, name)],
  ['MongoDB', (name: string) => mongo.url(name)],
])('the %s store', (_, locate) => {
  let location: string;
  let store: EventStore;

  beforeEach(async () => (store = await openStore((location = locate(`store${++stores}`)))));
  afterEach(() => store.close());

  async function commits(stream: string, after = 0) {
    const all = [];
    for await (const commit of store.read(stream, after)) all.push(commit);
    return all;
  }

  it('encrypts for a side that was opened before it had the key, and notices a chunk that has been moved', async () => {
    const [file, key] = [join(folder, `key${stores}`), newKey()];
    const service = await withEncryption(store, file);
    await putBlob(service, 'spec/a', Buffer.from('before'));
    await writeKeys(file, [key]);
    expect(await encryptStore(store, file, key.id, 'test')).toMatchObject({ encrypted: 1, rotated: 0 });
    await putBlob(service, 'spec/b', Buffer.from('after'));
    const textsIn = async (side: EventStore) =>
      String(await Promise.all(['spec/a', 'spec/b'].map((one) => getBlob(side, one))));
    expect([await textsIn(service), await textsIn(store)]).toEqual([
      'before,after',
      expect.not.stringMatching('before|after'),
    ]);

    await store.putChunk('spec/b', 0, (await store.getChunk('spec/a', 0))!);
    await expect(getBlob(service, 'spec/b')).rejects.toThrow('is damaged');
    await expect(withEncryption(store, undefined)).rejects.toThrow(`encrypted under key ${key.id}`);
  });

  it('gives back commits in order, from the one that holds the next version', async () => {
    await store.append('a', 0, [{ n: 1 }, { n: 2 }]);
    await store.append('b', 0, [{ other: true }]);
    await store.append('a', 2, [{ n: 3 }]);
    expect(await commits('a', 1)).toEqual([
      { version: 1, events: [{ n: 1 }, { n: 2 }] },
      { version: 3, events: [{ n: 3 }] },
    ]);
    expect(await commits('a', 2)).toEqual([{ version: 3, events: [{ n: 3 }] }]);
    expect([await commits('a', 3), await commits('none')]).toEqual([[], []]);
    expect([await store.head('a'), await store.head('none'), await store.streams()]).toEqual([3, 0, ['a', 'b']]);
  });

  it('lets exactly one of several racing writers append', async () => {
    const writers = await Promise.all([1, 2, 3, 4].map(() => openStore(location)));
    const results = await Promise.allSettled(
      writers.map((writer, n) => writer.append('a', 0, Array(n + 1).fill({ n }))),
    );
    await Promise.all(writers.map((writer) => writer.close()));
    const losers = results.flatMap((result) => (result.status === 'rejected' ? [result.reason] : []));
    expect(losers).toEqual(Array(3).fill(expect.any(VersionConflict)));
    expect(await commits('a')).toHaveLength(1);
  });

  it('tells each of many appends at once its own outcome', async () => {
    await store.append('taken', 0, [{}]);
    const streams = ['a', 'taken', 'b', 'b', 'c'];
    const results = await Promise.allSettled(streams.map((stream) => store.append(stream, 0, [{}, {}])));
    const lost = results.flatMap((result, at) => (result.status === 'rejected' ? [[streams[at], result.reason]] : []));
    expect(lost).toEqual(['taken', 'b'].map((stream) => [stream, expect.any(VersionConflict)]));
    expect(await Promise.all(['c', 'none', 'taken'].map((stream) => store.head(stream)))).toEqual([2, 0, 1]);
    expect(Object.fromEntries(await store.heads(true))).toEqual({ a: 2, b: 2, c: 2, taken: 1 });
  });

  it("keeps users' text as text, and all of it across a restart", async () => {
    const event = { text: `'"; DROP $where \0 \u{1f600}`, big: 2 ** 53 - 1, ratio: 1.5, none: null, list: [[]] };
    await store.append("x'; --", 0, [event]);
    await store.close();
    store = await openStore(location);
    expect(await commits("x'; --")).toEqual([{ version: 1, events: [event] }]);
  });

  it('reads a stream that is longer than a page', async () => {
    for (let version = 0; version < 120; version++) await store.append('a', version, [{ version }]);
    expect((await commits('a', 5)).map(({ version }) => version)).toEqual(Array.from({ length: 115 }, (_, i) => i + 6));
  });

  it("gives a task's id to one of several streams that race for it, for good", async () => {
    const writers = await Promise.all([1, 2, 3].map(() => openStore(location)));
    const answers = await Promise.all(
      writers.flatMap((writer, n) => [writer.reserveTask('t', `a${n}`), writer.reserveTask('t', `b${n}`)]),
    );
    await Promise.all(writers.map((writer) => writer.close()));
    const holders = await store.streamsOfTask('t');
    expect(holders).toHaveLength(1);
    expect([...answers, await store.reserveTask('t', 'late')]).toEqual(Array(7).fill(holders));
    expect([await store.streamsOfTask('free'), await store.reserveTask('free', 'a')]).toEqual([[], ['a']]);
  });

  it('knows the ids of tasks that were stored with no reservation, as by a restore', async () => {
    const accepted = { type: 'TaskAccepted', id: 't' };
    await store.append('a', 0, [{ type: 'VmPlanned', id: 'vm' }, accepted]);
    await store.append('b', 0, [accepted]);
    expect([await store.reserveTask('t', 'c'), await store.streamsOfTask('vm')]).toEqual([['a', 'b'], []]);
  });

  it('keeps blobs apart, and deletes one whole', async () => {
    const bytes = randomBytes(1_300_000);
    await putBlob(store, 'image/a', bytes);
    await putBlob(store, 'image/a', bytes);
    await putBlob(store, 'image/b', Buffer.from('b'));
    expect((await getBlob(store, 'image/a')).equals(bytes)).toBe(true);
    await store.deleteChunks('image/a');
    expect([await store.getChunk('image/a', 2), (await getBlob(store, 'image/b')).toString()]).toEqual([null, 'b']);
    expect(await store.keys()).toEqual(['image/b']);
  });

  it('lists keys by their start, and finds the last one before another', async () => {
    for (const key of ['a/1', 'a/3', 'a_2', 'b/1']) await putBlob(store, key, Buffer.alloc(600_000));
    expect((await store.keys('a/')).sort()).toEqual(['a/1', 'a/3']);
    const found = await Promise.all(['a/1', 'a/3', 'a/9'].map((before) => store.keyBefore('a/', before)));
    expect(found).toEqual([null, 'a/1', 'a/3']);
  });

  it('deletes an idle key only if none of its chunks has been written since', async () => {
    await putBlob(store, 'idle', Buffer.alloc(600_000));
    const since = Date.now() + 2;
    await eventually(() => Date.now() > since + 2);
    await store.putChunk('idle', 1, new Uint8Array());
    expect([await store.deleteIfIdle('idle', since), (await getBlob(store, 'idle')).length]).toEqual([false, 2 ** 19]);
    expect([await store.deleteIfIdle('idle', Date.now() + 2), await store.keys('idle')]).toEqual([true, []]);
  });

  describe('under a typed stream', () => {
    type Sum = StreamState & { total: number };
    const add = (n: number, at = 0, padding = '') => ({ n, at, padding }) as unknown as Recorded<{ n: number }>;
    let replayed = 0;
    const streamOn = (read = (stored: unknown) => stored as Recorded<{ n: number }>, format = 1) =>
      new Stream<Sum, { n: number }>(store, {
        name: 'fleet',
        empty: () => ({ ...emptyStream(), total: 0 }),
        checkpoints: `sum-${format}`,
        evolve: (state, event) => {
          countEvent(state, event);
          state.total += event.n;
          replayed++;
        },
        read,
      });

    /** The total at a time, and how many events were replayed for it. */
    async function lookAt(time: number, stream = streamOn()) {
      replayed = 0;
      return [(await stream.loadAt(time)).total, replayed];
    }

    it('starts from the checkpoint before a time, unless that is torn or of another format', async () => {
      const stream = streamOn();
      for (const [at, n] of [1, 2, 4].entries()) {
        await stream.append(at, [add(n, 10 * n)]);
        if (n < 4) await stream.saveCheckpoint(await stream.loadAt(Infinity));
      }
      expect([await lookAt(9), await lookAt(19), await lookAt(20), await lookAt(Infinity)]).toEqual([
        [0, 0],
        [1, 0],
        [3, 0],
        [7, 1],
      ]);
      expect(await lookAt(Infinity, streamOn(undefined, 2))).toEqual([7, 3]);
      const newest = (await store.keys('snapshot/')).sort().at(-1)!;
      await store.putChunk(newest, 0, (await store.getChunk(newest, 0))!.slice(0, -3));
      expect(await lookAt(Infinity)).toEqual([7, 2]);
    });

    it('takes no checkpoint of a stream that had its name before the store was emptied', async () => {
      await streamOn().saveCheckpoint({ ...emptyStream(), version: 1, at: 10, total: 99 });
      expect(await lookAt(Infinity)).toEqual([0, 0]);
      await streamOn().append(0, [add(1, 20), add(2, 30)]);
      expect(await lookAt(Infinity)).toEqual([3, 2]);
    });

    it('replays no long stretch twice', async () => {
      await streamOn().append(
        0,
        Array.from({ length: 20_000 }, (_, at) => add(1, at + 1)),
      );
      expect(await lookAt(19_000)).toEqual([19_000, 19_000]);
      expect([await lookAt(19_000), await lookAt(9000)]).toEqual([
        [19_000, 2996],
        [9000, 998],
      ]);
    });

    it("reads an outline from the commits that have a task's events, and from no others", async () => {
      const typed = (type: string, n: number) => ({ ...add(n), type });
      for (let at = 0; at < 300; at += 3) {
        await streamOn().append(at, [typed('VmPlaced', 1000), typed('TaskEnded', 1)]);
        await streamOn().append(at + 2, [typed('VmPlaced', 1000)]);
      }
      const { commits } = await store.page({ stream: 'fleet', after: 0, most: 3, outline: true });
      expect(commits.map(({ version }) => version)).toEqual([1, 4, 7]);
      expect(await streamOn().outlineInto(streamOn().model.empty())).toMatchObject({ version: 299, total: 100 });
    });

    it('names the first event that is missing, or cannot be read', async () => {
      await streamOn().append(0, [add(1), add(2)]);
      await streamOn().append(3, [add(8)]);
      const picky = streamOn((stored) => ((stored as { n: number }).n === 2 ? bug('no twos') : add(1)));
      await expect(picky.loadAt(Infinity)).rejects.toThrow(/the fleet cannot be read from version 2 on: .*no twos/);
      await expect(streamOn().loadAt(Infinity)).rejects.toThrow('from version 3 on: the next one that is stored is 4.');
      await expect(streamOn().loadAt(Infinity)).rejects.toBeInstanceOf(BrokenStream);
    });

    it('gives the state as it was at a time', async () => {
      await streamOn().append(0, [add(1, 10), add(2, 20), add(4, 30)]);
      expect(await Promise.all([9, 20, 99].map(async (time) => (await streamOn().loadAt(time)).total))).toEqual([
        0, 3, 7,
      ]);
    });

    it("splits a decision that is over MongoDB's size for a document", async () => {
      await streamOn().append(0, Array(40).fill(add(1, 0, 'x'.repeat(500_000))));
      expect((await streamOn().loadAt(Infinity)).total).toBe(40);
    });
  });
});
