import { isStale, type PlanStep } from '@billet/contracts';
import type { PreparedCommand } from '@billet/deployment';
import { copyOfFleet, fleetConfirmation, planConsolidation } from '@billet/fleet';
import { confirmationOf, deploymentsConcerned, forecast, forecastFleet, refusalIfStale } from '@billet/rehearsal';
import { done, during, orphans, refused } from '../cases/case';
import { cloudConfig, fleet, group, host, manifest, manifestOf } from '../support/fixtures';
import type { Change, Outcome } from '../support/operator';
import { World } from '../support/world';

/* What a plan shows, and what a confirmation of it allows. */

const DB = { name: 'db', instances: 2, persistent_disk: 1024 };

async function worldWith(deployed: object, hosts?: object[]) {
  const world = await World.with(fleet(hosts), cloudConfig());
  await done(world.deploy(deployed));
  return world;
}

function rehearse(world: World, prepared: PreparedCommand) {
  const copy = copyOfFleet(world.fleet);
  const others = [...deploymentsConcerned(copy)].filter((name) => name !== 'shop');
  const [state, ...neighbours] = ['shop', ...others].map((name) => structuredClone(world.state(name)));
  return forecast(state!, copy, prepared, world.now, neighbours);
}

const planOf = (world: World, change: Change) => rehearse(world, world.prepareChange(change));
const brief = ({ steps }: { steps: PlanStep[] }) => steps.map(({ action, instance }) => `${action} ${instance}`).sort();
const diskOf = async (world: World, index: number) => (await world.instances())[index]!.disk!;

function planOnFleet(world: World, command: object) {
  const drain = { type: 'drain', id: 'plan', actor: 'plan', hosts: [], zone: null, disks: 'block', force: false };
  const states = [structuredClone(world.state())];
  return forecastFleet(states, copyOfFleet(world.fleet), { ...drain, ...command } as never, world.now);
}

describe('a plan', () => {
  it.each<[Change, string[], string[]]>([
    [{ type: 'scale', group: 'db', count: 0 }, ['delete db/0', 'delete db/1'], ['db/0', 'db/1']],
    [{ type: 'stop', group: 'db', instance: '1' }, ['stop db/1'], []],
    [{ type: 'stop', group: 'db', instance: null, hard: true }, ['stop db/0', 'stop db/1'], []],
    [{ type: 'recreate', group: 'db', instance: '0' }, ['replace db/0'], []],
    [{ type: 'evict', group: 'web', instance: '0' }, ['replace web/0'], []],
    [{ type: 'resize', group: 'web', vmType: '4g' }, ['replace web/0'], []],
    [{ type: 'rollback' }, ['delete db/0', 'delete db/1'], ['db/0', 'db/1']],
    [{ type: 'delete-deployment' }, ['delete db/0', 'delete db/1', 'delete web/0'], ['db/0', 'db/1']],
  ])('of %j names the VMs that then stop, and the disks that are then orphaned', async (change, steps, owners) => {
    const world = await worldWith(manifest());
    await done(world.deploy(manifestOf([group(), group(DB)])));
    const labels = new Map((await world.instances()).map((one) => [one.name, `${one.group}/${one.index}`]));
    const plan = planOf(world, change);
    expect([plan.outcome, brief(plan)]).toEqual(['done', steps]);
    expect(plan.orphaned_disks.map(({ instance }) => instance).sort()).toEqual(owners);

    const journal = await during(world, () => done(world.change(change)));
    const stopped = journal.flatMap(({ action, instance }) => (action === 'stop' ? labels.get(instance)! : []));
    expect(stopped.sort()).toEqual(steps.map((step) => step.split(' ')[1]));
    expect((await orphans(world)).map(({ id }) => id).sort()).toEqual(plan.orphaned_disks.map(({ id }) => id).sort());
  });

  it.each([false, true])('of attach-disk names the disk that it displaces (stopped: %s)', async (stopped) => {
    const world = await worldWith(manifest(DB));
    const [own, spare] = [await diskOf(world, 0), await diskOf(world, 1)];
    await done(world.change({ type: 'scale', group: 'db', count: 1 }));
    if (stopped) await done(world.change({ type: 'stop', group: 'db', instance: '0' }));
    expect(planOf(world, { type: 'attach-disk', group: 'db', instance: '0', disk: spare })).toMatchObject({
      orphaned_disks: [{ id: own, instance: 'db/0' }],
      attached_disks: [{ id: spare, instance: 'db/0' }],
      empty_disks: [],
      steps: stopped ? [] : [{ action: 'replace', changes: [`takes ${spare}`] }],
    });
  });

  it('of start tells a VM that is powered on from one that is replaced, or made anew', async () => {
    const world = await worldWith(manifest({ instances: 3 }));
    await done(world.change({ type: 'stop', group: 'web', instance: '0' }));
    await done(world.change({ type: 'stop', group: 'web', instance: '1', hard: true }));
    const start = { type: 'start', group: 'web', instance: null } as const;
    expect(brief(planOf(world, start))).toEqual(['create web/1', 'start web/0']);
    expect(brief(planOf(world, { ...start, type: 'stop' }))).toEqual(['stop web/2']);
    await done(world.deploy(manifest({ instances: 3 }, '2')));
    expect(brief(planOf(world, start))).toEqual(['create web/1', 'replace web/0']);
  });

  it('has no steps for a command that is refused', async () => {
    const world = await worldWith(manifest());
    expect(planOf(world, { type: 'stop', group: 'none', instance: null })).toMatchObject({
      outcome: 'refused',
      steps: [],
    });
  });

  it('names the disks of a silent host that a deletion lets go of later', async () => {
    const world = await worldWith(manifest(DB));
    world.rehearsal.hosts.get('z1-a')!.agent.kill();
    world.until(() => world.fleet.hosts.get('z1-a')!.silent);
    const plan = planOf(world, { type: 'delete-deployment' });
    expect([plan.outcome, brief(plan), plan.orphaned_disks.length]).toEqual([
      'fails',
      ['delete db/0', 'delete db/1'],
      2,
    ]);
    expect(plan.in_progress).toEqual([{ task: null, description: 'no answer from z1-a' }]);
  });
});

