import { execFile } from 'node:child_process';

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
  expect(await simulate('--seeds', '200')).toBe('200 seeds, 0 failed\n');
});

it.each([
  ['no-floor-check', /promise 3: .* under its floor/],
  ['no-version-check-on-append', /promise|it threw: Bug/],
  ['no-version-check-on-orders', /promise/],
  ['no-version-check-on-asks', /promise/],
  ['commands-not-idempotent', /promise 6: .* applied 2 times/],
  ['claims-not-idempotent', /promise 7: .* has room booked/],
])('catches a planted bug, and its seed replays exactly: %s', async (plant, fault) => {
  const [, seed, digest, found] =
    /^seed (\d+): digest (\w+): (.*)/.exec(
      await simulate('--plant', plant, '--seeds', '300', '--bail', '--jobs', '1'),
    ) ?? [];
  expect(found).toMatch(fault);
  expect(await simulate('--plant', plant, '--seed', seed)).toContain(`digest ${digest}`);
});
