import { isStale, type Plan, planSchema } from '@billet/contracts';
import { connect } from '../../libs/adapters/client/src/connect';
import { done, orphans } from '../cases/case';
import { EmbeddedCluster } from '../support/embedded-cluster';
import { group, manifest, manifestOf } from '../support/fixtures';
import { onTerminal } from '../support/terminal';
import { slow, slowCases } from '../support/slow';

/* Plans, questions and confirmations, through the command. test/simulation/plans.spec.ts has what a plan shows. */

const DB = { name: 'db', instances: 2, persistent_disk: 1024 };
const withDb = (db: object = {}) => manifestOf([group({ instances: 2 }), group({ ...DB, ...db })]);

let cluster: EmbeddedCluster;

beforeEach(async () => {
  cluster = await EmbeddedCluster.simulating();
  await done(cluster.deploy(manifest({ instances: 2 })));
  await done(cluster.deploy(withDb()));
});

afterEach(() => cluster.close());

const scale = (name: string, count: number) => done(cluster.change({ type: 'scale', group: name, count }));
const heads = () => cluster.onBus((bus) => bus.ask('heads', {}));

slow('--dry-run gives what plan gives, for every command, and stores no event', async () => {
  await scale('db', 1);
  const [{ id: spare }] = await orphans(cluster);
  const before = await heads();
  const plans = Object.entries({
    'scale db 0': ['delete db/0'],
    'resize web 4g': ['replace web/0', 'replace web/1'],
    'rollback 1': ['delete db/0'],
    'stop web/1': ['stop web/1'],
    'recreate db': ['replace db/0'],
    'evict web/0': ['replace web/0'],
    [`attach-disk db/0 ${spare}`]: ['replace db/0'],
    'delete-deployment': ['delete db/0', 'delete web/0', 'delete web/1'],
  }).map(async ([words, steps]) => {
    const plan = await cluster.json<Plan>('-d', 'shop', ...words.split(' '), '--dry-run');
    expect(planSchema.parse(plan)).toEqual(plan);
    expect(plan.steps.map(({ action, instance }) => `${action} ${instance}`).sort()).toEqual(steps);
  });
  await Promise.all(plans);
  expect(await cluster.ok('delete-disk', spare, '--dry-run')).toMatch(`DISK WILL BE DELETED: ${spare}`);
  expect(await cluster.run('scale', 'web', '900', '--dry-run')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('Cannot place'),
  });
  expect(await heads()).toEqual(before);
});

it('asks on a terminal before it lets go of data, and never in a script', async () => {
  const declined = onTerminal(cluster, 'rollback');
  expect(await declined.asked()).toMatch(/DISK WILL BE ORPHANED: disk-\w+ of db\/0[^]*Go ahead\? \[y\/N\]/);
  expect(await declined.answer('')).toMatchObject({ status: 1, screen: expect.stringContaining('Nothing was done') });
  expect(await orphans(cluster)).toEqual([]);

  const harmless = onTerminal(cluster, 'scale', 'web', '3');
  expect(await harmless.asked()).toMatch(/1 to create[^]*done in/);
  const accepted = onTerminal(cluster, 'scale', 'db', '1');
  await accepted.asked();
  expect((await accepted.answer('y')).status).toBe(0);
  expect(await orphans(cluster)).toHaveLength(1);

  expect(await onTerminal(cluster, '-n', 'stop', 'web/0').asked()).toMatch(/1 to stop[^]*done in/);
  expect(await cluster.ok('scale', 'db', '0')).not.toMatch('Plan for');
  expect(await orphans(cluster)).toHaveLength(2);
});

slow('asks on a terminal before any command stops a VM, or passes over an orphan', async () => {
  await scale('db', 1);
  const [[{ id: spare }], before] = [await orphans(cluster), await heads()];
  const declined = Object.entries({
    'stop db': /1 to stop/,
    [`attach-disk db/0 ${spare}`]: /DISK WILL BE ORPHANED: disk-\w+ of db\/0/,
    'scale db 2': new RegExp(`EMPTY DISK: db/1 .*${spare}`),
    'recreate web/0': /1 to replace/,
  }).map(async ([words, shown]) => {
    const terminal = onTerminal(cluster, ...words.split(' '));
    expect((await terminal.asked()).split('[y/N]')).toEqual([expect.stringMatching(shown), ' ']);
    expect((await terminal.answer('n')).status).toBe(1);
  });
  await Promise.all(declined);
  expect(await heads()).toEqual(before);
});

