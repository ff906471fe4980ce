import { brokenPromises } from '../checker';
import { actions, done, during, extremes, refused } from '../cases/case';
import { cloudConfig, fleet, group, host, manifest, manifestOf } from '../support/fixtures';
import { crashVm, hostUnder, slowFleet, statesIn } from '../support/happenings';
import { World } from '../support/world';

/* What takes a fault, or a command at just the wrong moment, and so needs the virtual clock. */

let world: World;

afterEach(async () => expect(brokenPromises(await world.evidence())).toEqual([]));

const states = () => statesIn(world);
const hostOf = (index: number) => hostUnder(world, index);
const crash = (index: number) => crashVm(world, index);

it('replaces a crashed VM at once, and a crash loop ever more slowly', async () => {
  world = await World.with();
  await done(world.deploy(manifest()));
  const waits = [];
  for (let round = 0; round < 4; round++) {
    const [crashedAt, entries] = [world.now, world.entries.length];
    await crash(0);
    world.until(() => world.entries.slice(entries).some(({ action }) => action === 'ready'));
    waits.push(Math.round((world.now - crashedAt) / 1000));
    world.pass(1);
  }
  expect(waits).toEqual([0, 5, 10, 20]);
});

it('leaves a crashed VM alone when its group says heal: false', async () => {
  world = await World.with();
  await done(world.deploy(manifest({ heal: false })));
  await crash(0);
  world.pass(600_000);
  expect(await states()).toEqual(['failing app/1']);
});

it('writes no event while nothing changes', async () => {
  world = await World.with();
  await done(world.deploy(manifest({ instances: 10 })));
  const count = () => world.events().length + world.fleetEvents.length;
  const before = count();
  world.pass(3_600_000);
  expect(count()).toBe(before);
});

it('heals to the last good launch spec after a deploy that failed and was not undone', async () => {
  world = await World.with();
  await done(world.deploy(manifest({ instances: 2 })));
  await refused(world.deploy(manifest({ instances: 2, update: { on_failure: 'pause' } }, 'failing')));
  await crash(1);
  world.pass(600_000);
  expect(await states()).toEqual(['failing app/failing', 'running app/1']);
});

it('holds no room for a replacement that waits for the floor, and gives a booting VM its time', async () => {
  world = await World.with(slowFleet());
  await done(
    world.deploy(manifest({ instances: 3, update: { max_in_flight: 3 }, disruption_budget: { max_unavailable: 1 } })),
  );
  await crash(2);
  world.pass(1000);
  const finish = world.send(world.prepareChange({ type: 'recreate', group: 'web', instance: '0' }));
  expect(await during(world, async () => world.pass(8000))).toEqual([]);
  expect(world.fleet.claims.size).toBe(3);
  expect(actions(await during(world, async () => done(Promise.resolve(finish()))))).toBe('ready stop start ready');
});

it('replaces VMs that fail while they run only max_in_flight at a time', async () => {
  world = await World.with(slowFleet());
  await done(world.deploy(manifest({ instances: 3 })));
  for (const { vm, host: name } of await world.instances()) {
    const target = world.rehearsal.hosts.get(name!)!;
    world.entries.push({ ...world.entries.find((one) => one.vm === vm)!, action: 'unhealthy', time: world.now });
    target.agent.give({
      kind: 'changed',
      state: { ...target.machine.inventory().find(({ id }) => id === vm)!, guest: 'down', detail: 'no database' },
    });
  }
  const entries = await during(world, async () => world.pass(60_000));
  expect(actions(entries)).toBe(Array(3).fill('stop start ready').join(' '));
});

it('lets a new deploy take over in mid-rollout, within the floor', async () => {
  world = await World.with(slowFleet());
  await done(world.deploy(manifest({ instances: 4 })));
  const entries = await during(world, async () => {
    const first = world.send(world.prepareDeploy(manifest({ instances: 4 }, '2')));
    world.pass(15_000);
    await done(world.deploy(manifest({ instances: 4 }, '3')));
    expect(first().error).toMatch('took over');
  });
  expect(extremes(entries, 4).fewestHealthy).toBe(3);
  expect(await states()).toEqual(Array(4).fill('running app/3'));
});

it('calls back a move that is undone before it starts', async () => {
  world = await World.with(slowFleet());
  await done(world.deploy(manifest({ instances: 6, azs: ['z1', 'z2'] })));
  world.send(world.prepareDeploy(manifest({ instances: 6, azs: ['z1'] })));
  world.pass(1000);
  const entries = await during(world, () => done(world.deploy(manifest({ instances: 6, azs: ['z1', 'z2'] }))));
  expect(entries.filter(({ action }) => action === 'start').length).toBeLessThanOrEqual(1);
  expect(
    (await world.instances())
      .map(({ az }) => az)
      .sort()
      .join(),
  ).toBe('z1,z1,z1,z2,z2,z2');
});