describe('a plan that gives an instance an empty disk', () => {
  const [db, pg] = [manifest(DB), manifest({ ...DB, name: 'pg' })];
  const named = ({ empty_disks: empty }: ReturnType<typeof planOf>) =>
    Object.fromEntries(empty.map(({ instance, orphan }) => [instance, orphan?.id ?? null]));

  it('names the orphans that a rename left, and with reattach takes them back', async () => {
    const world = await worldWith(db);
    const disks = [await diskOf(world, 0), await diskOf(world, 1)];
    expect(named(rehearse(world, world.prepareDeploy(pg)))).toEqual({ 'pg/0': null, 'pg/1': null });
    await done(world.deploy(pg));
    expect(named(rehearse(world, world.prepareDeploy(db)))).toEqual({ 'db/0': disks[0], 'db/1': disks[1] });

    const three = manifest({ ...DB, instances: 3 });
    const plan = rehearse(world, world.prepareDeploy(three, false, true));
    expect(named(plan)).toEqual({ 'db/2': null });
    expect(plan.attached_disks).toMatchObject(disks.map((id, index) => ({ id, instance: `db/${index}` })));
    await done(world.deploy(three, { reattach: true }));
    expect([await diskOf(world, 0), await diskOf(world, 1)]).toEqual(disks);
  });

  it.each<[string, (world: World) => Promise<Outcome>, (world: World) => PreparedCommand]>([
    [
      'a scale-in',
      (world) => world.change({ type: 'scale', group: 'db', count: 1 }),
      (world) => world.prepareChange({ type: 'scale', group: 'db', count: 2 }),
    ],
    ['a deletion', (world) => world.change({ type: 'delete-deployment' }), (world) => world.prepareDeploy(db)],
    [
      'a manifest with no disk',
      (world) => world.deploy(manifest({ name: 'db', instances: 2 })),
      (world) => world.prepareDeploy(db),
    ],
  ])('names the orphan that %s left, for as long as that exists', async (_, letGo, prepared) => {
    const world = await worldWith(db);
    const disk = await diskOf(world, 1);
    await done(letGo(world));
    expect(named(rehearse(world, prepared(world)))['db/1']).toBe(disk);
    await done(world.deleteDisk(disk));
    expect(named(rehearse(world, prepared(world)))['db/1']).toBeNull();
  });

  it('names it when a stopped instance is started', async () => {
    const world = await worldWith(db);
    const disk = await diskOf(world, 1);
    await done(world.change({ type: 'stop', group: 'db', instance: '1' }));
    await done(world.deploy(manifest({ name: 'db', instances: 2 })));
    await done(world.deploy(db));
    expect(named(planOf(world, { type: 'start', group: 'db', instance: '1' }))).toEqual({ 'db/1': disk });
  });
});