slow('a plan names a drain that is going on', async () => {
  await done(cluster.maintain({ type: 'cordon', hosts: ['z1-b'] }));
  await cluster.startMaintenance({ type: 'drain', hosts: ['z1-a'], disks: 'move' });
  const { status, stdout } = await cluster.run('plan', cluster.write(withDb({ instances: 3 })));
  expect([status, stdout]).toEqual([1, expect.stringMatching(/counts what is going on: drain z1-a.* \(task /)]);
});

it.each(
  slowCases([
    [['scale', 'db', '1'], /orphan disk-[^]*3 to delete/],
    [['drain', '--zone', 'z1', '--in-place'], /stop shop\/db\/[23][^]*shop\/db\/\d on z1-. stops/],
  ]),
)('refuses a yes to %j once it would do more, and shows the new plan', async (words, shown) => {
  const terminal = onTerminal(cluster, ...words);
  await terminal.asked();
  await scale('db', 4);
  const before = cluster.journal();
  const { status, screen } = await terminal.answer('y');
  expect([status, screen.split('has changed since the plan was made')[1]]).toEqual([1, expect.stringMatching(shown)]);
  expect(cluster.journal()).toEqual(before);
});

it('names the orphans that a deploy would pass over, and --reattach takes them back', async () => {
  const disks = async () => (await cluster.instances()).flatMap(({ disk }) => disk ?? []);
  const [own, file] = [await disks(), cluster.write(withDb())];
  expect(await cluster.ok('plan', file, '--reattach')).toMatch('nothing to reattach');
  await done(cluster.deploy(withDb({ name: 'pg' })));
  const [plain, reattaching] = await Promise.all([cluster.ok('plan', file), cluster.ok('plan', file, '--reattach')]);
  expect(plain).toMatch(new RegExp(`EMPTY DISK: db/0 .*${own[0]}.*--reattach`));
  expect(reattaching).toMatch(`db/0 takes the orphaned disk ${own[0]}`);
  expect(reattaching).not.toMatch(/EMPTY DISK|nothing to reattach/);

  const terminal = onTerminal(cluster, 'deploy', file, '--reattach');
  await terminal.asked();
  expect([(await terminal.answer('y')).status, await disks()]).toEqual([0, own]);
});

it('shows in a plan what protect_disks refuses, asks nothing, and yields to neither -n nor --force', async () => {
  await done(cluster.deploy(withDb({ protect_disks: true })));
  const [before, withoutDb] = [cluster.journal(), cluster.write(manifest({ instances: 2 }))];
  const refusal = { status: 1, stderr: expect.stringMatching(/db\/0, db\/1 without their disks.*protect_disks/) };
  const commands = ['scale db 0 --force', 'rollback 1 --force', `deploy ${withoutDb} --force`, 'delete-deployment'];
  for (const flag of ['--dry-run', '-n']) {
    const ends = await Promise.all(commands.map((words) => cluster.run('-d', 'shop', ...words.split(' '), flag)));
    expect(ends).toMatchObject(commands.map(() => refusal));
  }
  const terminal = onTerminal(cluster, '-d', 'shop', 'delete-deployment');
  expect(await terminal.asked()).toMatch(/cannot be carried out[^]*protect_disks\.\s*$/);
  expect([(await terminal.ended).status, cluster.journal()]).toEqual([1, before]);
});

slow('the typed client plans a command, and is held to that plan', async () => {
  const client = await connect({ address: cluster.address });
  try {
    const order = { type: 'stop', deployment: 'shop', group: 'web' } as const;
    const { confirmation } = await client.plan(order);
    await scale('web', 3);
    expect(isStale((await client.submit({ ...order, confirmation })).failure)).toBe(true);
    await scale('web', 1);
    expect(await client.follow(await client.submit({ ...order, confirmation }))).toMatchObject({ state: 'done' });
  } finally {
    await client.close();
  }
});

slow('counts every --zone, and takes a flag that is repeated with the same value', async () => {
  await cluster.ok('-n', '-n', '-d', 'shop', 'cordon', '--zone', 'z1', '--zone', 'z3', '-d', 'shop');
  const cordoned = (await cluster.hosts()).flatMap(({ name, maintenance }) => (maintenance ? name : []));
  expect(cordoned).toEqual(['z1-a', 'z1-b', 'z3-a', 'z3-b']);
});
