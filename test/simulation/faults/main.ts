import { availableParallelism } from 'node:os';
import { parseArgs } from 'node:util';
import { parentPort, workerData } from 'node:worker_threads';
import { replay } from './replay';
import { type Scenario, scenarioOf } from './scenario';
import { shrink } from './shrink';
import { serve, sweep } from './sweep';

async function main() {
  const { values } = parseArgs({
    options: {
      seeds: { type: 'string', default: '10000' },
      from: { type: 'string', default: '1' },
      jobs: { type: 'string', default: String(availableParallelism()) },
      bail: { type: 'boolean', default: false },
      match: { type: 'string', default: '' },
      overlaps: { type: 'boolean', default: false },
      seed: { type: 'string' },
      scenario: { type: 'string' },
      shrink: { type: 'boolean', default: false },
    },
  });
  const numberIn = (option: 'seeds' | 'from' | 'jobs' | 'seed') => {
    if (/^[1-9]\d*$/.test(values[option] ?? '')) return Number(values[option]);
    console.error(`--${option} takes a whole number above 0, not "${values[option]}".`);
    return process.exit(2);
  };
  if (values.seed !== undefined || values.scenario !== undefined) {
    const scenario = values.scenario ? (JSON.parse(values.scenario) as Scenario) : scenarioOf(numberIn('seed'));
    return replay(values.shrink ? await shrink(scenario, values.match) : scenario);
  }
  const [from, seeds, jobs] = [numberIn('from'), numberIn('seeds'), numberIn('jobs')];
  return sweep(new URL(import.meta.url), { ...values, from, seeds, jobs });
}

if (parentPort) serve(parentPort, workerData as string);
else process.exitCode = (await main()) ? 0 : 1;
