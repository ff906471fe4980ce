import { actions, done, during, orphans, refused } from '../cases/case';
import { brokenPromises } from '../checker';
import { fleet, group, host, manifest, manifestOf, POOLED_CONFIG } from '../support/fixtures';
import { World } from '../support/world';

const POOLED = { persistent_disk_type: 'pooled-1024' };
const STATIC = { ...POOLED, name: 'db', networks: [{ name: 'wide', static_ips: ['10.9.0.10'] }] };

let world: World;

/** Everything starts on h1, since the other hosts are cordoned meanwhile. */
async function start(groups: object[] = [POOLED], others: object = {}, config: object = {}) {
  world = await World.with(fleet([host('h1', 'z1'), host('h2', 'z1', others), host('h3', 'z2', others)]), {
    ...POOLED_CONFIG,
    ...config,
  });
  await done(world.maintain({ type: 'cordon', hosts: ['h2'] }));
  await done(world.deploy(manifestOf(groups.map(group))));
  await done(world.maintain({ type: 'uncordon', hosts: ['h2'] }));
  return named('web');
}

const named = async (name: string) => (await world.instances()).find((one) => one.group === name)!;
const timeOf = (type: string) => world.fleetEvents.findLast((one) => one.type === type)!.at;

function lose(how: 'host-cut' | 'host-off' = 'host-cut') {
  world.loseHost('h1', how);
  world.pass(20_000);
}

afterEach(async () => {
  world.pass(660_000);
  expect(brokenPromises(await world.evidence())).toEqual([]);
});

it('starts a pooled instance elsewhere as soon as its host is lost and barred', async () => {
  const { disk } = await start();
  lose();
  expect(world.entries.findLast(({ action }) => action === 'start')).toMatchObject({
    host: 'h2',
    disk,
    time: timeOf('HostsWrittenOff'),
  });
  expect(world.bars).toMatchObject([{ host: 'h1', until: Infinity }]);
});

it.each([
  ['has nowhere to go', [POOLED], { ram: 256 }],
  ['has a static IP', [{ ...STATIC, name: 'web' }], {}],
  ['heals only after a fence', [{ ...POOLED, heal: 'after-fence' }], {}],
])('bars no host for an instance that %s', async (_, groups, others) => {
  const { vm } = await start(groups, others);
  lose();
  world.restoreHost('h1');
  world.pass(20_000);
  expect([world.bars, await named('web')]).toMatchObject([[], { vm, state: 'running' }]);
});

it('shows a neighbour that cannot fail over as down, and boots it again once the bar is lifted', async () => {
  await start([POOLED, STATIC, { name: 'local', persistent_disk: 1024 }]);
  const { vm } = await named('db');
  lose();
  expect([await named('db'), await named('local')]).toMatchObject([
    { state: 'failed', detail: expect.stringContaining('is barred') },
    { state: 'unknown' },
  ]);

  const entries = await during(world, async () => (world.restoreHost('h1'), world.pass(60_000)));

  const ofDb = entries.filter((one) => one.vm === vm);
  expect([actions(ofDb), entries.filter(({ instance }) => instance.startsWith('local'))]).toEqual([
    'crash start ready',
    [],
  ]);
  expect(ofDb[1]!.time).toBeGreaterThanOrEqual(world.bars[0]!.until);
});

it('starts nothing while Ceph does not take the bar, also on a forgotten host, and says why', async () => {
  const { disk } = await start();
  world.downUntil.ceph = world.now + 60_000;
  lose('host-off');
  const forgetting = world.sendToFleet({ type: 'forget-host', host: 'h1' });
  world.pass(20_000);
  expect([actions(world.entries), world.fleet.bars.get('h1')?.error]).toEqual([
    'start ready crash',
    'Ceph did not answer',
  ]);

  expect(forgetting().ok).toBe(true);
  world.pass(120_000);
  expect([await named('web'), await world.disks()]).toMatchObject([{ state: 'running', disk }, [{ lost: false }]]);
});

it('leaves the guests of a host that is back before it could be barred', async () => {
  const { vm } = await start();
  world.downUntil.ceph = world.now + 60_000;
  lose();
  world.restoreHost('h1');
  world.pass(120_000);
  expect([await named('web'), actions(world.entries), world.fleet.bars.size]).toMatchObject([
    { vm, state: 'running' },
    'start ready',
    0,
  ]);
});

it('fails over in a paused rollout, at a quota, and through a restart of both services', async () => {
  const { disk } = await start([POOLED], {}, { quotas: [{ deployment: 'shop', instances: 1 }] });
  await world.startDeploy(manifest(POOLED, 'slow'));
  await done(world.change({ type: 'pause' }));
  world.pass(10_000);
  const { host: on } = await named('web');
  world.loseHost(on!, 'host-cut');
  world.until(() => world.bars.length > 0);
  world.restartScheduler();
  world.restartConductor();
  world.pass(30_000);
  expect(await named('web')).toMatchObject({ state: 'running', disk, host: on === 'h1' ? 'h2' : 'h1' });
});

it('keeps the disk in a change of zone, and copies it in a change between a pool and a host', async () => {
  const { disk } = await start();
  await done(world.deploy(manifest({ ...POOLED, azs: ['z2'] })));
  expect([await named('web'), await orphans(world)]).toMatchObject([{ disk, az: 'z2' }, []]);

  const local = manifest({ azs: ['z2'], persistent_disk: 1024 });
  expect(await world.plan(local)).toMatchObject({ orphaned_disks: [{ id: disk, pool: 'billet' }], empty_disks: [] });
  await done(world.deploy(local));
  expect(world.entries.at(-2)).toMatchObject({ action: 'start', copy_of: disk });
  expect((await world.hosts()).at(-1)!.used.disk).toBe(2048 + 1024);
  await refused(world.configure({ ...POOLED_CONFIG, storage_pools: [], disk_types: [] }), 'still has disks');
  await done(world.deleteDisk(disk!));
  expect(world.fleet.poolUse.get('billet')).toBe(0);
});

it("claims a pool's room, times the overcommit ratio, and refuses what does not fit", async () => {
  await start([POOLED], {}, { scheduler: { overcommit: { disk: 2 } } });
  world.rehearsal.scheduler.give({ kind: 'pool', body: { pool: 'billet', room: { capacity: 1200 } } });
  await done(world.change({ type: 'scale', group: 'web', count: 2 }));
  await refused(
    world.change({ type: 'scale', group: 'web', count: 3 }),
    'pool billet has 352 MiB free of the 1,024 asked',
  );
  expect((await world.plan(manifest({ persistent_disk_type: 'pooled-2048' }))).fits).toBe(false);
});

it('migrates, grows and consolidates with the disk left where it is', async () => {
  const { vm, disk } = await start([POOLED], {}, { migration: { live: true } });
  await done(world.change({ type: 'migrate', group: 'web', instance: '0' }));
  await done(world.deploy(manifest({ persistent_disk_type: 'pooled-2048' })));
  expect([await named('web'), await world.disks()]).toMatchObject([{ vm, host: 'h2' }, [{ id: disk, size: 2048 }]]);
  expect((await world.hosts()).map(({ used }) => used.disk)).toEqual([0, 2048, 0]);
});
