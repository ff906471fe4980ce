import { parseArgs } from 'node:util';
import { describeEvent } from '@billet/narration';
import { play } from './play';
import { scenarioOf } from './scenario';

const { values } = parseArgs({
  options: {
    seeds: { type: 'string', default: '10000' },
    from: { type: 'string', default: '1' },
    seed: { type: 'string' },
    bail: { type: 'boolean' },
  },
});

/** Everything that happened under one seed, in order. */
async function replay(seed: number) {
  const scenario = scenarioOf(seed);
  const { world, faults, digest } = await play(scenario);
  const lines = [
    ...world.entries.map(({ time, action, vm, host }) => ({ at: time, text: `${host}: ${action} ${vm}` })),
    ...[...world.deploymentEvents, ['fleet', world.fleetEvents] as const].flatMap(([name, events]) =>
      events.map((event) => ({ at: event.at, text: `${name}: ${event.type}: ${describeEvent(event)}` })),
    ),
  ].sort((a, b) => a.at - b.at);
  console.log(JSON.stringify(scenario));
  for (const { at, text } of lines) console.log(`${new Date(at).toISOString().slice(11, 23)} ${text}`);
  console.log([...faults, `seed ${seed}: digest ${digest()}`].join('\n'));
  return faults.length === 0;
}

async function sweep(from: number, count: number) {
  let [run, failed] = [0, 0];
  for (; run < count && !(values.bail && failed > 0); run++) {
    const { faults, digest } = await play(scenarioOf(from + run));
    if (faults.length === 0) continue;
    failed++;
    console.log(`seed ${from + run}: digest ${digest()}: ${faults[0]}`);
  }
  console.log(`${run} seeds, ${failed} failed${failed > 0 ? '. Replay one with: npm run simulate -- --seed N' : ''}`);
  return failed === 0;
}

const kept = await (values.seed ? replay(Number(values.seed)) : sweep(Number(values.from), Number(values.seeds)));
process.exitCode = kept ? 0 : 1;
