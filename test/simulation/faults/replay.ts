import { describeEvent } from '@billet/narration';
import { play } from './play';
import type { Scenario } from './scenario';

/** Prints everything that happens in one scenario, in order, and returns whether the promises held. */
export async function replay(scenario: Scenario) {
  const { world, broken, times, digest } = await play(scenario);
  const lines = [
    ...times.map((at, i) => ({ at, text: `STEP ${JSON.stringify(scenario.steps[i])}` })),
    ...[...world.deploymentEvents, ['fleet', world.fleetEvents] as const].flatMap(([name, events]) =>
      events.map((event) => ({ at: event.at, text: `${name}: ${event.type}: ${describeEvent(event)}` })),
    ),
    ...world.entries.map(({ time, action, vm, host, instance, image, disk }) => ({
      at: time,
      text: `${host}: ${action} ${vm} (${[instance, image, disk ?? []].flat().join(', ')})`,
    })),
  ].sort((a, b) => a.at - b.at);
  console.log(JSON.stringify(scenario));
  for (const { at, text } of lines) console.log(`${new Date(at).toISOString().slice(11, 23)} ${text}`);
  console.log([...broken, `digest ${digest()}`].join('\n'));
  return broken.length === 0;
}
