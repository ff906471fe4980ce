import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { BadInput, LIMITS, Refused } from '@billet/contracts';
import { BrokenStream, REPLAY_METHODS, type ReplayStore } from '@billet/event-store';
import { eventually } from '@billet/testing/wait';
import { build } from 'esbuild';
import { Workers } from './workers';

const folder = mkdtempSync(join(tmpdir(), 'billet-workers-'));
const script = join(folder, 'worker.cjs');
let workers: Workers<Record<string, (input: unknown) => Promise<unknown>>>;
let asked: string[];

function start(limits = {}) {
  const head = async (stream: string) => asked.push(stream);
  const store = Object.fromEntries(REPLAY_METHODS.map((name) => [name, head])) as unknown as ReplayStore;
  asked = [];
  workers = new Workers(pathToFileURL(script), store, { ...LIMITS, ...limits });
}

const preview = (name: string, input?: unknown, signal?: AbortSignal) =>
  workers.run(name, input, { queue: 'preview', signal });

beforeAll(() =>
  build({
    entryPoints: ['test/support/worker-jobs.ts'],
    outfile: script,
    bundle: true,
    platform: 'node',
    external: ['libsql', 'mongodb'],
    logLevel: 'error',
  }),
);
afterEach(() => workers.close());
afterAll(() => rmSync(folder, { recursive: true }));

it('runs a command while previews fill their queue, and gives up those whose callers leave', async () => {
  start();
  const leaving = new AbortController();
  const endless = Promise.allSettled(Array.from({ length: 4 }, () => preview('spin', null, leaving.signal)));
  await eventually(() => asked.length === 3);
  expect(await workers.run('head', 'fleet', { queue: 'command' })).toBe(4);
  leaving.abort(new Error('left'));
  expect((await endless).map((one) => one.status === 'rejected' && one.reason.message)).toEqual(Array(4).fill('left'));
  expect(await preview('head', 'fleet')).toBe(5);
});

it.each([
  ['spin', { workerMs: 1000 }, 'more than 1 seconds'],
  ['hoard', { workerHeapMib: 64 }, 'more than 64 MiB'],
])('refuses a job that passes a limit: %s', async (job, limits, message) => {
  start(limits);
  const error = await preview(job).catch((caught: unknown) => caught);
  expect([error instanceof Refused, (error as Error).message]).toEqual([true, expect.stringContaining(message)]);
});

it('keeps the class and the details of what a job throws', async () => {
  start();
  const [input, stream] = await Promise.all(
    ['input', 'stream'].map((how) => preview('fail', how).catch((error: unknown) => error)),
  );
  expect([input instanceof BadInput, stream instanceof BrokenStream]).toEqual([true, true]);
  expect(input).toMatchObject({ message: 'a.yml:3: no', problems: [{ line: 3 }] });
});
