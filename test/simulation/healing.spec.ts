import { healingView } from '@billet/fleet';
import { brokenPromises } from '../checker';
import { actions, done, during, orphans, refused, seats } from '../cases/case';
import { cloudConfig, fleet, host, manifest } from '../support/fixtures';
import { crashVm, fence, powerOff, statesIn } from '../support/happenings';
import { World } from '../support/world';

/* Hosts that stop answering. Unless a test powers one off, its VMs run on. */

let world: World;

beforeEach(async () => (world = await World.with()));
afterEach(async () => expect(brokenPromises(await world.evidence())).toEqual([]));

const states = () => statesIn(world);
const hush = (...names: string[]) => names.forEach((name) => world.rehearsal.hosts.get(name)!.agent.kill());
const revive = (name: string) => world.rehearsal.hosts.get(name)!.restartAgent();
const over = (ms: number) => during(world, async () => world.pass(ms));
const healing = (on: boolean, force = false) => done(Promise.resolve(world.runOnFleet({ type: 'healing', on, force })));
const forget = async (name: string) => world.runOnFleet({ type: 'forget-host', host: name });
const STATIC = { networks: [{ name: 'wide', static_ips: '10.9.0.10' }] };

it("starts all of a lost host's instances elsewhere, on new addresses, and it removes the old VMs when it returns", async () => {
  world = await World.with(undefined, cloudConfig({ quotas: [{ deployment: 'shop', instances: 4 }] }));
  await done(world.deploy(manifest({ instances: 4 })));
  const before = await world.instances();
  hush('z1-a');
  expect(actions(await over(40_000))).toBe('start start ready ready');
  const after = await world.instances();
  expect(after.map(({ name, host: on, state }) => [name, on, state])).toEqual(
    before.map(({ name }) => [name, 'z1-b', 'running']),
  );
  expect(new Set([...before, ...after].flatMap(({ ips }) => ips)).size).toBe(6);
  await done(world.deploy(manifest({ instances: 4 }, '2')));
  revive('z1-a');
  expect(await over(5000)).toMatchObject(Array(2).fill({ action: 'stop', host: 'z1-a' }));
  expect(world.fleet.claims.size).toBe(4);
});

it('heals nothing while healing is off, also after a restart, and catches up when it is on', async () => {
  await done(world.deploy(manifest({ instances: 2 })));
  await healing(false);
  world.restartScheduler();
  world.restartConductor();
  await crashVm(world, 1);
  hush('z1-a');
  expect([await over(600_000), await states()]).toEqual([[], ['unknown app/1', 'failing app/1']]);
  await healing(true);
  world.pass(10_000);
  expect(await states()).toEqual(Array(2).fill('running app/1'));
});

it("leaves a lost host's instance alone when its group says heal: false", async () => {
  await done(world.deploy(manifest({ heal: false })));
  hush('z1-a');
  expect(await over(600_000)).toEqual([]);
  fence(world, 'z1-a');
  expect([await over(600_000), world.fleet.claims.size]).toEqual([[], 0]);
  expect(await world.instances()).toMatchObject([{ state: 'failed', detail: 'its VM was lost with z1-a' }]);
  await done(world.change({ type: 'recreate', group: 'web', instance: '0' }));
  expect(await states()).toEqual(['running app/1']);
});

describe.each([STATIC, { heal: 'after-fence' }])('an instance with %j', (more) => {
  it.each([
    ['fenced', async () => fence(world, 'z1-a')],
    ['forgotten', async () => (powerOff(world, 'z1-a'), done(forget('z1-a')))],
  ])('waits until its host is %s', async (_, settle) => {
    await done(world.deploy(manifest(more)));
    const [before] = await world.instances();
    hush('z1-a');
    expect([await over(600_000), (await world.instances())[0]!.detail]).toEqual([
      [],
      expect.stringMatching('waits for that host to be fenced'),
    ]);
    await settle();
    world.pass(5000);
    expect(await world.instances()).toMatchObject([
      { name: before!.name, state: 'running', host: 'z1-b', ips: before!.ips },
    ]);
    revive('z1-a');
    expect([await over(5000), world.rehearsal.hosts.get('z1-a')!.machine.inventory()]).toEqual([[], []]);
  });
});

it('moves a strict affinity group whole once its host is fenced', async () => {
  await done(world.deploy(manifest({ instances: 3, affinity_groups: ['together'] })));
  hush('z1-a');
  expect(await over(100_000)).toEqual([]);
  fence(world, 'z1-a');
  world.pass(5000);
  expect(await world.instances()).toMatchObject(Array(3).fill({ state: 'running', host: 'z1-b' }));
});

