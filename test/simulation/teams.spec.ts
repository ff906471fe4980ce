import { teamViews } from '@billet/fleet';
import fc from 'fast-check';
import { done, refused } from '../cases/case';
import { cloudConfig, fleet, group, manifestOf } from '../support/fixtures';
import { World } from '../support/world';
import { slowRuns } from '../support/slow';

const configWith = (quota: object, more: object = {}) =>
  cloudConfig({ teams: [{ name: 'pay' }, { name: 'seek' }], quotas: [{ team: 'pay', ...quota }], ...more });
const app = (name: string, fields: object = {}, version = '1') => manifestOf([group(fields)], { name, version });

function assign(world: World, team: string | null, ...names: string[]) {
  for (const deployment of names)
    world.rehearsal.scheduler.give({ kind: 'team', body: { deployment, team, task: 'assign', actor: 'test' } });
  world.until(() => names.every((name) => (world.fleet.teams.get(name) ?? null) === team));
}

async function worldWith(quota: object, more?: object) {
  const world = await World.with(fleet(), configWith(quota, more));
  assign(world, 'pay', 'a', 'b');
  return world;
}
const used = (world: World) => teamViews(world.fleet)[0]!.used;

it("a team's deployments share its quota, and the plan's remedies fit", async () => {
  const world = await worldWith({ instances: 5 });
  await done(world.deploy(app('a', { instances: 3 })));
  await done(world.deploy(app('other', { instances: 9 })));
  expect((await world.remedies(world.prepareDeploy(app('b', { instances: 4 })))).remedies).toEqual([
    { kind: 'lower-count', group: 'web', count: 2 },
    { kind: 'raise-quota', team: 'pay', resource: 'instances', to: 7 },
  ]);
  await refused(world.deploy(app('b', { instances: 4 })), 'team pay would need instances: 6, and its quota is 5');
  await done(world.deploy(app('b', { instances: 2 })));
  expect(used(world)).toEqual({ instances: 5, cpu: 5, ram: 2560, disk: 0 });
});

it('a quota binds growth only: at or over it, a team still updates and heals', async () => {
  const world = await worldWith({ instances: 2, disk: 1024 });
  await done(world.deploy(app('big', { instances: 3, persistent_disk: 1024, surge: true })));
  assign(world, 'pay', 'big');
  await done(world.deploy(app('big', { instances: 3, persistent_disk: 1024, surge: true }, '2')));
  await done(world.change({ type: 'recreate', group: 'web' }, 'big'));
  await refused(world.change({ type: 'scale', group: 'web', count: 4 }, 'big'), 'team pay would need');
  assign(world, null, 'big');
  await done(world.change({ type: 'scale', group: 'web', count: 4 }, 'big'));
  expect(used(world)).toEqual({ instances: 0, cpu: 0, ram: 0, disk: 0 });
});

it('orphans and grown disks count, and a drain is not held up by the copies that it leaves', async () => {
  const world = await worldWith({ disk: 2048 });
  await done(world.deploy(app('a', { instances: 2, persistent_disk: 1024 })));
  await done(world.change({ type: 'scale', group: 'web', count: 1 }, 'a'));
  await refused(
    world.deploy(app('b', { persistent_disk: 1024 })),
    'team pay would need disk: 3,072',
    'Orphans count too',
  );
  await refused(world.deploy(app('a', { persistent_disk: 2048 })), 'team pay would need disk: 3,072');
  await done(world.maintain({ type: 'drain', hosts: [(await world.instances('a'))[0]!.host!], disks: 'move' }));
  for (const { id, orphaned_at: at } of await world.disks()) if (at) await done(world.deleteDisk(id));
  await done(world.deploy(app('b', { persistent_disk: 1024 })));
  expect(used(world).disk).toBe(2048);
});

it("a refusal names an instance only to the instance's own team", async () => {
  const world = await worldWith({});
  const fixed = (name: string) => app(name, { networks: [{ name: 'wide', static_ips: ['10.9.0.10'] }] });
  await done(world.deploy(fixed('a')));
  assign(world, 'seek', 'theirs');
  await refused(world.deploy(fixed('b')), 'in use by a/web/0');
  await refused(world.deploy(fixed('fleet-wide')), 'in use by a/web/0');
  await refused(world.deploy(fixed('theirs')), 'in use by a deployment outside team seek');
  expect(JSON.stringify(world.events('theirs'))).not.toMatch('a/web');
});

it('no race of deploys, over a network that delays and repeats, takes a team past its quota', async () => {
  const sizes = fc.array(
    fc.record({ instances: fc.integer({ min: 1, max: 4 }), persistent_disk: fc.constantFrom(0, 1024) }),
    { minLength: 2, maxLength: 5 },
  );
  await fc.assert(
    fc.asyncProperty(
      sizes,
      fc.infiniteStream(fc.array(fc.nat(300), { minLength: 1, maxLength: 2 })),
      async (groups, delays) => {
        const world = await World.with(fleet(), configWith({ instances: 5, disk: 3072 }), {
          network: () => delays.next().value,
        });
        assign(world, 'pay', ...groups.map((_, at) => `d${at}`));
        const started = [];
        for (const [at, fields] of groups.entries()) started.push(world.prepareDeploy(app(`d${at}`, fields)));
        for (const body of started) world.rehearsal.conductor(body.spec.name).give({ kind: 'command', body });
        world.until(() => started.every(({ id, spec }) => world.state(spec.name).tasks.get(id)?.endedAt));
        // The hypervisors' journal is the witness, and not the scheduler's own sums.
        const starts = world.journal().filter(({ action }) => action === 'start');
        expect(new Set(starts.map(({ vm }) => vm)).size).toBeLessThanOrEqual(5);
        expect(new Set(starts.flatMap(({ disk }) => disk ?? [])).size).toBeLessThanOrEqual(3);
        expect(starts.length > 0).toBe(groups.some(({ instances, persistent_disk: disk }) => instances * disk <= 3072));
      },
    ),
    { seed: 20, numRuns: slowRuns(25) },
  );
});
