import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Bus } from '@billet/bus';
import {
  countEvent,
  emptyStream,
  type Decision,
  eventSubject,
  EventRecorder,
  type Recorded,
  type StreamState,
} from '@billet/contracts';
import { BrokenStream, type EventStore, openStore, Stream } from '@billet/event-store';
import { type Server, startNats } from '@billet/testing/servers';
import { eventually } from '@billet/testing/wait';
import type { History } from '@billet/workers';
import { pino } from 'pino';
import { Metrics } from '../monitoring/metrics';
import { StreamOwner } from './stream-owner';

/* The stream under test is a list of words. Its core stores each input as a word, and sends a notice that names it. */

interface Words extends StreamState {
  words: string[];
}
interface Added {
  word: string;
}

function evolve(state: Words, { word, at }: Recorded<Added>) {
  if (word === 'unreadable') throw new Error('no such word');
  countEvent(state, { at });
  state.words.push(word);
}

class WordsCore {
  private alarm = Infinity;

  constructor(readonly state: Words) {}

  wakeAt() {
    return this.alarm;
  }

  decide(inputs: readonly string[], now: number): Decision<Added> {
    if (inputs.includes('poison')) throw new Error('cannot decide');
    const words = [...inputs, ...(now >= this.alarm ? ['rang'] : [])];
    if (now >= this.alarm) this.alarm = Infinity;
    if (inputs.includes('wind')) this.alarm = now + 20;
    const recorder = new EventRecorder<Added>(now, 'test', (event) => evolve(this.state, event));
    for (const word of words) recorder.record({ word });
    return {
      events: recorder.events,
      notices: words.map((disk) => ({ kind: 'deleteDisk', body: { host: 'h', disk } })),
    };
  }
}

const folder = mkdtempSync(join(tmpdir(), 'billet-owner-'));
let nats: Server;
let bus: Bus;
let store: EventStore;
let stores = 0;
let owners: { close(): Promise<void> }[];
let heard: string[];
/** Runs before each append of an owner, and may hold it up or fail it. */
let beforeAppend: () => unknown;
/** Stands in for the worker thread that replays a long stream. */
let replayed: () => Promise<unknown>;

class GatedStream extends Stream<Words, Added> {
  override async append(expected: number, events: readonly Recorded<Added>[]) {
    await beforeAppend();
    return super.append(expected, events);
  }
}

function ownerOf({ leads = true, standsBy = false } = {}) {
  const stream = new GatedStream(store, {
    name: 'fleet',
    empty: () => ({ ...emptyStream(), words: [] }),
    checkpoints: 'words-1',
    evolve,
    read: (stored) => stored as Recorded<Added>,
  });
  const around = {
    bus,
    log: pino({ enabled: false }),
    metrics: new Metrics(),
    history: { checkpoint: () => replayed() } as unknown as History,
  };
  const open = (state: Words) => new WordsCore(state);
  const owner = new StreamOwner<Words, Added, string>({ stream, deployment: null, open, standsBy, ...around });
  owner.lead(leads);
  owners.push(owner);
  return owner;
}

const wordsIn = ({ words }: Words) => [...words];
const writeBehind = async (word: string) => store.append('fleet', await store.head('fleet'), [{ word }]);

async function commits() {
  const all = [];
  for await (const { events } of store.read('fleet', 0)) all.push((events as Added[]).map(({ word }) => word));
  return all;
}

/** All that has been published so far. */
const published = () => bus.connection.flush().then(() => heard);

/** Resolves, once the next append has begun, to what lets it go on. */
const heldAppend = () =>
  new Promise<() => void>((held) => {
    beforeAppend = () => {
      beforeAppend = () => undefined;
      return new Promise<void>(held);
    };
  });

beforeAll(async () => (nats = await startNats()));
afterAll(async () => {
  await nats.stop();
  rmSync(folder, { recursive: true });
});

beforeEach(async () => {
  [owners, heard, beforeAppend] = [[], [], () => undefined];
  store = await openStore(join(folder, `${++stores}.db`));
  bus = await Bus.connect(nats, 'test', 'client');
  bus.subscribe('deleteDisk', { host: 'h' }, ({ disk }) => heard.push(disk));
  bus.connection.subscribe(eventSubject(null), {
    callback: (_, message) => void heard.push(`feed from ${message.json<{ version: number }>().version}`),
  });
});

afterEach(async () => {
  await Promise.all(owners.map((owner) => owner.close()));
  await Promise.all([bus.close(), store.close()]);
});

it('decides once and appends once for all that came together', async () => {
  const owner = ownerOf();
  owner.give('a');
  await Promise.all([owner.submit('b', wordsIn), owner.submit('c', wordsIn)]);
  expect(await commits()).toEqual([['a', 'b', 'c']]);
});

