import { copyOfFleet, fleetFromCopy } from '@billet/fleet';
import { describeAftermath, describeStayingDown } from '@billet/narration';
import { hostsWithoutSpareRoom } from '@billet/rehearsal';
import fc from 'fast-check';
import { done } from '../cases/case';
import { cloudConfig, fleet, group, host, manifest, manifestOf, POOLED_CONFIG } from '../support/fixtures';
import { ALL_TESTS } from '../support/slow';
import { World } from '../support/world';

const hostsOf = (...azs: string[]) => azs.map((az, at) => host(`h${at + 1}`, az, { ram: 8192 }));

/** Really takes the hosts away, and gives healing all the time that it can use. */
function lose(world: World, hosts: string[], fences = false) {
  for (const name of hosts) world.loseHost(name, 'host-off');
  world.pass(90_000);
  for (const name of fences ? hosts : [])
    world.rehearsal.scheduler.give({
      kind: 'fence',
      body: { host: name, since: world.fleet.hosts.get(name)!.since, error: null },
    });
  world.pass(400_000);
}

const healthyIn = (world: World, deployment: string, name: string) =>
  world.rehearsal
    .conductor(deployment)
    .core.budgets()
    .find((one) => one.group === name)!.healthy;

const TRAITS = [
  {},
  { vm_type: '4g' },
  { vm_type: '4g', azs: ['z1'] },
  { vm_type: '6g' },
  { affinity_groups: ['apart'] },
  { affinity_groups: ['together'], azs: ['z1'] },
  { persistent_disk: 1024 },
  { persistent_disk_type: 'pooled-1024', vm_type: '4g' },
  { heal: false },
  { heal: 'after-fence' },
  { instances: 1, networks: [{ name: 'wide', static_ips: ['10.9.0.10'] }] },
  { networks: [{ name: 'narrow' }] },
];

it('agrees with what happens when the host is really taken, on seeded fleets', async () => {
  const groups = fc.array(fc.tuple(fc.integer({ min: 1, max: 3 }), fc.constantFrom(...TRAITS)), {
    minLength: 2,
    maxLength: 5,
  });
  const zones = fc.array(fc.constantFrom('z1', 'z2'), { minLength: 1, maxLength: 3 });
  const seen = { recovers: 0, short: 0 };
  const agrees = fc.asyncProperty(zones, groups, fc.nat(), fc.boolean(), async (azs, wanted, pick, fences) => {
    const world = await World.with(fleet(hostsOf('z1', 'z2', ...azs)), POOLED_CONFIG);
    for (const [at, [instances, traits]] of wanted.entries()) {
      const next = manifestOf([group({ instances, azs: ['z1', 'z2'], ...traits })], { name: `d${at}` });
      if ((await world.plan(next)).fits) await done(world.deploy(next));
    }
    const name = `h${1 + (pick % (2 + azs.length))}`;
    const before = JSON.stringify(await world.evidence());
    const [foreseen, worst] = [await world.whatIf({ host: name }, fences), await world.whatIf({}, fences)];
    expect(JSON.stringify(await world.evidence())).toBe(before);
    expect(worst.unrecoverable_hosts!.includes(name)).toBe(!foreseen.recovers);

    const states = Array.from(world.rehearsal.conductors.values(), ({ core }) => core.state);
    const surveyed = hostsWithoutSpareRoom(states, fleetFromCopy(copyOfFleet(world.fleet), world.now));
    const fenced = await world.whatIf({ host: name }, true);
    expect(surveyed.includes(name)).toBe(
      fenced.groups.some((one) => one.stays_down.some(({ why }) => why.kind === 'failed')),
    );

    lose(world, [name], fences);
    const really = foreseen.groups.map(({ deployment, group }) => healthyIn(world, deployment, group));
    expect(foreseen.groups.map((one) => one.healthy_after)).toEqual(really);
    const short = states
      .flatMap((state) => world.rehearsal.conductor(state.name).core.budgets())
      .filter((one) => one.healthy < one.wanted);
    expect(foreseen.recovers).toBe(short.length === 0);
    seen[foreseen.recovers ? 'recovers' : 'short']++;
  });
  await fc.assert(agrees, { seed: 21, numRuns: ALL_TESTS ? 600 : 20 });
  expect(Math.min(seen.recovers, seen.short)).toBeGreaterThan(8);
});

