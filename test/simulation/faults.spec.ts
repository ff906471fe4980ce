import { execFile } from 'node:child_process';
import { ALL_TESTS, slow } from '../support/slow';

const simulate = (...args: string[]) =>
  new Promise<string>((resolve) =>
    execFile(
      process.execPath,
      ['test/simulation/faults/run.mjs', ...args],
      { maxBuffer: 2 ** 26 },
      (_, stdout, stderr) => resolve(stdout + stderr),
    ),
  );

it('keeps all ten promises through random commands, crashes, rivals, partitions and a faulty network', async () => {
  const seeds = ALL_TESTS ? 1000 : 50;
  expect(await simulate('--seeds', String(seeds))).toBe(`${seeds} seeds, 0 failed\n`);
});

/** Each search starts at the first seed that found its bug, and goes on from there if that one no longer does. */
const PLANTED = [
  ['no-ram-check', 4, 'promise 1:'],
  ['no-anti-affinity', 33, 'promise 2'],
  ['no-floor-check', 22, 'under its floor'],
  ['no-version-check-on-orders', 10, 'promise'],
  ['addresses-shared', 1, 'promise 5'],
  ['commands-not-idempotent', 1, 'applied 2 times'],
  ['no-version-check-on-asks', 53, 'promise'],
  ['claims-not-idempotent', 2, 'has room booked'],
  ['claims-never-released', 1, 'is held for no instance'],
  ['no-healing', 6, 'could be healed'],
  ['verdict-not-recorded', 1, 'promise 8'],
  ['no-version-check-on-append', 441, 'promise'],
  ['heals-onto-empty-disk', 4, 'promise 9'],
  ['stale-plan-accepted', 637, 'promise 10'],
  ['source-resumes-after-hand-over', 5, 'runs twice'],
  ['wrong-copy-removed', 5, 'deleted unasked'],
  ['fails-over-without-bar', 3, 'can be written by'],
  ['bar-lifted-early', 53, 'can be written by'],
  ['force-leaks', 498, 'promise 3'],
  ['unreleased-spec-escapes', 501, 'released spec'],
  ['rename-loses-count', 1195, 'promise 6'],
  ['old-set-shrinks', 746, 'blue/green'],
  ['dropped-group-goes-first', 110, 'dropped group'],
  ['no-step-deadline', 61, 'has not ended'],
  ['fails-without-verdict', 102, 'verdicts'],
  ['lowered-limit-stops-repairs', 267, 'could be healed'],
  ['rezoned-host-unnoticed', 294, 'and its host is in'],
] as const;

it.each(PLANTED.filter((_, at) => ALL_TESTS || at % 9 === 2))(
  'catches a planted bug: %s',
  async (plant, from, fault) => {
    const search = ['--from', String(from), '--seeds', '1000', '--bail', '--jobs', '1', '--match', fault];
    expect(await simulate('--plant', plant, ...search)).toMatch(/^seed \d+: digest \w+: /);
  },
);

slow('replays a seed exactly', async () => {
  const plant = ['--plant', 'no-floor-check'];
  const [, seed, digest] = /^seed (\d+): digest (\w+)/.exec(await simulate(...plant, '--bail', '--jobs', '1'))!;
  expect(await simulate(...plant, '--seed', seed)).toContain(`digest ${digest}`);
});
