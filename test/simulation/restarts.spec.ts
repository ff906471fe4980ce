import { brokenPromises } from '../checker';
import { actions, done, during, refused } from '../cases/case';
import { manifest } from '../support/fixtures';
import { crashVm, hostUnder, slowFleet, statesIn } from '../support/happenings';
import { World } from '../support/world';

/* Restarts that take time or go wrong. Guests here boot in ten seconds. */

let world: World;

beforeEach(async () => (world = await World.with(slowFleet())));
afterEach(async () => expect(brokenPromises(await world.evidence())).toEqual([]));

const vms = async () => (await world.instances()).map(({ vm }) => vm);
const RESTART = { type: 'restart', group: 'web', instance: null } as const;

it.each([
  ['two minutes', 120_000, [true, true, true, false]],
  ['ten minutes', 600_000, [true, true, true, true]],
])('a VM that crashes every %s is replaced only if it keeps happening', async (_, everyMs, expected) => {
  await done(world.deploy(manifest()));
  const [first] = await vms();
  const kept = [];
  for (let crash = 0; crash < 4; crash++) {
    await crashVm(world, 0);
    world.pass(everyMs);
    kept.push((await vms())[0] === first);
  }
  expect([kept, await statesIn(world)]).toEqual([expected, ['running app/1']]);
});

it('a VM that loses power again while it boots is still kept', async () => {
  await done(world.deploy(manifest()));
  const before = await vms();
  await crashVm(world, 0);
  world.pass(5000);
  await crashVm(world, 0);
  world.pass(120_000);
  expect([await vms(), await statesIn(world)]).toEqual([before, ['running app/1']]);
});

it('a crashed VM whose next boot does not turn healthy is replaced', async () => {
  await done(world.deploy(manifest()));
  const before = await vms();
  await crashVm(world, 0);
  world.pass(5000);
  await world.simulate('unhealthy', 'web/0');
  world.pass(600_000);
  expect([await vms(), await statesIn(world)]).toEqual([expect.not.arrayContaining(before), ['running app/1']]);
});

it('a guest that reboots is out of its balancer until that boot is healthy', async () => {
  await done(world.deploy(manifest({ instances: 2, load_balancer: { name: 'shop', port: 8080 } })));
  const before = await vms();
  await world.simulate('reboot', 'web/0');
  world.pass(5000);
  expect((await world.endpoints()).map(({ vm }) => vm)).toEqual([before[1]]);
  world.pass(10_000);
  expect([await vms(), (await world.endpoints()).length]).toEqual([before, 2]);
});

it('a guest that reboots for ever is replaced', async () => {
  await done(world.deploy(manifest()));
  const [vm] = await vms();
  const host = await hostUnder(world, 0);
  for (let boot = 0; boot < 8; boot++) {
    host.rebootVm(vm!);
    world.pass(3000);
  }
  world.pass(60_000);
  expect([await vms(), await statesIn(world)]).toEqual([[expect.not.stringMatching(vm!)], ['running app/1']]);
});

it('a restart ends at the first VM that does not come back, and the others are not touched', async () => {
  await done(world.deploy(manifest({ instances: 3 })));
  const entries = await during(world, async () => {
    const restart = await world.startChange(RESTART);
    world.pass(5000);
    await crashVm(world, 0);
    await refused(restart.outcome(), 'web/0');
    world.pass(600_000);
  });
  expect(new Set(entries.map(({ instance }) => instance)).size).toBe(1);
  expect(await statesIn(world)).toEqual(Array(3).fill('running app/1'));
});

it('a restart goes on where it was after the conductor is killed', async () => {
  await done(world.deploy(manifest({ instances: 2 })));
  const entries = await during(world, async () => {
    const restart = await world.startChange(RESTART);
    world.pass(5000);
    world.restartConductor();
    await done(restart.outcome());
  });
  expect(actions(entries)).toBe('stop start ready stop start ready');
});

it('a restart in a paused rollout boots each VM as it is, and updates none', async () => {
  await done(world.deploy(manifest({ instances: 3 })));
  await world.startDeploy(manifest({ instances: 3 }, '2'));
  world.pass(5000);
  await done(world.change({ type: 'pause' }));
  world.pass(60_000);
  const before = await world.instances();
  await done(world.change(RESTART));
  expect([await world.instances(), await statesIn(world)]).toEqual([
    before,
    ['running app/2', 'running app/1', 'running app/1'],
  ]);
});

it('the plan of a restart names each VM, and replaces none', async () => {
  await done(world.deploy(manifest({ instances: 2 })));
  const { steps } = world.forecast(world.prepareChange(RESTART));
  expect(steps.map(({ action, instance }) => `${action} ${instance}`)).toEqual(['restart web/0', 'restart web/1']);
});

it('turning the watchdog on replaces the VMs, and writing its default changes nothing', async () => {
  await done(world.deploy(manifest()));
  expect((await world.plan(manifest({ watchdog: false }))).steps).toEqual([]);
  expect((await world.plan(manifest({ watchdog: true }))).steps).toMatchObject([{ action: 'replace' }]);
});
