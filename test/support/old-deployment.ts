import { done } from '../cases/case';
import { manifest } from './fixtures';
import { World } from './world';

export const SCALES = 130;

/** A world whose shop has had more tasks and revisions than stay in memory. Revision 1 has version 1, and the last has version 2. */
export async function withOldShop() {
  const world = await World.with();
  await done(world.deploy(manifest({ instances: 1 })));
  for (let round = 0; round < SCALES; round++) {
    await done(world.change({ type: 'scale', group: 'web', count: 2 - (round % 2) }));
    world.pass(20_000);
  }
  await done(world.deploy(manifest({ instances: 1 }, '2')));
  return world;
}