it('publishes and answers nothing until the events are stored', async () => {
  const [owner, held] = [ownerOf(), heldAppend()];
  const answers: string[][] = [];
  const submitted = owner.submit('a', wordsIn).then((words) => answers.push(words));
  const goOn = await held;
  const read = owner.read(wordsIn).then((words) => answers.push(words));
  const early = structuredClone([await published(), answers]);
  goOn();
  await Promise.all([submitted, read]);
  expect(early).toEqual([[], []]);
  expect([await published(), answers]).toEqual([
    ['a', 'feed from 1'],
    [['a'], ['a']],
  ]);
});

it('reloads after a lost race, and decides again before what came later', async () => {
  const [owner, held] = [ownerOf(), heldAppend()];
  const first = owner.submit('first', wordsIn);
  const goOn = await held;
  const second = owner.submit('second', wordsIn);
  await writeBehind('rival');
  goOn();
  expect(await Promise.all([first, second])).toEqual(Array(2).fill(['rival', 'first', 'second']));
  expect(await published()).toEqual(['first', 'second', 'feed from 2']);
});

it('does not answer from a state that another writer has made stale', async () => {
  const owner = ownerOf();
  await owner.submit('a', wordsIn);
  await writeBehind('rival');
  expect(await owner.read(wordsIn)).toEqual(['a', 'rival']);
});

it('forgets a decision that the store did not take, and says why until one is taken', async () => {
  const [owner, error] = [ownerOf(), new Error('the store is away')];
  await owner.submit('kept', wordsIn);
  beforeAppend = () => Promise.reject(error);
  const [lost, read] = [owner.submit('lost', wordsIn), owner.read(wordsIn)];
  await expect(lost).rejects.toBe(error);
  expect(owner.fault).toMatchObject({ stream: 'fleet', error });
  expect(await read).toEqual(['kept']);
  beforeAppend = () => undefined;
  expect([await owner.submit('next', wordsIn), owner.fault]).toEqual([['kept', 'next'], null]);
  expect(await published()).not.toContain('lost');
});

it('keeps the notices that come while it pauses after a fault', async () => {
  const owner = ownerOf();
  await expect(owner.submit('poison', wordsIn)).rejects.toBeInstanceOf(BrokenStream);
  owner.give('late');
  await eventually(() => heard.includes('late'), 20_000);
  expect(await commits()).toEqual([['late']]);
});

it('does not refuse a command for what another input did to the core', async () => {
  const owner = ownerOf();
  owner.give('poison');
  const error = await owner.submit('innocent', wordsIn).catch((caught: unknown) => caught);
  expect([error instanceof Error, error instanceof BrokenStream]).toEqual([true, false]);
  expect(await owner.submit('innocent', wordsIn)).toEqual(['innocent']);
});

it('appends nothing to a stream that it cannot load, and names the event', async () => {
  await writeBehind('fine');
  await writeBehind('unreadable');
  const owner = ownerOf();
  await expect(owner.read(wordsIn)).rejects.toThrow('cannot be read from version 2 on: no such word');
  await expect(owner.submit('a', wordsIn)).rejects.toBeInstanceOf(BrokenStream);
  expect([owner.fault?.during, await store.head('fleet')]).toEqual(['load', 2]);
});

it('fails only the reader whose own look throws', async () => {
  const owner = ownerOf();
  const [bad, good] = [owner.read(() => JSON.parse('{')), owner.submit('a', wordsIn)];
  await expect(bad).rejects.toThrow('JSON');
  expect([await good, owner.fault]).toEqual([['a'], null]);
});

it('wakes its core at the time that the core asks for', async () => {
  await ownerOf().submit('wind', wordsIn);
  await eventually(() => heard.includes('rang'), 20_000);
  expect(await commits()).toEqual([['wind'], ['rang']]);
});

it('takes no notice while another leads, and goes on from what that one stored', async () => {
  const [leader, standby] = [ownerOf(), ownerOf({ leads: false, standsBy: true })];
  standby.give('ignored');
  expect(await standby.read(wordsIn)).toEqual([]);
  await leader.submit('a', wordsIn);
  expect(await standby.read(wordsIn)).toEqual(['a']);
  standby.lead(true);
  standby.give('b');
  expect(await standby.read(wordsIn)).toEqual(['a', 'b']);
});

it('saves a checkpoint when it closes, and fails those who still wait', async () => {
  const owner = ownerOf();
  for (let i = 0; i < 2000; i++) owner.give('a');
  await owner.read(wordsIn);
  const closed = owner.close();
  const outcomes: string[] = [];
  owner.submit('late', wordsIn).catch(({ message }: Error) => outcomes.push(message));
  await closed;
  expect(await owner.stream.checkpointAt(Infinity)).toMatchObject({ version: 2000 });
  expect(outcomes).toEqual(['The service is shutting down.']);
});

it('leaves a long replay to another thread, and starts from the checkpoint that it saves', async () => {
  await store.append('fleet', 0, Array(60_000).fill({ word: 'stored', at: 1 }));
  const owner = ownerOf();
  replayed = () => owner.stream.saveCheckpoint({ ...emptyStream(), version: 60_000, at: 1, words: ['saved'] });
  expect(await owner.submit('a', wordsIn)).toEqual(['saved', 'a']);
});
