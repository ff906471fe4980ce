import { brokenPromises } from '../checker';
import { actions, done, during, extremes, orphans, refused } from '../cases/case';
import { group, manifest, manifestOf } from '../support/fixtures';
import { crashVm, hostUnder, slowFleet, statesIn } from '../support/happenings';
import { SimulatedBalancer } from '../support/simulated-balancer';
import { World } from '../support/world';
import { slowCases } from '../support/slow';

/* Commands and failures in the middle of a rollout. Guests take ten seconds to boot. */

let world: World;

beforeEach(async () => (world = await World.with(slowFleet())));
afterEach(async () => expect(brokenPromises(await world.evidence())).toEqual([]));

const states = () => statesIn(world);
const running = (...versions: string[]) => versions.map((version) => `running app/${version}`);
const begin = (wanted: object, forMs: number) => {
  const finish = world.send(world.prepareDeploy(wanted));
  world.pass(forMs);
  return finish;
};
const FOUR = { instances: 4 };

it('pause lets what is in flight finish, heals on the old spec, and resume goes on', async () => {
  await done(world.deploy(manifest(FOUR)));
  const finish = begin(manifest(FOUR, '2'), 15_000);
  await done(world.change({ type: 'pause' }));
  world.pass(60_000);
  await crashVm(world, 3);
  world.restartConductor();
  world.pass(3_600_000);
  expect([await states(), (await world.history())[1]!.state]).toEqual([running('2', '2', '1', '1'), 'running']);
  await done(world.change({ type: 'resume' }));
  expect([finish().ok, await states()]).toEqual([true, running('2', '2', '2', '2')]);
  await refused(world.change({ type: 'pause' }), 'no rollout in progress');
  await refused(world.change({ type: 'resume' }), 'no rollout that is paused');
});

it('a pause holds later groups, new instances and the blue/green swap', async () => {
  const both = (version: string, more: object[]) =>
    manifestOf([group({ instances: 2, update: { strategy: 'blue-green' } }), ...more], { version });
  await done(world.deploy(both('1', [])));
  const finish = begin(both('2', [group({ name: 'worker' })]), 1000);
  await done(world.change({ type: 'pause' }));
  expect(actions(await during(world, async () => world.pass(600_000)))).toBe('ready ready');
  await done(world.change({ type: 'resume' }));
  expect([finish().ok, await states()]).toEqual([true, running('2', '2', '2')]);
});

it('cancel leaves the rollout where it stands, for resume or rollback to take from there', async () => {
  await done(world.deploy(manifest(FOUR)));
  const finish = begin(manifest(FOUR, '2'), 5000);
  await done(world.change({ type: 'cancel' }));
  world.pass(600_000);
  expect([finish().error, await states()]).toEqual([
    expect.stringMatching('cancelled it'),
    running('2', '1', '1', '1'),
  ]);
  world.send(world.prepareChange({ type: 'resume' }));
  world.pass(15_000);
  await done(world.change({ type: 'cancel' }));
  await done(world.change({ type: 'rollback' }));
  expect([await states(), (await world.history()).map(({ state }) => state)]).toEqual([
    running('1', '1', '1', '1'),
    ['succeeded', 'cancelled', 'succeeded'],
  ]);
});

it('a cancel that still waits for what is in flight ends when the rollout is resumed', async () => {
  await done(world.deploy(manifest(FOUR)));
  begin(manifest(FOUR, '2'), 5000);
  const began = world.now;
  const cancelling = world.send(world.prepareChange({ type: 'cancel' }));
  world.send(world.prepareChange({ type: 'resume' }));
  expect(cancelling().ok).toBe(true);
  expect(world.now - began).toBeLessThan(1000);
});

it.each([
  ['hangs', 'silent', { wait_for_signal: '1h' }],
  ['is being watched', '2', { canary_watch_time: '3600000-3600000' }],
])('rollback does not wait for a canary that %s', async (_, version, update) => {
  await done(world.deploy(manifest(FOUR)));
  const finish = begin(manifest({ ...FOUR, update }, version), 60_000);
  const began = world.now;
  await done(world.change({ type: 'rollback' }));
  expect([world.now - began, finish().error, await states()]).toEqual([
    10_001,
    expect.stringMatching('took over'),
    running('1', '1', '1', '1'),
  ]);
});

it('tries a rollback once', async () => {
  await done(world.deploy(manifest(FOUR)));
  const finish = begin(manifest(FOUR, 'failing'), 15_000);
  await crashVm(world, 0);
  expect(finish().error).toMatch(/signalled failure[^]*rollback to revision 1 failed too[^]*crashed/);
  world.pass(600_000);
  expect([await states(), (await world.history()).map(({ state }) => state)]).toEqual([
    running('1', '1', '1', '1'),
    ['succeeded', 'failed', 'failed'],
  ]);
});

