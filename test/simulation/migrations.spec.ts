import { planRebalancing } from '@billet/fleet';
import { actions, done, during, orphans, refused } from '../cases/case';
import { brokenPromises } from '../checker';
import { cloudConfig, fleet, host, manifest } from '../support/fixtures';
import { World } from '../support/world';

const LIVE = cloudConfig({ migration: { live: true } });
const DB = { persistent_disk: 1024, disruption_budget: { min_available: 1 } };
const MIGRATE = { type: 'migrate', group: 'web', instance: '0' } as const;

const hostsOf = (...more: object[]) => more.map((one, i) => host(`h${i + 1}`, 'z1', one));
const slowly = (hosts: object[]) => ({
  hosts,
  images: ['1', '2'].map((version) => ({ os: 'app', version, boot_ms: 20, migrate_ms: 10_000 })),
});

let world: World;

async function start(fields: object = DB, fleetFile: object = slowly(hostsOf({}, {}, {})), config = LIVE) {
  world = await World.with(fleetFile, config);
  await done(world.deploy(manifest(fields)));
  return first();
}

const first = async () => (await world.instances())[0]!;
const migrations = () => world.rehearsal.conductor('shop').core.migrations();
const untilCopying = () => world.until(() => migrations().some(({ copied_bytes: copied }) => copied > 0));
const copiesOf = (disk: string | null) =>
  [...world.rehearsal.hosts].flatMap(([name, { machine }]) =>
    machine.listDisks().some(({ id }) => id === disk) ? name : [],
  );

function untilHandedOver(source = 'h1') {
  world.until(() => world.rehearsal.hosts.get(source)!.machine.migrations.list()[0]?.observed?.phase === 'handed-over');
}

afterEach(async () => {
  world.pass(60_000);
  expect(brokenPromises(await world.evidence())).toEqual([]);
});

it('is off unless it is asked for, and "drain --live" asks for it', async () => {
  const { vm, disk } = await start(DB, undefined, cloudConfig());
  await refused(world.maintain({ type: 'drain', hosts: ['h1'] }), 'has a persistent disk', 'With --live it migrates');
  expect(actions(await during(world, () => done(world.maintain({ type: 'drain', hosts: ['h1'], live: true }))))).toBe(
    'migrate',
  );
  expect(await world.instances()).toMatchObject([{ vm, disk, host: 'h2', state: 'running' }]);
  expect([copiesOf(disk), await orphans(world)]).toEqual([['h2'], []]);
});

it('shows bytes, rate and time left, and holds room on both hosts meanwhile', async () => {
  await start();
  const migrating = await world.startChange(MIGRATE);
  untilCopying();
  const total = (512 + 2048 + 1024) * 2 ** 20;
  expect(migrations()).toMatchObject([
    { state: 'copying', from: 'h1', to: 'h2', total_bytes: total, seconds_left: expect.closeTo(9, -0.5) },
  ]);
  expect((await world.hosts()).map(({ used }) => used.disk)).toEqual([3072, 3072, 0]);
  await done(migrating.outcome());
  expect((await world.hosts()).map(({ used }) => used.disk)).toEqual([0, 3072, 0]);
});

it('tries another host when the target fails, and can go back afterwards', async () => {
  const { disk } = await start(DB, slowly(hostsOf({ ram: 65_536 }, { ram: 49_152, fail_create: 'no space left' }, {})));
  expect(actions(await during(world, () => done(world.change(MIGRATE))))).toBe('fail migrate');
  await refused(world.change({ ...MIGRATE, to: 'h2' }), 'web/0 stays on h3: 1 attempt failed', 'h2: no space left');
  await done(world.change({ ...MIGRATE, to: 'h1' }));
  expect(copiesOf(disk)).toEqual(['h1']);
});

