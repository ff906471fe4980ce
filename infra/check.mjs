// Lints, type-checks and tests, and ends with one line of totals. Arguments go to jest.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { findPrivileges } from './privileges.mjs';

const env = { ...process.env, NX_DAEMON: 'false', NX_NO_CLOUD: 'true' };
const passes = async (program, ...args) =>
  (await once(spawn(program, args, { stdio: ['ignore', 'inherit', 'inherit'], env }), 'close'))[0] === 0;
const NODE_FLAGS = ['--experimental-vm-modules', '--disable-warning=ExperimentalWarning'];
const JEST = [...NODE_FLAGS, 'node_modules/jest/bin/jest.js', ...process.argv.slice(2)];
const NEEDS_ROOT = '\\.root\\.(spec|slow)\\.ts$';

/** Runs jest behind the `prefix`, and counts its tests. */
async function runTests(prefix, ...flags) {
  const folder = mkdtempSync(join(tmpdir(), 'billet-check-'));
  const report = join(folder, 'jest.json');
  const ok = await passes(...prefix, process.execPath, ...JEST, '--json', `--outputFile=${report}`, ...flags);
  const totals = existsSync(report) ? JSON.parse(readFileSync(report, 'utf8')) : {};
  rmSync(folder, { recursive: true });
  // A test that was skipped and a file that did not load each count as a failure.
  const { numPassedTests = 0, numFailedTests = 0, numRuntimeErrorTestSuites = 0, numPendingTests = 0 } = totals;
  const skipped = process.argv.length > 2 ? 0 : numPendingTests;
  return { passed: numPassedTests, failed: Math.max(numFailedTests + numRuntimeErrorTestSuites + skipped, ok ? 0 : 1) };
}

/** Runs the tests that need no privileges as the user, and then the others with privileges, if any are to be had. */
async function runTestsAsUser() {
  const files = execFileSync(process.execPath, [...JEST, '--listTests'], { encoding: 'utf8' }).split('\n');
  const needRoot = files.filter((file) => new RegExp(NEEDS_ROOT).test(file));
  if (needRoot.length === 0) return [await runTests([])];
  const usual = await runTests([], '--passWithNoTests', `--testPathIgnorePatterns=${NEEDS_ROOT}`);
  const { prefix, reasons } = findPrivileges();
  if (prefix) return [usual, await runTests(prefix, `--testPathIgnorePatterns=^(?!.*${NEEDS_ROOT})`)];
  const list = (lines) => lines.map((line) => `\n  ${line}`).join('');
  const names = needRoot.map((file) => relative('.', file)).sort();
  console.log(`These tests were not run:${list(names)}\nThey need root, and neither way to it works:${list(reasons)}`);
  return [usual];
}

// Through Nx, because the rule on module boundaries needs its project graph. The checks run beside the tests, which
// leave processor time over while they wait.
const CHECKS = ['node_modules/.bin/nx', 'run-many', '-t', 'lint-all', 'typecheck-all', '--output-style=static'];
const checking = passes('nice', '-n', '19', ...CHECKS);
const built = await passes('bash', 'infra/guest/build.sh');
const runs = process.getuid() === 0 ? [await runTests([])] : await runTestsAsUser();
const checks = [built, await checking];

const total = (kind) => runs.reduce((sum, run) => sum + run[kind], 0);
const failed = total('failed') + checks.filter((ok) => !ok).length;
if (env.ALL_TESTS !== '1') console.log('The slowest tests were left out. "npm run test:all" runs them too.');
console.log(`${total('passed')} passed, ${failed} failed`);
process.exit(failed === 0 ? 0 : 1);