it('a deploy that took over goes back past the one that it interrupted', async () => {
  await done(world.deploy(manifest(FOUR)));
  begin(manifest(FOUR, '2'), 15_000);
  const entries = await during(world, () =>
    refused(world.deploy(manifest(FOUR, 'failing')), 'Rolled back to revision 1'),
  );
  expect([await states(), entries.filter(({ action }) => action === 'unhealthy').length]).toEqual([
    running('1', '1', '1', '1'),
    1,
  ]);
});

it('scale-in during a rollout is no failure, takes old VMs first, and its count outlasts a rollback', async () => {
  await done(world.deploy(manifest(FOUR)));
  const finish = begin(manifest(FOUR, '2'), 15_000);
  const entries = await during(world, () => done(world.change({ type: 'scale', group: 'web', count: 2 })));
  expect([finish().ok, entries.filter(({ action }) => action === 'stop').map(({ image }) => image)]).toEqual([
    true,
    ['app/1', 'app/1'],
  ]);
  const failing = begin(manifest(FOUR, 'failing'), 12_000);
  await done(world.change({ type: 'scale', group: 'web', count: 3 }));
  expect([failing().error, await states()]).toEqual([expect.stringMatching('Rolled back'), running('2', '2', '2')]);
});

it('a scale that does not fit fails by itself, and the rollout goes on', async () => {
  await done(world.deploy(manifest(FOUR)));
  const finish = begin(manifest(FOUR, '2'), 15_000);
  await refused(world.change({ type: 'scale', group: 'web', count: 999 }), 'no host in zone z1');
  expect([finish().ok, await states()]).toEqual([true, running('2', '2', '2', '2')]);
});

it('a scale that fails after taking over from another goes back to the count before both', async () => {
  await done(world.deploy(manifest()));
  world.send(world.prepareChange({ type: 'scale', group: 'web', count: 4 }));
  const finish = world.send(world.prepareChange({ type: 'scale', group: 'web', count: 3 }));
  await crashVm(world, 1);
  expect([finish().ok, await states()]).toEqual([false, running('1')]);
});

it('a recreate outlasts a move that is called off', async () => {
  const at = (...hosts: number[]) => ({
    instances: 2,
    networks: [{ name: 'wide', static_ips: hosts.map((n) => `10.9.0.${n}`) }],
    update: { on_failure: 'pause' },
  });
  await done(world.deploy(manifest(at(10, 11))));
  const finish = begin(manifest(at(12, 13)), 1000);
  const recreating = world.send(world.prepareChange({ type: 'recreate', group: 'web', instance: '1' }));
  await done(world.change({ type: 'cancel' }));
  expect([finish().ok, recreating().ok, (await world.instances()).map(({ ips }) => ips)]).toEqual([
    false,
    true,
    [['10.9.0.12'], ['10.9.0.11']],
  ]);
});

it('goes on past a tolerated failure, and heals it afterwards', async () => {
  const more = { ...FOUR, update: { min_successful_percent: 75 } };
  await done(world.deploy(manifest(more)));
  const finish = begin(manifest(more, '2'), 15_000);
  await crashVm(world, 1);
  expect(finish().ok).toBe(true);
  expect((await states()).filter((state) => state === 'running app/2')).toHaveLength(3);
  world.pass(60_000);
  expect(await states()).toEqual(running('2', '2', '2', '2'));
});

it('tolerates a failure in a first deploy too, but never in a canary', async () => {
  const more = { ...FOUR, update: { min_successful_percent: 50 } };
  const first = begin(manifest(more), 5000);
  await crashVm(world, 2);
  expect(first().ok).toBe(true);
  world.pass(60_000);
  const second = begin(manifest(more, '2'), 5000);
  await crashVm(world, 0);
  expect([second().error, await states()]).toEqual([expect.stringMatching('Rolled back'), running('1', '1', '1', '1')]);
});

it('takes no notice of a signal that comes too late', async () => {
  await refused(world.deploy(manifest({ update: { wait_for_signal: '1m' } }, 'silent')), 'no signal');
  const host = await hostUnder(world, 0);
  host.agent.give({
    kind: 'changed',
    state: { ...host.machine.inventory()[0]!, signal: { success: true, reason: '' } },
  });
  world.pass(60_000);
  expect(await states()).toEqual(['failing app/silent']);
});

it('asks no signal of a VM that was made before wait_for_signal was set', async () => {
  await done(world.deploy(manifest({}, 'silent')));
  await done(world.deploy(manifest({ update: { wait_for_signal: '1m' } }, 'silent')));
  await done(world.change({ type: 'stop', group: 'web', instance: '0' }));
  await done(world.change({ type: 'start', group: 'web', instance: '0' }));
  expect(await states()).toEqual(running('silent'));
});

