import { copyOfFleet, healingView } from '@billet/fleet';
import { describeEvent } from '@billet/narration';
import { forecastDrain } from '@billet/rehearsal';
import fc from 'fast-check';
import { brokenPromises } from '../checker';
import { actions, done, during, extremes, refused } from '../cases/case';
import { cloudConfig, group, host, manifest, manifestOf } from '../support/fixtures';
import { crashVm, powerOff, slowFleet, statesIn } from '../support/happenings';
import { SimulatedBalancer } from '../support/simulated-balancer';
import { World } from '../support/world';
import { slowRuns } from '../support/slow';

/* Evictions and drains with something else in the middle of them. Guests take ten seconds to boot. */

let world: World;

beforeEach(async () => (world = await World.with(slowFleet())));
afterEach(async () => expect(brokenPromises(await world.evidence())).toEqual([]));

const evict = (instance = '0', more: object = {}) =>
  world.prepareChange({ type: 'evict', group: 'web', instance, ...more });
const where = async () => (await world.instances()).map(({ state, host: on, image }) => `${state} ${on} ${image}`);
const over = (ms: number) => during(world, async () => world.pass(ms));
const SINGLETON = { surge: true, disruption_budget: { min_available: 1 } };

it('grants one eviction of two, and refuses the next, saying when to try again, until both are healthy', async () => {
  await done(world.deploy(manifest({ instances: 2, disruption_budget: { max_unavailable: 1 } })));
  const [first, second] = [evict('0'), evict('1')];
  world.rehearsal.conductor('shop').give({ kind: 'command', body: first });
  const began = world.now;
  expect([world.send(second)().ok, world.now - began]).toEqual([false, 1]);
  expect(world.state().tasks.get(second.id)!.failure).toMatchObject({
    code: 'floor',
    setting: 'max_unavailable: 1',
    healthy: 1,
    floor: 1,
    retryAfterSeconds: 5,
  });
  expect(world.rehearsal.conductor('shop').core.budgets()).toMatchObject([
    { healthy: 1, floor: 1, allowed: 0, never: false },
  ]);
  world.pass(9000);
  expect(world.send(evict('1'))().error).toMatch('try again in 5 seconds');
  expect([actions(await over(600_000)), world.state().tasks.get(first.id)!.failure]).toEqual(['ready', null]);
  expect(world.send(evict('1'))().ok).toBe(true);
});

it('forces only the instance that a forced eviction names, and says who did it', async () => {
  await done(world.deploy(manifest({ instances: 2, disruption_budget: { min_available: 2 } })));
  const finish = world.send(evict('0', { force: true }));
  expect([world.send(evict('1'))().ok, finish().ok]).toEqual([false, true]);
  expect(world.events().map(describeEvent)).toContainEqual(
    expect.stringMatching(/removing \S+ \(eviction\), forced by test past the floor of 2 \(min_available: 2\)/),
  );
});

it('keeps the old VM when the successor never turns healthy, or has nowhere to go', async () => {
  await done(world.deploy(manifest(SINGLETON)));
  const before = await world.instances();
  const finish = world.send(evict());
  world.pass(1000);
  const successor = world.entries.at(-1)!;
  world.rehearsal.hosts.get(successor.host)!.crashVm(successor.vm);
  expect(finish().error).toMatch(/crashed[^]*still running/);
  await done(world.maintain({ type: 'cordon', hosts: ['z1-b'] }));
  expect(world.send(evict())().error).toMatch(/z1-a is the host that it has to leave[^]*uncordon z1-b/);
  expect([await over(600_000), await world.instances()]).toEqual([[], before]);
});