it('surges one at a time when there is room for only one more, and the floor allows nothing else', async () => {
  world = await World.with(fleet([host('h1', 'z1', { ram: 2048 })]));
  const more = {
    instances: 3,
    surge: true,
    disruption_budget: { min_available: 3 },
    update: { max_in_flight: 3, canaries: 0 },
  };
  await done(world.deploy(manifest(more)));
  expect(extremes(await during(world, () => done(world.deploy(manifest(more, '2')))), 3)).toEqual({
    fewestHealthy: 3,
    mostRunning: 4,
  });
});

it('tries a replacement that had no room again as soon as room appears', async () => {
  world = await World.with(
    fleet(['h1', 'h2'].map((name) => host(name, 'z1', { ram: 4096 }))),
    cloudConfig({ scheduler: { overcommit: { ram: 1 } } }),
  );
  await done(world.deploy(manifest({ vm_type: '4g' })));
  await done(world.deploy(manifestOf([group({ vm_type: '4g' })], { name: 'other' })));
  await world.simulate('host-off', (await world.instances())[0]!.host!);
  world.pass(600_000);
  expect(await states()).toEqual(['unknown app/1']);
  await done(world.change({ type: 'scale', group: 'web', count: 0 }, 'other'));
  world.pass(100);
  expect(await states()).toEqual(['running app/1']);
});

it('takes a strict affinity group off a broken host whole, however its failures are spread in time', async () => {
  const hosts = [
    host('a-broken', 'z1', { fail_create: 'no' }),
    host('b-small', 'z1', { ram: 1024 }),
    host('c-roomy', 'z1'),
  ];
  for (let seed = 1; seed < 20; seed++) {
    let chance = seed;
    const network = () => ((chance = (chance * 48271) % 2147483647) % 4 === 0 ? [] : [chance % 50]);
    world = await World.with(fleet(hosts), cloudConfig({ scheduler: { algorithm: 'first-fit' } }), { network });
    await done(world.deploy(manifestOf(['a', 'b', 'c'].map((name) => group({ name, affinity_groups: ['together'] })))));
    expect((await world.instances()).map((one) => one.host)).toEqual(Array(3).fill('c-roomy'));
  }
});

describe('a stopped instance and its disk outlast', () => {
  const db = (instances: number) => manifest({ instances, azs: ['z1', 'z2'], persistent_disk: 1024 });

  it.each([
    ['a scale that does not fit', () => refused(world.change({ type: 'scale', group: 'web', count: 99 }))],
    ['a scale of which only part comes up', () => refused(world.change({ type: 'scale', group: 'web', count: 3 }))],
    [
      'going back from a deploy that did not fit',
      () => refused(world.deploy(db(199))).then(() => done(world.deploy(db(1)))),
    ],
  ])('%s', async (_, step) => {
    world = await World.with(fleet([host('h1', 'z1'), host('h2', 'z2', { fail_create: 'no' })]));
    await done(world.deploy(db(1)));
    await done(world.change({ type: 'stop', group: 'web', instance: '0' }));
    const before = await world.instances();
    await step();
    expect(await world.instances()).toEqual(before);
  });
});

it('fails a VM at the end of its watch time, but not for time in which the conductor was down', async () => {
  world = await World.with();
  const watched = (version: string) =>
    manifest(
      { health_check: { tcp: { port: 80 } }, update: { update_watch_time: '0-2000', canary_watch_time: '0-2000' } },
      version,
    );
  const began = world.now;
  await refused(world.deploy(watched('sick')), 'not healthy within its watch time');
  expect(world.now - began).toBe(2001);

  const finish = world.send(world.prepareDeploy(watched('1')));
  world.rehearsal.conductor('shop').kill();
  world.pass(60_000);
  world.restartConductor();
  expect(finish().ok).toBe(true);
});

it('refuses a deploy that was confirmed against an older revision', async () => {
  world = await World.with();
  await done(world.deploy(manifest()));
  await done(world.change({ type: 'scale', group: 'web', count: 2 }));
  expect(world.send({ ...world.prepareDeploy(manifest({}, '2')), ifRevision: 1 })().error).toMatch(
    'was at revision 1, and is now at 2',
  );
  expect(await states()).toEqual(['running app/1', 'running app/1']);
});