it('gives a guest its grace period, where that is longer than its watch time', async () => {
  const watched = (more: object) =>
    manifest({ health_check: { tcp: { port: 80 }, ...more }, update: { update_watch_time: '0-5000' } });
  await done(world.deploy(watched({ grace_period: '20s' })));
  await done(world.change({ type: 'delete-deployment' }));
  await refused(world.deploy(watched({})), 'within its watch time');
});

describe('a rollback gives back', () => {
  const db = (more: object, version = '1') => manifest({ persistent_disk: 1024, ...more }, version);
  const wide = (...hosts: number[]) => ({
    instances: hosts.length,
    networks: [{ name: 'wide', static_ips: hosts.map((n) => `10.9.0.${n}`) }],
  });
  const holdings = async () =>
    (await world.instances())
      .map(({ group: name, az, disk, ips }) => [name, az, disk, ips.filter((ip) => ip.startsWith('10.9'))].join(' '))
      .sort();

  it.each([
    ['a disk that was dropped', { instances: 2 }, { instances: 2, persistent_disk: 0 }],
    [
      'the disks of a scale-in, in their own zones',
      { instances: 4, azs: ['z1', 'z2'] },
      { instances: 1, azs: ['z1', 'z2'] },
    ],
    ['the disks of a zone', { instances: 3, azs: ['z1', 'z2'] }, { instances: 3, azs: ['z2', 'z3'] }],
    ["a singleton's disk", {}, { azs: ['z2'] }],
    ['each disk to its static IP', wide(10, 11, 12), wide(11)],
    ['a group that was renamed', { instances: 2 }, { instances: 2, name: 'db', migrated_from: [{ name: 'web' }] }],
  ])('%s, whenever it comes', async (_, first, second) => {
    for (const afterMs of [1, 2, 3, 4, 5, 6, 7, 9, 12, 5000, 10_010, 10_015, 15_000, 100_000]) {
      world = await World.with(slowFleet(), undefined, { network: () => [1], blindMs: 10 });
      await done(world.deploy(db(first)));
      const before = await holdings();
      begin(db(second, '2'), afterMs);
      await done(world.change({ type: 'rollback', revision: 1 }));
      expect([afterMs, await holdings()]).toEqual([afterMs, before]);
      expect(brokenPromises(await world.evidence())).toEqual([]);
    }
  });

  it('what was written to a disk after it moved', async () => {
    await done(world.deploy(db({})));
    await done(world.deploy(db({ azs: ['z2'], update: { move_disks: true } })));
    const [moved] = await world.instances();
    await done(world.change({ type: 'rollback' }));
    expect(world.events().findLast((event) => event.type === 'VmRequested')).toMatchObject({
      disk: { copyOf: { id: moved!.disk } },
    });
  });

  it('no disk that an operator has deleted since', async () => {
    await done(world.deploy(db({ instances: 2 })));
    await done(world.deploy(db({ instances: 1 })));
    await done(world.deleteDisk((await orphans(world))[0]!.id));
    await done(world.change({ type: 'rollback' }));
    expect(await states()).toEqual(running('1', '1'));
  });
});