describe.each(['running', 'paused'])('in a %s rollout', (rollout) => {
  async function midRollout() {
    const web = { instances: 4, update: { max_in_flight: 2 } };
    const world = await worldWith(manifest(web));
    await world.startDeploy(manifest(web, 'slow'));
    world.pass(1000);
    if (rollout === 'paused') await done(world.change({ type: 'pause' }));
    return world;
  }

  it.each<[Change, string[]]>([
    [{ type: 'stop', group: 'web', instance: '3' }, ['stop web/3']],
    [{ type: 'recreate', group: 'web', instance: '3' }, ['replace web/3']],
    [{ type: 'scale', group: 'web', count: 5 }, ['create web/4']],
    [{ type: 'scale', group: 'web', count: 3 }, ['delete web/3']],
  ])("the plan of %j ends, with its own steps and none of the rollout's", async (change, steps) => {
    const plan = planOf(await midRollout(), change);
    expect([plan.outcome, brief(plan)]).toEqual(['done', steps]);
    expect(plan.in_progress).toMatchObject([{ description: expect.stringMatching(/^deploy shop/) }]);
  });

  it('the plan of a command that takes the rollout over has what is left of it', async () => {
    const world = await midRollout();
    const plan = rollout === 'paused' ? planOf(world, { type: 'resume' }) : planOf(world, { type: 'rollback' });
    expect(brief(plan)).toEqual(rollout === 'paused' ? [1, 2, 3].map((n) => `replace web/${n}`) : ['replace web/0']);
  });
});

describe('with a drain in progress', () => {
  const hosts = [host('a', 'z1', { ram: 16384 }), host('b', 'z1', { ram: 16384 })];
  const big = (instances: number, name = 'shop') =>
    manifestOf([group({ instances, vm_type: '4g' })], { name, version: 'slow' });

  it('a plan has its moves, and ends with the group whole', async () => {
    const world = await worldWith(big(4), hosts);
    await world.startMaintenance({ type: 'drain', hosts: ['a'] });
    world.pass(1000);
    const plan = rehearse(world, world.prepareDeploy(big(4)));
    expect(plan).toMatchObject({
      steps: [{ why: 'drain', from: { host: 'a' }, to: { host: 'b' } }],
      groups: [{ healthy_after: 4 }],
      in_progress: [{ description: 'drain a' }],
    });
  });

  it('the plan of a second drain has the successors that are starting on its host', async () => {
    const world = await World.with(fleet([...hosts, host('c', 'z1')]), cloudConfig());
    await done(world.maintain({ type: 'cordon', hosts: ['c'] }));
    await done(world.deploy(manifest({ instances: 2, surge: true }, 'slow')));
    await world.startMaintenance({ type: 'drain', hosts: ['a'] });
    world.pass(1000);
    await done(world.maintain({ type: 'uncordon', hosts: ['c'] }));
    expect(planOnFleet(world, { hosts: ['b'] }).moves).toMatchObject(
      [0, 1].map((index) => ({ instance: `shop/web/${index}`, from: 'b', to: 'c' })),
    );
    expect(planOnFleet(world, { hosts: ['a', 'b'] }).moves).toHaveLength(2);
  });

  it("a plan counts the room that another deployment's VMs are about to take", async () => {
    const staged = (size: string) =>
      manifestOf([group({ name: 'first', user_data: size }), group({ name: 'second', vm_type: size })], {
        update: { canary_watch_time: '60000-300000' },
      });
    const world = await World.with(fleet([host('a', 'z1', { ram: 16384 }), host('b', 'z1', { ram: 17408 })]));
    await done(world.maintain({ type: 'cordon', hosts: ['a'] }));
    await done(world.deploy(staged('small')));
    await done(world.maintain({ type: 'uncordon', hosts: ['a'] }));
    await done(world.deploy(big(4, 'blog')));
    await world.startMaintenance({ type: 'drain', hosts: ['a'] });
    world.pass(100);
    // Host b has room for it now, and no longer when its turn comes.
    const failure = { code: 'unplaced', instance: 'second/0' };
    expect(rehearse(world, world.prepareDeploy(staged('4g')))).toMatchObject({ failure });
    await refused(world.deploy(staged('4g')), 'Cannot place second/0');
  });

  it('a plan ends although the drain never will', async () => {
    const world = await worldWith(manifest({ instances: 2 }), hosts);
    await done(world.maintain({ type: 'cordon', hosts: ['b'] }));
    await world.startMaintenance({ type: 'drain', hosts: ['a'] });
    await world.startDeploy(manifest({ instances: 2, update: { on_failure: 'pause' } }));
    world.pass(1000);
    expect(brief(planOf(world, { type: 'stop', group: 'web', instance: '1' }))).toEqual(['stop web/1']);
    expect(planOnFleet(world, { hosts: ['b'] })).toMatchObject({
      fits: false,
      in_progress: [{ description: 'drain a' }],
    });
  });

  it('a copy of the fleet keeps the hosts that a consolidation has planned for its VMs', async () => {
    const world = await worldWith(manifest({ instances: 4 }, 'slow'), [host('h', 'z1', { count: 4 })]);
    const { moves } = planConsolidation(world.fleet, { immovable: [], migratable: [] });
    await world.startMaintenance({ type: 'consolidate' });
    world.pass(1000);
    const { steps } = rehearse(world, world.prepareDeploy(manifest({ instances: 4 }, 'slow')));
    expect(steps.map(({ why, to }) => `${why} ${to?.host}`)).toEqual(Array(2).fill(`drain ${moves[0]!.to}`));
  });
});

