import { LIMITS, OUTLINE_EVENTS } from '@billet/contracts';
import { emptyDeployment, evolveDeployment, revisionViews } from '@billet/deployment';
import { done } from '../cases/case';
import { SCALES, withOldShop } from '../support/old-deployment';
import { play } from './faults/play';
import { scenarioOf } from './faults/scenario';

it('keeps only recent tasks and revisions in memory, and still rolls back to an old one', async () => {
  const world = await withOldShop();
  const { tasks, history, revision } = world.state();
  expect([tasks.size, history.length, revision]).toEqual([LIMITS.recentTasks, LIMITS.recentTasks, SCALES + 2]);
  expect((await world.change({ type: 'rollback', revision: SCALES + 3 })).error).toMatch('has no revision');
  await done(world.change({ type: 'rollback', revision: 5 }));
  expect((await world.instances()).map(({ image }) => image)).toEqual(['app/1']);
});

it.each([1, 2, 3, 4, 5, 6, 7, 8, 9, 10])(
  'the outline of seed %i gives the same tasks and revisions as all of its events',
  async (seed) => {
    const { world } = await play(scenarioOf(seed));
    for (const [name, events] of world.deploymentEvents) {
      const [outline, whole] = [emptyDeployment(name, Infinity), emptyDeployment(name, Infinity)];
      for (const event of events) {
        outline.version = whole.version;
        if (OUTLINE_EVENTS.includes(event.type)) evolveDeployment(outline, structuredClone(event));
        evolveDeployment(whole, structuredClone(event));
      }
      expect([outline.tasks, outline.history, revisionViews(outline)]).toEqual([
        whole.tasks,
        whole.history,
        revisionViews(whole),
      ]);
    }
  },
);