it('names the floor, the want of room and the hosts that are enough, of which one fewer is not', async () => {
  const large = host('h1', 'z1', { ram: 24576, cpu: 64 });
  const wanted = manifest({
    instances: 6,
    vm_type: '4g',
    affinity_groups: [],
    disruption_budget: { min_available: 5 },
  });
  const world = await World.with(fleet([large, host('h2', 'z1', { ram: 512 }), host('h3', 'z2')]));
  await done(world.deploy(wanted));
  const loss = await world.whatIf({});
  expect(loss).toMatchObject({
    hosts: ['h1'],
    recovers: false,
    groups: [{ wanted: 6, floor: 5, healthy_before: 6, lowest_healthy: 0, healthy_after: 0, under_floor: true }],
    remedies: [{ kind: 'add-hosts', az: 'z1', count: 1, ram: 24576 }],
  });
  expect(describeStayingDown(loss.groups[0]!)).toEqual([
    expect.stringMatching(/^shop\/web\/0, .* would stay down\.[^]*of the 4,096 asked(?![^]*still running)/),
  ]);

  const apart = await World.with(fleet(hostsOf('z1', 'z1', 'z1', 'z2', 'z2', 'z2', 'z3')));
  await done(apart.deploy(manifest({ instances: 6, azs: ['z1', 'z2'], affinity_groups: ['apart'] })));
  expect((await apart.whatIf({ zone: 'z1' })).remedies).toMatchObject([{ az: 'z2', count: 3 }]);
});

it('says that a zone is an outage, and what comes of forcing healing', async () => {
  const world = await World.with(fleet(hostsOf('z1', 'z1', 'z2', 'z2', 'z3')));
  await done(world.deploy(manifestOf([group({ instances: 4, azs: ['z1', 'z2'] }), group({ name: 'only' })])));
  const loss = await world.whatIf({ zone: 'z1' });
  expect(loss).toMatchObject({ hosts: ['h1', 'h2'], holds_back: true, remedies: [] });
  expect(Object.fromEntries(loss.groups.map((one) => [one.group, one.stays_down.map(({ why }) => why.kind)]))).toEqual({
    web: [],
    only: ['only-zone'],
  });
  lose(world, loss.hosts);
  expect(healthyIn(world, 'shop', 'web')).toBe(2);
  await done(world.runOnFleet({ type: 'healing', on: true, force: true }));
  world.pass(60_000);
  expect([healthyIn(world, 'shop', 'web'), healthyIn(world, 'shop', 'only')]).toEqual([4, 0]);
});

it('lists the local disks that would go, and which have no snapshot', async () => {
  const world = await World.with(fleet(hostsOf('z1', 'z2')), cloudConfig({ backup_store: { url: '/backups' } }));
  await done(world.deploy(manifest({ instances: 2, persistent_disk: 1024 })));
  await done(world.change({ type: 'take-snapshot', group: 'web', instance: '0' }));
  const loss = await world.whatIf({ host: 'h1' });
  expect(loss.disks).toMatchObject([
    { instance: 'shop/web/0', last_snapshot: expect.stringMatching(/^2031/) },
    { instance: 'shop/web/1', last_snapshot: null },
  ]);
  expect(describeAftermath(loss)).toEqual([
    `No snapshot, so the data would be lost: ${loss.disks[1]!.id} of shop/web/1.`,
  ]);
});

it('heals nothing while healing is off, and works at a quota, in a paused rollout and beside a cordoned host', async () => {
  const world = await World.with(
    fleet(hostsOf('z1', 'z1', 'z1')),
    cloudConfig({ quotas: [{ deployment: 'shop', instances: 3 }] }),
  );
  await done(world.deploy(manifest({ instances: 3 })));
  await world.startDeploy(manifest({ instances: 3 }, 'slow'));
  await done(world.change({ type: 'pause' }));
  world.pass(60_000);
  const { host: name } = (await world.instances())[2]!;
  expect((await world.whatIf({ host: name! })).recovers).toBe(true);
  await done(world.maintain({ type: 'cordon', hosts: ['h1', 'h2', 'h3'] }));
  expect((await world.whatIf({ host: name! })).recovers).toBe(false);
  await done(world.runOnFleet({ type: 'healing', on: false }));
  world.pass(1000);
  expect((await world.whatIf({ host: name! })).groups[0]!.stays_down[0]!.why).toEqual({ kind: 'healing-off' });
  await expect(world.whatIf({ host: 'h9' })).rejects.toThrow('There is no host h9');
});
