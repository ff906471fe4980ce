// Lints, type-checks and tests, and ends with one line of totals. Arguments go to jest.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const env = { ...process.env, NX_DAEMON: 'false', NX_NO_CLOUD: 'true' };
const passes = async (program, ...args) =>
  (await once(spawn(program, args, { stdio: ['ignore', 'inherit', 'inherit'], env }), 'close'))[0] === 0;
// Through Nx, because the rule on module boundaries needs its project graph.
const NX = 'node_modules/.bin/nx';

const folder = mkdtempSync(join(tmpdir(), 'billet-check-'));
const report = join(folder, 'jest.json');
// Beside the tests, and only with the processor time that they leave while they wait.
const checking = passes('nice', '-n', '19', NX, 'run-many', '-t', 'lint', 'typecheck', '--output-style=static');
const built = await passes('bash', 'infra/guest/build.sh');
const tested = await passes(
  NX,
  'run',
  'billet:test',
  '--',
  '--json',
  `--outputFile=${report}`,
  ...process.argv.slice(2),
);
const checks = [built, await checking];
const totals = existsSync(report) ? JSON.parse(readFileSync(report, 'utf8')) : {};
rmSync(folder, { recursive: true });

// A test that was skipped, a file that did not load and a check that did not pass each count as a failure.
const { numPassedTests = 0, numFailedTests = 0, numRuntimeErrorTestSuites = 0, numPendingTests = 0 } = totals;
const unrun = process.argv.length > 2 ? 0 : numPendingTests;
const failed =
  Math.max(numFailedTests + numRuntimeErrorTestSuites + unrun, tested ? 0 : 1) + checks.filter((ok) => !ok).length;
if (env.ALL_TESTS !== '1') console.log('The slowest tests were left out. "npm run test:all" runs them too.');
console.log(`${numPassedTests} passed, ${failed} failed`);
process.exit(failed === 0 ? 0 : 1);