it.each([
  [
    'a target with an older CPU',
    [{ cpu_features: ['avx2', 'sse4'] }, { cpu_features: ['sse4'] }],
    {},
    'the CPU of h2 lacks avx2',
  ],
  ['a target with an earlier agent', [{}, { migration: false }], {}, 'h2 takes no part in live migrations'],
  ['a source with an earlier agent', [{ migration: false }, {}], {}, 'h1 takes no part in live migrations'],
  ['a group that forbids it', [{}, {}], { live_migration: false }, 'its group has live_migration: false'],
])(
  'with %s, the plan says why, "migrate" restarts nothing, and a drain goes the old way',
  async (_, hosts, fields, why) => {
    await start(fields, fleet(hostsOf(...hosts)));
    expect(await during(world, () => refused(world.change(MIGRATE), why))).toEqual([]);
    expect(world.forecastDrain({ type: 'drain', hosts: ['h1'] }).moves).toMatchObject([
      { cannot_migrate: expect.stringContaining(why) },
    ]);
    expect(
      actions(await during(world, () => done(world.maintain({ type: 'drain', hosts: ['h1'], force: true })))),
    ).toMatch('start');
  },
);

it('migrates at most max_in_flight of a group, and per_host from a host', async () => {
  const mostAtOnce = async (maxInFlight: number) => {
    await start({ instances: 4, update: { max_in_flight: maxInFlight } }, slowly(hostsOf({ ram: 10 ** 6 }, {}, {})));
    await done(world.maintain({ type: 'drain', hosts: ['h2', 'h3'] }));
    await done(world.maintain({ type: 'uncordon', hosts: ['h2', 'h3'] }));
    const draining = await world.startMaintenance({ type: 'drain', hosts: ['h1'] });
    untilCopying();
    const copying = migrations().filter(({ state }) => state === 'copying').length;
    await done(draining.outcome());
    return copying;
  };
  expect([await mostAtOnce(1), await mostAtOnce(4)]).toEqual([1, 2]);
});

it.each([
  ['a deploy', () => world.deploy(manifest({ persistent_disk: 1024 }, '2')), 'stop start ready'],
  ['a stop', () => world.change({ type: 'stop', group: 'web', instance: '0' }), 'stop'],
  ['a deletion', () => world.change({ type: 'delete-deployment' }), 'stop'],
  ['an uncordon', () => world.maintain({ type: 'uncordon', hosts: ['h1'] }), ''],
])('is abandoned for %s in mid-copy, which then has its usual result', async (_, command, expected) => {
  const { disk } = await start({ persistent_disk: 1024 });
  await world.startMaintenance({ type: 'drain', hosts: ['h1'] });
  untilCopying();
  expect(actions(await during(world, () => done(command())))).toBe(expected);
  world.pass(1000);
  expect(world.events().filter(({ type }) => type === 'MigrationAbandoned')).toHaveLength(1);
  expect(copiesOf(disk)).toEqual(['h1']);
});

it('can be called off, and the drain then replaces nothing', async () => {
  await start({});
  const draining = await world.startMaintenance({ type: 'drain', hosts: ['h1'] });
  untilCopying();
  const entries = await during(world, async () => {
    await done(world.change({ ...MIGRATE, type: 'cancel-migration' }));
    await refused(draining.outcome(), 'cancelled its migration');
  });
  expect(entries).toEqual([]);
  await refused(world.change({ ...MIGRATE, type: 'cancel-migration' }), 'no migration that can still be called off');
});

it('is abandoned at its timeout', async () => {
  await start(DB, undefined, cloudConfig({ migration: { live: true, timeout: '5s' } }));
  await refused(world.change(MIGRATE), 'the copy did not end within 5 seconds');
  expect(await first()).toMatchObject({ host: 'h1', state: 'running' });
});

describe('when the target falls silent at the hand-over', () => {
  async function loseTarget(how: 'host-off' | 'host-cut') {
    const { disk } = await start();
    const migrating = await world.startChange(MIGRATE);
    untilHandedOver();
    world.loseHost('h2', how);
    await refused(migrating.outcome(), 'h2, which has stopped answering');
    world.pass(600_000);
    expect(await first()).toMatchObject({ state: 'unknown', detail: expect.stringContaining('handed over to h2') });
    return disk;
  }

  it('keeps both copies, and goes by what runs once the target is back', async () => {
    const disk = await loseTarget('host-cut');
    expect(copiesOf(disk)).toEqual(['h1', 'h2']);
    world.restoreHost('h2');
    world.until(() => migrations().length === 0);
    expect([await first(), copiesOf(disk)]).toMatchObject([{ host: 'h2', state: 'running' }, ['h2']]);
  });

  it('resumes the source once the target says that it never ran the guest', async () => {
    await loseTarget('host-off');
    world.restoreHost('h2');
    await world.waitUntil(async () => (await first()).state === 'running');
    expect([(await first()).host, actions(world.journal())]).toEqual(['h1', 'start ready']);
  });

  it("makes the source's copy an orphan if the target is forgotten, which can then be attached", async () => {
    await loseTarget('host-off');
    await done(Promise.resolve(world.runOnFleet({ type: 'forget-host', host: 'h2' })));
    world.until(() => migrations().length === 0);
    const [orphan] = (await orphans(world)).filter(({ lost }) => !lost);
    expect([orphan, copiesOf(orphan!.id)]).toMatchObject([{ host: 'h1', size: 1024 }, ['h1']]);
    await done(world.change({ type: 'attach-disk', group: 'web', instance: '0', disk: orphan!.id }));
    expect(await first()).toMatchObject({ state: 'running', disk: orphan!.id });
  });
});

