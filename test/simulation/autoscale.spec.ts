import { describeEvent } from '@billet/narration';
import fc from 'fast-check';
import { brokenPromises } from '../checker';
import { done, refused } from '../cases/case';
import { host, manifest } from '../support/fixtures';
import { slowFleet } from '../support/happenings';
import { World } from '../support/world';

/* The test stands in for the agents' meters. Demand is in percent of one VM, and is shared by those that are healthy. */

let world: World;
let demand: () => number;
/** Each VM's use of its memory. */
let ram: number | undefined;

const AUTOSCALE = { min: 2, max: 10, target_cpu: '50%' };
const web = (more: object = {}, version = '1') =>
  manifest({ instances: 2, azs: ['z1', 'z2'], autoscale: AUTOSCALE, ...more }, version);
const counts = () => world.events().flatMap((event) => (event.type === 'GroupScaled' ? event.count : []));

function meter(of: World) {
  const running = new Map(of.entries.map((one) => [one.vm, one]));
  const vms = [...running.values()].filter(({ action }) => ['start', 'ready', 'unhealthy'].includes(action));
  const share = Math.min(100, demand() / vms.filter(({ action }) => action === 'ready').length);
  // A guest that boots uses all that it has.
  for (const { vm, host, action } of vms) {
    const reading = { vm, cpu: action === 'ready' ? share : 100, ram };
    of.rehearsal.send({ kind: 'load', body: { host, deployment: 'shop', overMs: 5000, vms: [reading] } });
  }
  of.rehearsal.clock.at(of.now + 5000, () => meter(of));
}

async function start(hosts?: object[], wanted = web()) {
  world = await World.with(slowFleet(hosts));
  demand = () => 0;
  ram = undefined;
  meter(world);
  await done(world.deploy(wanted));
  world.pass(20_000);
}

afterEach(async () => expect(brokenPromises(await world.evidence())).toEqual([]));

it('grows within seconds, stops at max, shrinks only after five quiet minutes, and gives its reasons', async () => {
  await start();
  demand = () => 190;
  world.pass(11_000);
  expect(counts()).toEqual([4]);
  demand = () => 5000;
  world.pass(300_000);
  expect(counts()).toEqual([4, 8, 10]);
  demand = () => 10;
  world.pass(290_000);
  expect(counts()).toEqual([4, 8, 10]);
  world.pass(20_000);
  expect([counts(), (await world.instances()).length]).toEqual([[4, 8, 10, 2], 2]);
  expect(
    world
      .events()
      .filter(({ type }) => type === 'GroupScaled')
      .map(describeEvent)[0],
  ).toBe('web is to have 4 instances: CPU use is 95% over 2 VMs, and the target is 50%');
  expect((await world.history())[1]).toMatchObject({ actor: 'autoscaler', state: 'succeeded' });
});

it('settles under any steady load with noise, and then writes nothing', async () => {
  const property = fc.asyncProperty(
    fc.integer({ min: 0, max: 600 }),
    fc.integer({ min: 1, max: 1e9 }),
    async (level, seed) => {
      await start();
      demand = () => level * (0.92 + (0.16 * (seed = (seed * 48271) % 2147483647)) / 2147483647);
      world.pass(1_200_000);
      const events = world.events().length;
      world.pass(1_200_000);
      const turns = counts().filter(
        (count, i, all) => i > 1 && (count - all[i - 1]!) * (all[i - 1]! - all[i - 2]!) < 0,
      );
      expect([turns.length <= 1, world.events().length - events < 30]).toEqual([true, true]);
      expect(level / (await world.instances()).length).toBeLessThanOrEqual(Math.max(60, level / 10));
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 10 });
});

it('takes no notice of one spike', async () => {
  await start();
  let readings = 0;
  demand = () => (readings++ % 10 === 0 ? 200 : 60);
  world.pass(600_000);
  expect(counts()).toEqual([]);
});

it('does not fight a rollout: its count survives, and neither VMs that are away nor those that boot move it', async () => {
  await start();
  demand = () => 190;
  world.pass(60_000);
  await done(world.deploy(web({}, '2')));
  await refused(world.deploy(web({}, 'failing')), 'Rolled back');
  demand = () => 0;
  await done(world.deploy(web({ update: { update_watch_time: '300000-400000' } }, '3')));
  expect([counts(), (await world.instances()).length]).toEqual([[4], 4]);
});

it('adds no instance of a launch spec whose canary has not passed', async () => {
  await start();
  const finish = world.send(
    world.prepareDeploy(web({ surge: true, update: { canary_watch_time: '120000-200000' } }, '2')),
  );
  demand = () => 190;
  world.pass(115_000);
  expect(counts()).toEqual([]);
  expect(finish().ok).toBe(true);
  world.pass(60_000);
  expect(counts().at(-1)).toBe(4);
});

it('does not shrink on readings that it lacks, after a restart or from a silent host', async () => {
  await start(undefined, web({ instances: 4, heal: false }));
  world.pass(200_000);
  world.restartConductor();
  world.pass(250_000);
  world.rehearsal.hosts.get('z1-a')!.agent.kill();
  world.pass(600_000);
  expect(counts()).toEqual([]);
});

it('grows as far as there is room, in whichever zone that is', async () => {
  await start([host('a', 'z1', { ram: 512 }), host('b', 'z2', { ram: 1024 })]);
  demand = () => 1000;
  world.pass(200_000);
  expect((await world.instances()).map(({ state, az }) => `${state} ${az}`)).toEqual([
    'running z1',
    'running z2',
    'running z2',
  ]);
});

it('holds the manifest and scale to its limits', async () => {
  await start(undefined, web({ instances: 1 }));
  expect(await world.instances()).toHaveLength(2);
  await refused(world.change({ type: 'scale', group: 'web', count: 11 }), 'autoscales from 2 to 10');
  await refused(world.deploy(web({ autoscale: { ...AUTOSCALE, min: 11 } })), 'min is more than max');
  await refused(world.deploy(web({ autoscale: { ...AUTOSCALE, target_cpu: 0.6 } })), 'as in 60%');
});

it('follows memory too, and shrinks only when both targets allow it and both are measured', async () => {
  await start(undefined, web({ autoscale: { ...AUTOSCALE, max: 4, target_ram: '50%' } }));
  ram = 80;
  world.pass(600_000);
  expect(describeEvent(world.events().find(({ type }) => type === 'GroupScaled')!)).toContain(
    'memory use is 80% over 2 VMs',
  );
  ram = undefined;
  world.pass(600_000);
  expect(counts()).toEqual([4]);
  ram = 10;
  world.pass(320_000);
  expect(counts()).toEqual([4, 2]);
  await refused(world.deploy(web({ autoscale: { min: 1, max: 2 } })), /needs target_cpu, target_ram or both/);
});