describe('a confirmation', () => {
  /** As the conductor does it. */
  async function confirm(world: World, prepared: () => PreparedCommand, meanwhile: () => Promise<unknown>) {
    const confirmation = confirmationOf(rehearse(world, prepared()));
    await meanwhile();
    const now = rehearse(world, prepared());
    const foreseen = refusalIfStale(confirmation, now);
    expect(foreseen === null || isStale(foreseen)).toBe(true);
    return world.send({ ...prepared(), foreseen, ifRevision: now.revision })();
  }
  const scale = (count: number, name = 'web') => ({ type: 'scale', group: name, count }) as const;
  const confirmChange = (world: World, change: Change, ...meanwhile: Change[]) =>
    confirm(
      world,
      () => world.prepareChange(change),
      async () => {
        for (const one of meanwhile) await done(world.change(one));
      },
    );

  it('of a scale-out is refused once it would scale in, and goes ahead where it has less to do', async () => {
    const world = await worldWith(manifest({ instances: 3 }));
    await refused(confirmChange(world, scale(8), scale(26)), 'has changed', /delete web\/\d+, .* and 13 more/);
    expect(await world.instances()).toHaveLength(26);
    await done(confirmChange(world, scale(8), scale(20)));
    await done(confirmChange(world, scale(12), scale(10)));
    await refused(confirmChange(world, scale(13), scale(2)), 'start 11 VMs');
  });

  it('of a scale-in is refused if as many would go, but others', async () => {
    const world = await worldWith(manifest({ instances: 3 }));
    await refused(confirmChange(world, scale(2), { type: 'stop', group: 'web', instance: '0' }), 'delete web/0');
  });

  it('is refused if the same instance now has another disk to orphan', async () => {
    const world = await worldWith(manifest(DB));
    await refused(confirmChange(world, scale(1, 'db'), scale(1, 'db'), scale(2, 'db')), /also:\n {2}orphan disk-\S+$/);
  });

  it('of a scale-out is refused once its empty disk would leave data behind', async () => {
    const world = await worldWith(manifest(DB));
    await refused(confirmChange(world, scale(3, 'db'), scale(3, 'db'), scale(2, 'db')), 'leave db/2 without the data');
  });

  it('of a stop does not reach instances that came later', async () => {
    const world = await worldWith(manifest());
    await refused(confirmChange(world, { type: 'stop', group: 'web', instance: null }, scale(2)), 'stop web/1');
  });

  it('of a rollback is refused once it has another target, though it replaces the same VMs', async () => {
    const world = await worldWith(manifest());
    await done(world.deploy(manifest({}, '2')));
    const rollback = () => world.prepareChange({ type: 'rollback' });
    await refused(
      confirm(world, rollback, () => done(world.deploy(manifest({}, '3')))),
      'roll out another spec',
    );
  });

  it("of a deploy does not undo another's, and goes ahead after the same deploy or a scale-in", async () => {
    const web = (version: string) => manifest({ instances: 3 }, version);
    const world = await worldWith(web('1'));
    const deploy = (version: string, meanwhile: () => Promise<unknown>) =>
      confirm(world, () => world.prepareDeploy(web(version)), meanwhile);
    await refused(
      deploy('2', () => done(world.deploy(web('3')))),
      'a manifest that was deployed in the meantime',
    );
    await done(deploy('2', () => done(world.deploy(web('2')))));
    await done(deploy('1', () => done(world.change(scale(2)))));
  });

  it('is not spoilt by a drain that began meanwhile', async () => {
    const web = (instances: number) => manifest({ instances }, 'slow');
    const world = await worldWith(web(6));
    const drain = () => world.startMaintenance({ type: 'drain', hosts: ['z1-a'] });
    await done(confirm(world, () => world.prepareDeploy(web(7)), drain));
  });

  it('of a drain or a consolidation is refused once more runs on its hosts, and cordons nothing', async () => {
    const world = await worldWith(manifest({ instances: 2 }));
    const drain = { type: 'drain', hosts: ['z1-a'] } as const;
    const { confirmation } = planOnFleet(world, drain);
    const plan = {
      type: 'consolidate',
      ...planConsolidation(world.fleet, { immovable: [], migratable: [] }),
      timeoutMs: null,
    } as const;
    const consolidation = { ...plan, confirmation: fleetConfirmation(world.fleet, plan) };
    await done(world.change(scale(4)));
    await refused(world.maintain({ ...drain, confirmation } as never), 'replace shop/web/2');
    await refused(Promise.resolve(world.runOnFleet(consolidation)), /replace shop\/web\/[23]/);
    expect((await world.hosts()).filter(({ maintenance }) => maintenance)).toEqual([]);
    await done(world.change(scale(1)));
    await done(world.maintain({ ...drain, confirmation } as never));
  });

  it('of delete-disk is refused if the disk has been in use since', async () => {
    const world = await worldWith(manifest(DB));
    const disk = await diskOf(world, 1);
    await done(world.change(scale(1, 'db')));
    const { confirmation, lost_disks: lost } = planOnFleet(world, { type: 'delete-disk', disk });
    expect(lost).toMatchObject([{ id: disk }]);
    await done(world.change({ type: 'attach-disk', group: 'db', instance: '0', disk }));
    await done(world.change(scale(0, 'db')));
    await refused(Promise.resolve(world.runOnFleet({ type: 'delete-disk', disk, confirmation })), 'give up data');
  });
});