it.each([
  ['a deploy', () => world.deploy(manifest(SINGLETON, '2')), ['running z1-b app/2']],
  ['a failed deploy', () => world.deploy(manifest(SINGLETON, 'failing')), ['running z1-b app/1']],
  [
    'a scale',
    () => world.change({ type: 'scale', group: 'web', count: 2 }),
    ['running z1-b app/1', 'running z1-a app/1'],
  ],
  ['a crash of the old VM', () => crashVm(world, 0), ['running z1-b app/1']],
])('an eviction outlasts %s in the middle', async (what, step, ending) => {
  await done(world.deploy(manifest(SINGLETON)));
  const entries = await during(world, async () => {
    const finish = world.send(evict());
    world.pass(5000);
    await step();
    expect(finish().ok).toBe(true);
  });
  expect([await where(), extremes(entries, 1)]).toEqual([
    ending,
    { fewestHealthy: 1, mostRunning: what === 'a scale' ? 3 : 2 },
  ]);
});

it.each(['evict', 'drain'])(
  '%s of a singleton behind a balancer ends the same whichever event the conductor is killed after',
  async (how) => {
    let kills = 0;
    for (let finished = false; !finished; kills++) {
      world = await World.with(undefined, undefined, { network: () => [1], blindMs: 10 });
      const balancer = new SimulatedBalancer(world, 'lb1', 300);
      await done(world.deploy(manifest({ ...SINGLETON, load_balancer: { name: 'shop', port: 80 } })));
      const entries = await during(world, async () => {
        world.crashConductorAfter(kills + (how === 'evict' ? 2 : 1));
        const finish = how === 'evict' ? world.send(evict()) : world.begin({ type: 'drain', hosts: ['z1-a'] });
        world.pass(kills);
        world.restartScheduler();
        expect(finish().ok).toBe(true);
        finished = world.crashConductorAfter(Infinity) !== Infinity;
      });
      expect([kills, actions(entries), await where(), balancer.cutOff()]).toEqual([
        kills,
        'start ready stop',
        ['running z1-b app/1'],
        [],
      ]);
      expect([balancer.served.some((vms) => vms.length === 0), brokenPromises(await world.evidence())]).toEqual([
        false,
        [],
      ]);
    }
    expect(kills).toBeGreaterThan(10);
  },
);