it('takes no fence that was done for an earlier silence', async () => {
  await done(world.deploy(manifest(STATIC)));
  hush('z1-a');
  world.pass(40_000);
  const { since } = world.fleet.hosts.get('z1-a')!;
  revive('z1-a');
  world.pass(5000);
  hush('z1-a');
  world.pass(40_000);
  world.rehearsal.scheduler.give({ kind: 'fence', body: { host: 'z1-a', since, error: null } });
  expect([await over(60_000), world.fleet.hosts.get('z1-a')!.fate]).toEqual([[], 'lost']);
});

describe('an instance with a disk', () => {
  const freshDisk = () => world.change({ type: 'recreate', group: 'web', instance: '0', freshDisk: true });
  let disk: string;

  beforeEach(async () => {
    await done(world.deploy(manifest({ persistent_disk: 1024 })));
    disk = (await world.instances())[0]!.disk!;
    await refused(forget('z1-a'), 'still answers');
    hush('z1-a');
    world.pass(40_000);
    fence(world, 'z1-a');
    expect(await over(600_000)).toEqual([]);
    await refused(freshDisk(), 'only for an instance whose disk was lost');
  });

  it.each([
    ['fenced', async () => undefined],
    ['forgotten', () => done(forget('z1-a'))],
  ])('has its data again when its host returns, after it was %s', async (_, settle) => {
    await settle();
    world.pass(60_000);
    revive('z1-a');
    world.pass(10_000);
    expect(await world.instances()).toMatchObject([{ state: 'running', host: 'z1-a', disk }]);
  });

  it('gets an empty one only when an operator accepts that, and the old one is an orphan', async () => {
    await done(forget('z1-a'));
    expect([await over(600_000), await world.disks(), (await world.hosts()).length]).toMatchObject([
      [],
      [{ id: disk, lost: true }],
      5,
    ]);
    await refused(world.change({ type: 'recreate', group: 'web', instance: '0' }), 'lost with z1-a', '--fresh-disk');
    await done(freshDisk());
    expect(await world.instances()).toMatchObject([
      { state: 'running', host: 'z1-b', disk: expect.not.stringMatching(disk) },
    ]);
    revive('z1-a');
    world.pass(5000);
    expect(await orphans(world)).toMatchObject([{ id: disk, lost: false }]);
  });
});

it('heals into another zone when its own is full, which a deploy never does, and the next deploy evens it out', async () => {
  world = await World.with(fleet([host('a', 'z1'), host('b', 'z2'), host('c', 'z2')]));
  const wanted = manifest({ instances: 2, azs: ['z1', 'z2'] });
  await done(world.deploy(wanted));
  hush('a');
  world.pass(40_000);
  expect([seats(await world.instances()), await states()]).toEqual(['0:z2 1:z2', Array(2).fill('running app/1')]);
  await refused(world.deploy(wanted), 'no host in zone z1');
  revive('a');
  world.pass(5000);
  await done(world.deploy(wanted));
  expect((await world.instances()).map(({ az }) => az).sort()).toEqual(['z1', 'z2']);
});

describe.each([
  ['a whole zone', ['z1-a', 'z1-b'], { az: 'z1', silent: 2, of: 2 }],
  ['more than half of all hosts', ['z1-a', 'z2-a', 'z3-a', 'z3-b'], { az: null, silent: 4, of: 6 }],
])('while %s is silent', (_, names, outage) => {
  beforeEach(async () => {
    await done(world.deploy(manifest({ instances: 6, azs: ['z1', 'z2', 'z3'] })));
    for (const name of names) {
      hush(name);
      world.pass(600);
    }
    expect([await over(600_000), healingView(world.fleet).outage]).toEqual([[], outage]);
  });

  it('healing holds back, and no VM is lost as they return one by one', async () => {
    const entries = await during(world, async () => {
      world.restartScheduler();
      world.restartHealthSignal();
      for (const name of names) {
        revive(name);
        world.pass(8000);
      }
      world.pass(600_000);
    });
    expect([entries, await states(), healingView(world.fleet)]).toEqual([
      [],
      Array(6).fill('running app/1'),
      { on: true, outage: null, silent_hosts: [] },
    ]);
  });

  it('an operator can override that', async () => {
    await healing(true, true);
    world.pass(10_000);
    expect(await states()).toEqual(Array(6).fill('running app/1'));
  });

  it('one that stays away when the rest return is healed', async () => {
    names.slice(1).forEach(revive);
    expect(actions(await over(60_000))).toBe('start ready');
  });
});
