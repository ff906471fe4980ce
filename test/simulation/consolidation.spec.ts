import { planConsolidation } from '@billet/fleet';
import fc from 'fast-check';
import { brokenPromises } from '../checker';
import { firstFitDecreasing, judge, randomFleet } from '../bench/random-fleet';
import { done } from '../cases/case';
import { cloudConfig, fleet, group, host, manifestOf, vmType } from '../support/fixtures';
import { World } from '../support/world';
import { slowRuns } from '../support/slow';

const SIZES = [1, 3, 6, 12];
const CONFIG = cloudConfig({ vm_types: SIZES.map((gib) => vmType(`${gib}g`, gib * 1024)) });
const emptied = async (world: World) =>
  (await world.hosts())
    .filter(({ vms, maintenance }) => vms === 0 && maintenance === 'drained')
    .map(({ name }) => name);

it('breaks no rule, and frees within one host or 5% of first-fit-decreasing from scratch', () => {
  const property = fc.property(fc.integer({ min: 1, max: 1e6 }), fc.integer({ min: 4, max: 80 }), (seed, hosts) => {
    const made = randomFleet(seed, hosts);
    const plan = planConsolidation(made, { immovable: [], migratable: [] });
    const targets = new Map(plan.moves.map(({ vm, to }) => [vm, to]));
    const { free, faults } = judge(made, (vm) => targets.get(vm));
    const peer = firstFitDecreasing(made)?.free ?? 0;
    expect([faults, free]).toEqual([[], plan.hosts.length]);
    expect(free).toBeGreaterThanOrEqual(peer - Math.max(1, 0.05 * peer));
  });
  fc.assert(property, { seed: 1, numRuns: slowRuns(100) });
});

it('carries out its plan move for move, also where small VMs first have to make room for large ones', async () => {
  let shifts = 0;
  const groups = fc.array(
    fc.record({ size: fc.constantFrom(...SIZES), instances: fc.integer({ min: 1, max: 4 }), surge: fc.boolean() }),
    { minLength: 6, maxLength: 10 },
  );
  const property = fc.asyncProperty(groups, async (drawn) => {
    const world = await World.with(fleet([host('h', 'z1', { count: 8, ram: 16_384 })]), CONFIG, {
      network: () => [1],
      blindMs: 10,
    });
    const wanted = drawn
      .toSorted((a, b) => b.size - a.size)
      .map(({ size, ...more }, i) => group({ name: `g${i}`, vm_type: `${size}g`, ...more }));
    fc.pre((await world.deploy(manifestOf(wanted))).ok);
    const { hosts, moves } = planConsolidation(world.fleet, { immovable: [], migratable: [] });
    fc.pre(hosts.length > 0);
    shifts += moves.filter(({ from }) => !hosts.includes(from)).length;
    const before = world.entries.length;
    await done(world.maintain({ type: 'consolidate' }));
    const starts = world.entries.slice(before).filter(({ action }) => action === 'start');
    expect([await emptied(world), starts.map((one) => one.host).sort()]).toEqual([
      hosts,
      moves.map(({ to }) => to).sort(),
    ]);
    expect(brokenPromises(await world.evidence())).toEqual([]);
  });
  await fc.assert(property, { seed: 1, numRuns: slowRuns(40) });
  expect(shifts).toBeGreaterThan(0);
});

it('keeps spare hosts if asked to, and says what pins the others', async () => {
  const world = await World.with(fleet([host('h', 'z1', { count: 5 })]), CONFIG);
  const one = (name: string, more: object = {}) => group({ name, vm_type: '1g', ...more });
  await done(
    world.deploy(
      manifestOf([
        one('db', { persistent_disk: 1024 }),
        one('solo', { disruption_budget: { min_available: 1 } }),
        one('web'),
      ]),
    ),
  );
  const never = world.rehearsal
    .conductor('shop')
    .core.budgets()
    .filter((budget) => budget.never);
  expect(planConsolidation(world.fleet, { immovable: never, migratable: [] })).toMatchObject({
    hosts: ['h-3', 'h-4', 'h-5'],
    pinned: [
      { by: 'shop/db', why: 'disk' },
      { by: 'shop/solo/0', why: 'budget' },
    ],
  });
  expect(planConsolidation(world.fleet, { immovable: never, migratable: [] }, 1)).toMatchObject({
    hosts: ['h-4', 'h-5'],
    moves: [],
  });
});

it('gives a host back that it could not empty, because the room was taken after the plan was made', async () => {
  const world = await World.with(fleet([host('h', 'z1', { count: 2, ram: 8192 })]), CONFIG);
  await done(world.deploy(manifestOf([group({ instances: 2, vm_type: '3g' })])));
  const { hosts, moves } = planConsolidation(world.fleet, { immovable: [], migratable: [] });
  await done(world.deploy(manifestOf([group({ instances: 2, vm_type: '3g' })], { name: 'other' })));
  expect(world.runOnFleet({ type: 'consolidate', hosts, moves, timeoutMs: null }).error).toMatch(
    'can get no further, with 2 instances left',
  );
  expect(await world.hosts()).toMatchObject(Array(2).fill({ vms: 2, maintenance: null }));
});
