import { brokenPromises } from '../checker';
import { done, during, images, refused } from '../cases/case';
import { cloudConfig, fleet, manifest } from '../support/fixtures';
import { SimulatedBalancer } from '../support/simulated-balancer';
import { World } from '../support/world';

/* A changed health check or load balancer setting, with a balancer, an older agent, or a fault on the way. */

let world: World;

let expected: unknown[] = [];

beforeEach(() => void (expected = []));
afterEach(async () => expect(brokenPromises(await world.evidence())).toEqual(expected));

const FLEET = { ...fleet(), images: [{ os: 'app', version: '1', boot_ms: 20, http_paths: ['/up', '/ready'] }] };
const THREE_RUNNING = Array(3).fill('running app/1');

const web = (path: string, more: object = {}) =>
  manifest({
    instances: 3,
    health_check: { http: { port: 80, path } },
    load_balancer: { name: 'shop', port: 80 },
    ...more,
  });

const paths = () => Array.from(world.state().vms.values(), ({ launch }) => launch.check?.path);
const vms = async () => (await world.instances()).map(({ vm }) => vm);

async function deployed(options?: Parameters<typeof World.with>[2], more?: object) {
  world = await World.with(FLEET, cloudConfig(), options);
  await done(world.deploy(web('/up', more)));
}

it('goes to the canary first, and to the rest only after its watch time', async () => {
  const update = { update: { canary_watch_time: '30000-60000', max_in_flight: 2 } };
  await deployed({}, update);
  const deploy = await world.startDeploy(web('/ready', update));
  world.pass(29_000);
  expect(paths()).toEqual(['/ready', '/up', '/up']);
  await done(deploy.outcome());
  expect(paths()).toEqual(Array(3).fill('/ready'));
});

it('is undone when the canary fails in its watch time', async () => {
  const update = { update: { canary_watch_time: '30000-60000' } };
  await deployed({}, update);
  const deploy = await world.startDeploy(web('/ready', update));
  world.pass(10_000);
  await world.simulate('unhealthy', 'web/0');
  await refused(deploy.outcome(), 'failed with its new settings', 'Rolled back');
  expect([paths(), await images(world)]).toEqual([Array(3).fill('/up'), THREE_RUNNING]);
});

it('costs only the canary a moment on an agent that knows no trials, and replaces no VM', async () => {
  await deployed({
    network(notice) {
      if (notice.kind === 'orders' || notice.kind === 'orderChanges')
        for (const vm of notice.body.vms) delete vm.trialCheck;
      return [1];
    },
  });
  const before = await vms();
  expected = [expect.stringContaining(`a changed health check made ${before[0]} `)];
  const entries = await during(world, () => refused(world.deploy(web('/upp')), 'answers 404', 'Rolled back'));
  expect(entries.map(({ action, vm }) => [action, vm])).toEqual([
    ['unhealthy', before[0]],
    ['ready', before[0]],
  ]);
  await done(world.deploy(web('/ready')));
  expect([paths(), await vms()]).toEqual([Array(3).fill('/ready'), before]);
});

it('reaches a stopped instance, which starts on the VM that it had', async () => {
  await deployed();
  const before = await vms();
  await done(world.change({ type: 'stop', group: 'web', instance: '1' }));
  await done(world.deploy(web('/ready')));
  await done(world.change({ type: 'start', group: 'web', instance: '1' }));
  expect([paths(), await vms()]).toEqual([Array(3).fill('/ready'), before]);
});

it('is tried across a rename too', async () => {
  await deployed();
  const renamed = web('/upp', { name: 'www', migrated_from: [{ name: 'web' }] });
  expect(await during(world, () => refused(world.deploy(renamed), 'answers 404', 'Rolled back'))).toEqual([]);
  expect(paths()).toEqual(Array(3).fill('/up'));
});

it('ends the same whichever event the conductor is killed after', async () => {
  // A task and its command's own event are always stored together.
  for (let events = 2, finished = false; !finished; events++) {
    await deployed();
    world.crashConductorAfter(events);
    const entries = await during(world, () => refused(world.deploy(web('/upp')), 'Rolled back'));
    finished = world.crashConductorAfter(Infinity) !== Infinity;
    expect([entries, paths()]).toEqual([[], Array(3).fill('/up')]);
  }
});

describe('a backend that no balancer serves', () => {
  const mistyped = (more: object = {}) => web('/up', { load_balancer: { name: 'shpo', port: 80 }, ...more });

  it.each([{}, { user_data: 'new' }, { user_data: 'new', update: { strategy: 'blue-green' } }])(
    'takes no VM out of the one that is served, with %j',
    async (more) => {
      world = await World.with(FLEET);
      const balancer = new SimulatedBalancer(world);
      await done(world.deploy(web('/up')));
      world.pass(5000);
      const steps = balancer.served.length;
      await refused(world.deploy(mistyped(more)), 'from backend shop to shpo, which no balancer serves', 'Rolled back');
      expect(balancer.served).toHaveLength(steps);
      await done(world.deploy(mistyped(more), { force: true }));
      world.pass(5000);
      expect(balancer.served.at(-1)).toEqual([]);
    },
  );
});

it.each(['crash', 'unhealthy'] as const)('leaves a VM that boots after %s its released check', async (fault) => {
  await deployed();
  await world.simulate(fault, 'web/0');
  await world.waitUntil(() => world.journal().at(-1)!.action === 'start');
  const deploy = await world.startDeploy(web('/upp'));
  expect(paths()).not.toContain('/upp');
  await refused(deploy.outcome(), 'new health check', 'Rolled back');
  expect(await images(world)).toEqual(THREE_RUNNING);
});