it("keeps the source's copy as an orphan if the guest is not healthy on the target", async () => {
  const { vm } = await start({ ...DB, heal: false });
  const migrating = await world.startChange(MIGRATE);
  untilHandedOver();
  world.loseHost('h2', 'host-cut');
  world.pass(100);
  world.afflictVm('h2', vm!, 'crash');
  world.restoreHost('h2');
  await refused(migrating.outcome(), 'web/0 failed on h2');
  world.until(() => migrations().length === 0);
  expect(await orphans(world)).toMatchObject([{ host: 'h1', size: 1024 }]);
});

it('migrates for a change of affinity', async () => {
  const two = { instances: 2, persistent_disk: 1024 };
  await start({ ...two, affinity_groups: ['together'] });
  const apart = manifest({ ...two, affinity_groups: ['apart'] });
  expect((await world.plan(apart)).steps).toMatchObject([{ action: 'migrate', why: 'placement', copy: 3584 }]);
  expect(actions(await during(world, () => done(world.deploy(apart))))).toBe('migrate');
});

it('migrates in a paused rollout, at a quota, and through a restart of the conductor', async () => {
  await start(
    { instances: 2 },
    undefined,
    cloudConfig({ migration: { live: true }, quotas: [{ deployment: 'shop', instances: 2 }] }),
  );
  await world.startDeploy(manifest({ instances: 2 }, '2'));
  await done(world.change({ type: 'pause' }));
  world.pass(10_000);
  const migrating = await world.startChange({ ...MIGRATE, instance: '1' });
  untilCopying();
  world.restartConductor();
  expect(actions(await during(world, () => done(migrating.outcome())))).toBe('migrate');
  await done(world.change({ type: 'resume' }));
});

it('consolidates hosts that have disks', async () => {
  await start({ ...DB, instances: 3 });
  expect(actions(await during(world, () => done(world.maintain({ type: 'consolidate' }))))).toBe('migrate migrate');
});

it('evens three hosts out with few moves after they were drained in turn, and then has nothing to do', async () => {
  await start({ ...DB, instances: 9 });
  for (const name of ['h1', 'h2', 'h3'])
    for (const type of ['drain', 'uncordon'] as const) await done(world.maintain({ type, hosts: [name] }));
  const entries = await during(world, () => done(world.maintain({ type: 'rebalance' })));
  expect([actions(entries), (await world.hosts()).map(({ vms }) => vms)]).toEqual([
    'migrate migrate migrate',
    [3, 3, 3],
  ]);
  expect(planRebalancing(world.fleet, world.mobility).moves).toEqual([]);
});

it('grows a disk under its guest, and replaces the VM if anything else changes too', async () => {
  await start({ persistent_disk: 1024 });
  const larger = manifest({ persistent_disk: 4096 });
  expect((await world.plan(larger)).steps).toMatchObject([{ action: 'grow' }]);
  expect(await during(world, () => done(world.deploy(larger)))).toEqual([]);
  expect(world.rehearsal.hosts.get('h1')!.machine.listDisks()).toMatchObject([{ size: 4096 }]);
  expect((await world.hosts())[0]!.used.disk).toBe(2048 + 4096);
  expect((await world.plan(manifest({ persistent_disk: 8192 }, '2'))).steps).toMatchObject([{ action: 'replace' }]);
});