describe('a drain', () => {
  const drain = (more: object = {}) => world.begin({ type: 'drain', hosts: ['z1-a'], ...more });
  const log = () => world.fleetEvents.map(describeEvent).join('\n');

  it('that waits for room goes on as soon as there is some, and holds up no deploy meanwhile', async () => {
    await done(world.deploy(manifest()));
    await done(world.maintain({ type: 'cordon', hosts: ['z1-b'] }));
    const finish = drain();
    world.pass(3_600_000);
    expect(log().match(/shop\/web\/0 on z1-a waits: Cannot place web\/0/g)).toHaveLength(1);
    await done(world.deploy(manifestOf([group(), group({ name: 'api', azs: ['z2'] })])));
    await done(world.maintain({ type: 'uncordon', hosts: ['z1-b'] }));
    const began = world.now;
    expect([finish().ok, world.now - began]).toEqual([true, 10_000]);
  });

  it.each([
    ['uncordon', async () => done(world.maintain({ type: 'uncordon', hosts: ['z1-a'] })), 'uncordoned z1-a'],
    ['its timeout', async () => undefined, 'timed out after 5 seconds'],
  ])('evicts nothing more after %s, not even what it had begun on', async (_, step, words) => {
    await done(world.deploy(manifest(SINGLETON)));
    const before = await world.instances();
    const finish = drain({ timeoutMs: 5000 });
    world.pass(3000);
    await step();
    expect(finish().error).toMatch(words);
    world.pass(600_000);
    expect(await world.instances()).toEqual(before);
  });

  it('fails if what it moved does not come up again', async () => {
    await done(world.deploy(manifest()));
    const finish = drain();
    world.pass(1000);
    await crashVm(world, 0);
    expect(finish().error).toMatch(/shop\/web\/0 on z1-a is blocked: web\/0 failed on z1-b/);
    world.pass(60_000);
  });

  it("does not carry a paused rollout's launch spec to the instances that it moves", async () => {
    await done(world.deploy(manifest({ instances: 4 })));
    const deploying = world.send(world.prepareDeploy(manifest({ instances: 4 }, '2')));
    await done(world.change({ type: 'pause' }));
    expect(drain()().ok).toBe(true);
    expect(await where()).toEqual(['2', '1', '1', '1'].map((version) => `running z1-b app/${version}`));
    await done(world.change({ type: 'resume' }));
    expect(deploying().ok).toBe(true);
  });

  it('takes a stopped VM off the host without starting it, which is also how a strict group moves', async () => {
    await done(world.deploy(manifest({ instances: 2, affinity_groups: ['together'] })));
    await done(world.change({ type: 'stop', group: 'web', instance: null }));
    expect([await during(world, async () => expect(drain()().ok).toBe(true)), await statesIn(world)]).toEqual([
      [],
      Array(2).fill('stopped app/1'),
    ]);
    await done(world.change({ type: 'start', group: 'web', instance: null }));
    expect(await where()).toEqual(Array(2).fill('running z1-b app/1'));
  });

  it('moves the only member of a strict affinity group, and a static IP, old VM first', async () => {
    await done(world.deploy(manifest({ surge: true, affinity_groups: ['together'] })));
    await done(
      world.deploy(
        manifestOf([group({ azs: ['z2'], surge: true, networks: [{ name: 'wide', static_ips: '10.9.0.10' }] })], {
          name: 'other',
        }),
      ),
    );
    expect(actions(await during(world, () => done(world.maintain({ type: 'drain', hosts: ['z1-a', 'z2-a'] }))))).toBe(
      'stop start stop start ready ready',
    );
  });

  it('in place lets its host be powered off: that is no loss and no outage, and the VM starts on uncordon', async () => {
    await done(world.deploy(manifest({ persistent_disk: 1024 })));
    await done(world.maintain({ type: 'drain', zone: 'z1', disks: 'in-place' }));
    for (const name of ['z1-a', 'z1-b']) powerOff(world, name);
    world.restartConductor();
    expect([await over(600_000), healingView(world.fleet), world.fleet.writtenOff.size]).toEqual([
      [],
      { on: true, outage: null, silent_hosts: [] },
      0,
    ]);
    world.rehearsal.hosts.get('z1-a')!.restartAgent();
    expect([await over(60_000), await statesIn(world)]).toEqual([[], ['stopped app/1']]);
    await done(world.maintain({ type: 'uncordon', hosts: ['z1-a'] }));
    world.pass(60_000);
    expect(await where()).toEqual(['running z1-a app/1']);
  });

  it('of a silent host starts its instances elsewhere, and names the host', async () => {
    await done(world.deploy(manifest({ heal: false })));
    world.rehearsal.hosts.get('z1-a')!.agent.kill();
    world.pass(40_000);
    expect(drain()().error).toMatch('forget-host z1-a');
    world.pass(20_000);
    expect(await where()).toEqual(['running z1-b app/1']);
  });

  it('is foretold by its dry run, which changes nothing', async () => {
    await done(
      world.deploy(
        manifestOf([
          group({ name: 'db', persistent_disk: 1024 }),
          group({ instances: 4 }),
          group({ name: 'big', vm_type: '12g', instances: 3 }),
        ]),
      ),
    );
    await done(world.deploy(manifestOf([group({ instances: 2, surge: true })], { name: 'other' })));
    const dryRun = (disks: 'block' | 'move') =>
      forecastDrain(
        ['shop', 'other'].map((name) => structuredClone(world.state(name))),
        copyOfFleet(world.fleet),
        { hosts: ['z1-a'], zone: null, disks, force: false },
        world.now,
      );
    const plan = dryRun('block');
    expect([plan.fits, plan.stragglers.map(({ instance, state }) => `${instance} ${state}`)]).toEqual([
      false,
      [expect.stringMatching(/big\/\d waiting/), 'shop/db/0 stuck'],
    ]);
    await done(world.change({ type: 'scale', group: 'big', count: 1 }));
    const { fits, moves } = dryRun('move');
    const entries = await during(world, async () => expect(drain({ disks: 'move' })().ok).toBe(true));
    expect([fits, moves.map(({ vm }) => vm).sort()]).toEqual([
      true,
      entries
        .filter(({ action }) => action === 'stop')
        .map(({ vm }) => vm)
        .sort(),
    ]);
  });
});