describe('the plan of a command on hosts', () => {
  const both = manifestOf([group({ ...DB, instances: 1 }), group()]);

  it('names what a drain stops in place, and what it leaves behind', async () => {
    const world = await worldWith(both);
    const { host: name, disk } = (await world.instances())[0]!;
    expect(planOnFleet(world, { hosts: [name], disks: 'in-place' })).toMatchObject({
      fits: true,
      stops: [{ instance: 'shop/db/0', host: name }],
    });
    expect(planOnFleet(world, { hosts: [name], disks: 'move' })).toMatchObject({
      stops: [],
      orphaned_disks: [{ id: disk, instance: 'shop/db/0' }],
    });
  });

  it('names what is lost with a forgotten host, and is refused for one that answers', async () => {
    const world = await worldWith(both);
    const { host: name, disk } = (await world.instances())[0]!;
    const forget = { type: 'forget-host', host: name, hosts: [name] };
    expect(() => planOnFleet(world, forget)).toThrow('still answers');
    world.rehearsal.hosts.get(name!)!.agent.kill();
    world.until(() => world.fleet.hosts.get(name!)!.silent);
    expect(planOnFleet(world, forget)).toMatchObject({
      fits: true,
      stops: [{ instance: 'shop/db/0' }],
      lost_disks: [{ id: disk }],
    });
  });
});