describe('behind a balancer', () => {
  const web = (more: object = {}, version = '1') =>
    manifest({ instances: 3, load_balancer: { name: 'shop', port: 8080 }, ...more }, version);
  const vms = async () => (await world.instances()).map(({ vm }) => vm).sort();
  let balancer: SimulatedBalancer;

  beforeEach(() => (balancer = new SimulatedBalancer(world)));

  it('every way out waits for open requests, and a VM is in the balancer when its task ends', async () => {
    await done(world.deploy(web()));
    expect(balancer.served.at(-1)).toEqual(await vms());
    await done(world.deploy(web({}, '2')));
    await done(world.deploy(web({ surge: true }, '3')));
    expect(balancer.served.at(-1)).toEqual(await vms());
    await done(world.change({ type: 'stop', group: 'web', instance: '0' }));
    await done(world.change({ type: 'scale', group: 'web', count: 1 }));
    await done(world.change({ type: 'delete-deployment' }));
    expect([balancer.busyUntil.size, balancer.cutOff(), balancer.served.at(-1)]).toEqual([9, [], []]);
  });

  it('cuts requests off with drain_timeout: 0s, and at the end of one that is too short', async () => {
    for (const [round, time] of ['0s', '1s'].entries()) {
      await done(world.deploy(web({ load_balancer: { name: 'shop', port: 8080, drain_timeout: time } })));
      await done(world.change({ type: 'delete-deployment' }));
      expect(balancer.cutOff()).toHaveLength(3 * (round + 1));
    }
  });

  it('waits out drain_delay for a balancer that does not answer at all', async () => {
    await done(world.deploy(web({ load_balancer: { name: 'other', port: 8080, drain_delay: '20s' } })));
    const began = world.now;
    expect(await during(world, () => done(world.change({ type: 'stop', group: 'web', instance: '0' })))).toMatchObject([
      { time: began + 20_000 },
    ]);
  });

  it('never sends traffic to a VM that is not healthy', async () => {
    await done(world.deploy(web()));
    await refused(world.deploy(web({}, 'sick')), 'Rolled back');
    const sick = world.entries.find(({ image }) => image === 'app/sick')!.vm;
    expect([balancer.busyUntil.has(sick), balancer.cutOff()]).toEqual([false, []]);
  });

  it('blue/green swaps in one step, also when the set grows and changes zone', async () => {
    const update = { strategy: 'blue-green' };
    await done(world.deploy(web({ update })));
    const [blue, steps] = [await vms(), balancer.served.length];
    await done(world.deploy(web({ update, instances: 4, azs: ['z1', 'z2'] }, '2')));
    expect([balancer.served.slice(steps - 1), balancer.cutOff()]).toEqual([[blue, await vms()], []]);
  });

  it('waits for a balancer that restarts, and takes nothing down past one that is gone, until it is forgotten', async () => {
    await done(world.deploy(web()));
    balancer.alive = false;
    world.restartConductor();
    const finish = begin(web({}, '2'), 30_000);
    balancer.restart();
    expect(finish().ok).toBe(true);

    balancer.alive = false;
    world.pass(5000);
    expect(await during(world, () => refused(world.deploy(web({}, '3')), 'balancer lb1', 'forget-balancer'))).toEqual(
      [],
    );
    expect(balancer.cutOff()).toEqual([]);
    await crashVm(world, 0);
    world.pass(20_000);
    expect(await states()).toEqual(running('2', '2', '2'));
    await done(world.change({ type: 'forget-balancer', balancer: 'lb1' }));
    await done(world.deploy(web({}, '3')));
  });

  it('drops a VM whose host is silent, unless no other is left', async () => {
    await done(world.deploy(web({ instances: 2, heal: false })));
    const [first, second] = await world.instances();
    (await hostUnder(world, 0)).agent.kill();
    world.pass(40_000);
    expect(balancer.served.at(-1)).toEqual([second!.vm]);
    (await hostUnder(world, 1)).agent.kill();
    world.pass(40_000);
    expect(balancer.served.at(-1)).toEqual([first!.vm, second!.vm].sort());
  });
});

it.each(
  slowCases(
    [
      ['a rolling update', {}, '2', '2', 8],
      ['a blue/green update', { update: { strategy: 'blue-green' } }, '2', '2', 8],
      ['a rollback', { persistent_disk: 1024 }, 'failing', '1', 12],
      ['a blue/green rollback', { update: { strategy: 'blue-green' } }, 'failing', '1', 12],
    ],
    2,
  ),
)(
  '%s ends the same, within the floor and with no request lost, whichever event the conductor is killed after',
  async (_, more, version, ending, starts) => {
    const both = (db: string, web: string) => ({
      ...manifestOf([
        group({ name: 'db', instances: 3, load_balancer: { name: 'shop', port: 80 }, ...more }),
        group({ stemcell: 'web' }),
      ]),
      stemcells: [
        { alias: 'default', os: 'app', version: db },
        { alias: 'web', os: 'app', version: web },
      ],
    });
    let kills = 0;
    for (let finished = false; !finished; kills++) {
      world = await World.with(undefined, undefined, { network: () => [1], blindMs: 10 });
      const balancer = new SimulatedBalancer(world, 'lb1', 300);
      await done(world.deploy(both('1', '1')));
      const prepared = world.prepareDeploy(both('2', version));
      const entries = await during(world, async () => {
        // The command's own two events are always stored together.
        world.crashConductorAfter(2 + kills);
        const { ok } = world.send(prepared)();
        finished = world.crashConductorAfter(Infinity) !== Infinity;
        expect(ok).toBe(ending === version);
      });
      expect([
        kills,
        await states(),
        world.entries.filter(({ action }) => action === 'start').length,
        balancer.cutOff(),
      ]).toEqual([kills, running(ending, ending, ending, ending), starts, []]);
      expect(
        extremes(
          entries.filter(({ instance }) => instance.startsWith('db/')),
          3,
        ).fewestHealthy,
      ).toBeGreaterThanOrEqual(2);
      expect(brokenPromises(await world.evidence())).toEqual([]);
    }
    expect(kills).toBeGreaterThan(40);
  },
);