it('ends the same wherever the conductor is killed', async () => {
  const [first, second] = [
    manifest({ instances: 3, persistent_disk: 1024 }),
    manifest({ instances: 3, azs: ['z1', 'z2'], persistent_disk: 2048, update: { move_disks: true } }, '2'),
  ];
  const endings = new Set<string>();
  for (let killAfter = 0, finished = false; !finished; killAfter++) {
    let sent = 0;
    // Each message takes a millisecond, so the clock stops between any two decisions.
    world = await World.with(undefined, undefined, { network: () => [1], blindMs: 10 });
    await done(world.deploy(first));
    const prepared = world.prepareDeploy(second);
    const finish = world.send(prepared);
    world.until(() => (finished = world.state().tasks.get(prepared.id)!.endedAt !== null) || sent++ >= killAfter);
    world.restartConductor();
    expect(finish().ok).toBe(true);
    expect(brokenPromises(await world.evidence())).toEqual([]);
    endings.add(
      JSON.stringify([
        (await world.instances()).map(({ az, image, state }) => [az, image, state]),
        world.entries.filter(({ action }) => action === 'start').length,
      ]),
    );
    if (finished) expect(killAfter).toBeGreaterThan(20);
  }
  expect([...endings]).toEqual([JSON.stringify([['z1', 'z1', 'z2'].map((az) => [az, 'app/2', 'running']), 6])]);
});

it.each(['cordon', 'drain'] as const)('fails a %s of which the scheduler stored only the start', async (type) => {
  world = await World.with();
  world.fleetLog.crashAfter(1);
  const [{ name }] = await world.hosts();
  expect((await world.maintain({ type, hosts: [name] })).error).toContain('Run the command again.');
  await done(world.maintain({ type, hosts: [name] }));
});

describe('a silent host', () => {
  const silence = async (index: number) => {
    const target = await hostOf(index);
    target.agent.kill();
    world.pass(32_000);
    return target;
  };

  it('makes its VMs unknown, not failed, and they are running again when it returns', async () => {
    world = await World.with();
    await done(world.deploy(manifest()));
    const entries = await during(world, async () => {
      const target = await silence(0);
      expect(await states()).toEqual(['unknown app/1']);
      target.restartAgent();
      world.pass(2000);
    });
    expect(entries).toEqual([]);
    expect(await states()).toEqual(['running app/1']);
  });

  it('counts as a failed create, and the VM lands elsewhere', async () => {
    world = await World.with();
    world.rehearsal.hosts.get('z1-a')!.agent.kill();
    await done(world.deploy(manifest()));
    expect(await world.instances()).toMatchObject([{ state: 'running', host: 'z1-b' }]);
  });

  it('does not hold up a deploy: its VM is replaced on a new address, and removed when the host returns', async () => {
    world = await World.with();
    await done(world.deploy(manifest({ instances: 2 })));
    const [old] = await world.instances();
    const target = await silence(0);
    await done(world.deploy(manifest({ instances: 2 }, '2')));
    expect((await world.instances())[0]!.ips).not.toEqual(old!.ips);
    expect(world.fleet.claims.has(old!.vm!)).toBe(true);
    target.restartAgent();
    expect(await during(world, async () => world.pass(2000))).toMatchObject([{ action: 'stop', vm: old!.vm }]);
  });

  it.each([
    { persistent_disk: 1024 },
    { networks: [{ name: 'wide', static_ips: '10.9.0.10' }] },
    { heal: 'after-fence' },
  ])('keeps an instance with %j from getting a second VM', async (more) => {
    world = await World.with();
    await done(world.deploy(manifest(more)));
    await silence(0);
    expect(
      await during(world, () => refused(world.deploy(manifest(more, '2')), 'z1-a, which has stopped answering')),
    ).toEqual([]);
  });

  it('fails a deletion by name, which then finishes by itself when the host returns', async () => {
    world = await World.with();
    await done(world.deploy(manifest()));
    const target = await silence(0);
    await refused(world.change({ type: 'delete-deployment' }), 'z1-a');
    target.restartAgent();
    world.pass(2000);
    expect([world.exists('shop'), world.fleet.claims.size]).toEqual([false, 0]);
  });
});

it.each([
  ['a first deploy', 0],
  ['a larger count', 1],
])('%s that a host has failed for several instances goes through once the host is repaired', async (_, before) => {
  world = await World.with(fleet([host('h1', 'z1')]));
  const h1 = world.rehearsal.hosts.get('h1')!;
  const shop = (instances: number) => manifest({ instances, azs: ['z1'] });
  if (before > 0) await done(world.deploy(shop(before)));
  h1.hangOn('start');
  await refused(world.deploy(shop(3)), 'not started in time');
  h1.hangOn(null);
  world.pass(60_000);

  expect(await world.plan(shop(3))).toMatchObject({ fits: true });
  await done(world.deploy(shop(3)));
});