it('refuses a resize in mid-rollout, and rolls back one that fails', async () => {
  await done(world.deploy(manifest({ instances: 2 })));
  const deploying = world.send(world.prepareDeploy(manifest({ instances: 2 }, '2')));
  await refused(world.change({ type: 'resize', group: 'web', vmType: '4g' }), 'not complete');
  expect(deploying().ok).toBe(true);
  const finish = world.send(world.prepareChange({ type: 'resize', group: 'web', vmType: '4g' }));
  world.pass(1000);
  await crashVm(world, 0);
  expect([finish().error, await world.instances()]).toMatchObject([
    expect.stringMatching('Rolled back to revision 2'),
    Array(2).fill({ vm_type: 'small', state: 'running' }),
  ]);
});

it('a rollout, two drains and a scale-in on one group, in any order, never break its floor, and all finish', async () => {
  const mix = fc.record({
    instances: fc.integer({ min: 4, max: 10 }),
    fewer: fc.integer({ min: 0, max: 2 }),
    spare: fc.integer({ min: 1, max: 3 }),
    inFlight: fc.integer({ min: 1, max: 4 }),
    surge: fc.boolean(),
    disks: fc.boolean(),
    strategy: fc.constantFrom('rolling', 'rolling', 'blue-green'),
    order: fc.shuffledSubarray([0, 1, 2, 3], { minLength: 4 }),
    gaps: fc.array(fc.constantFrom(0, 1, 3, 8, 5000, 10_004, 15_000), { minLength: 4, maxLength: 4 }),
  });
  const property = fc.asyncProperty(
    mix,
    async ({ instances, fewer, spare, inFlight, surge, disks, strategy, order, gaps }) => {
      world = await World.with(slowFleet(['z1', 'z2'].map((az) => host(az, az, { count: 3 }))), cloudConfig(), {
        network: () => [1],
        blindMs: 10,
      });
      const floor = Math.max(1, instances - fewer - spare);
      const update = { max_in_flight: inFlight, strategy: disks ? 'rolling' : strategy };
      const fields = {
        instances,
        azs: ['z1', 'z2'],
        surge,
        update,
        persistent_disk: disks ? 1024 : 0,
        disruption_budget: { min_available: floor },
      };
      await done(world.deploy(manifest(fields)));
      const steps = [
        () => world.send(world.prepareDeploy(manifest(fields, '2'))),
        () => world.send(world.prepareChange({ type: 'scale', group: 'web', count: instances - fewer })),
        ...['z1-1', 'z2-2'].map((name) => () => world.begin({ type: 'drain', hosts: [name], disks: 'move' })),
      ];
      const entries = await during(world, async () => {
        const finishes = order.map((step, i) => (world.pass(gaps[i]!), steps[step]!()));
        expect(finishes.map((finish) => finish().error)).toEqual(['', '', '', '']);
      });
      world.pass(60_000);
      expect(extremes(entries, instances).fewestHealthy).toBeGreaterThanOrEqual(floor);
      expect(await where()).toEqual(
        Array(instances - fewer).fill(expect.stringMatching(/^running (?!z1-1|z2-2)\S+ app\/2$/)),
      );
      expect(brokenPromises(await world.evidence())).toEqual([]);
    },
  );
  await fc.assert(property, {
    seed: Number(process.env.SIMULATION_SEED ?? 1),
    numRuns: Number(process.env.SIMULATION_RUNS ?? slowRuns(60)),
  });
});
