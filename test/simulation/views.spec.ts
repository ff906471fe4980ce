import { marginOf } from '@billet/contracts';
import { deploymentView, healthModel, seriesOf } from '@billet/deployment';
import { done, images } from '../cases/case';
import { manifest } from '../support/fixtures';
import { World } from '../support/world';

let world: World;

beforeEach(async () => void (world = await World.with()));

const core = () => world.rehearsal.conductor('shop').core;

function chart() {
  const { empty, evolve } = healthModel('shop');
  const chronicle = empty();
  for (const event of world.events()) evolve(chronicle, event);
  return seriesOf(chronicle)[0]!.points;
}

it.each(['rolling', 'blue-green'])('counts what a paused %s update has left to do', async (strategy) => {
  const web = { instances: 12, update: { strategy } };
  await done(world.deploy(manifest(web)));
  const deploy = await world.startDeploy(manifest(web, 'slow'));
  world.pass(strategy === 'rolling' ? 20_000 : 1000);
  await done(world.change({ type: 'pause' }));
  world.pass(60_000);
  const old = (await images(world)).filter((one) => one === 'running app/1').length;
  const [task] = world.state().openTasks;
  expect(old).toBeGreaterThan(1);
  expect([core().remaining(task!), deploymentView(world.state()).to_update, core().budgets()[0]!.to_update]).toEqual([
    old,
    old,
    old,
  ]);
  await done(world.change({ type: 'resume' }));
  await done(deploy.outcome());
  expect(deploymentView(world.state()).to_update).toBe(0);
});

it("counts a group's stopped instances among those that it has", async () => {
  await done(world.deploy(manifest({ instances: 4 })));
  await done(world.change({ type: 'stop', group: 'web', instance: '1' }));
  expect(core().budgets()).toMatchObject([{ instances: 4, stopped: 1, wanted: 3, to_update: 0 }]);
});

it('charts growth as no loss, and an outage as one', async () => {
  await done(world.deploy(manifest({ instances: 2, azs: ['z1', 'z2'], heal: false })));
  await done(world.change({ type: 'scale', group: 'web', count: 10 }));
  expect(chart()).toContainEqual(expect.objectContaining({ healthy: 2, floor: 9, growing: 8 }));
  expect(Math.min(...chart().map(marginOf))).toBe(0);
  for (const name of ['z1-a', 'z1-b']) await world.simulate('host-off', name);
  world.pass(60_000);
  expect(chart().at(-1)).toMatchObject({ healthy: 5, floor: 9, growing: 0 });
});

it('raises no alarm for a host that is switched off once it is drained', async () => {
  await done(world.maintain({ type: 'drain', hosts: ['z1-a'] }));
  for (const name of ['z1-a', 'z2-a']) await world.simulate('host-off', name);
  world.pass(60_000);
  const silent = (await world.hosts()).filter(({ state }) => state === 'silent');
  expect(silent).toMatchObject([
    { name: 'z1-a', alarm: false },
    { name: 'z2-a', alarm: true },
  ]);
});
