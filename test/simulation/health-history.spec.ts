import { healthModel, instanceViews, seriesOf } from '@billet/deployment';
import { play } from './faults/play';
import { scenarioOf } from './faults/scenario';

it.each([1, 2, 3, 4, 5, 6, 7, 8, 9, 10])(
  "the chart's running counts equal a full count after each decision of seed %i",
  async (seed) => {
    const { world } = await play(scenarioOf(seed));
    const [charted, counted] = [[] as object[], [] as object[]];
    for (const [name, events] of world.deploymentEvents) {
      const { empty, evolve } = healthModel(name);
      const chronicle = empty();
      for (const [at, event] of events.entries()) {
        evolve(chronicle, event);
        if (events[at + 1]?.at === event.at) continue;
        const points = new Map(seriesOf(chronicle).map(({ group, points: all }) => [group, all.at(-1)!]));
        for (const { group, wanted } of world.rehearsal.coreFor(structuredClone(chronicle.state)).budgets()) {
          const healthy = instanceViews(chronicle.state).filter(
            (one) => one.group === group && one.state === 'running',
          ).length;
          counted.push({ at, group, healthy, wanted });
          charted.push({ at, group, healthy: points.get(group)?.healthy, wanted: points.get(group)?.wanted });
        }
      }
    }
    expect(counted).not.toEqual([]);
    expect(charted).toEqual(counted);
  },
);
