import { BilletClient } from '@billet/client';
import { done } from '../cases/case';
import { EmbeddedCluster } from '../support/embedded-cluster';
import { cloudConfig, fleet, group, host, manifestOf } from '../support/fixtures';

/* What the commands for maintenance print, and what they give to other tools. */

let cluster: EmbeddedCluster;

beforeAll(async () => {
  cluster = await EmbeddedCluster.simulating(fleet([host('h', 'z1', { count: 4 })]), cloudConfig());
  const db = group({ name: 'db', persistent_disk: 1024, disruption_budget: { min_available: 1 } });
  const web = group({
    instances: 3,
    load_balancer: { name: 'shop', port: 80 },
    disruption_budget: { min_available: 2 },
  });
  await done(cluster.deploy(manifestOf([db, web], { update: { update_watch_time: '0-300000' } })));
});

afterAll(() => cluster.close());

it('budgets shows what each group allows, and warns of one that never will', async () => {
  const { stdout, stderr } = await cluster.run('budgets');
  expect(stdout).toMatch(/shop +db +1\/1 +1 +min_available: 1 +0 +no\nshop +web +3\/3 +2 +min_available: 2 +1 +no/);
  expect(stderr).toMatch(/^Warning: shop\/db can never allow a disruption[^\n]*\n$/);
});

it('refuses an eviction on the bus with the budget that blocks it', async () => {
  const client = await BilletClient.connect(cluster.address);
  const task = await client
    .submit({ id: 'e1', type: 'evict', deployment: 'shop', group: 'db', instance: '0' })
    .finally(() => client.close());
  expect(task).toMatchObject({
    state: 'failed',
    failure: {
      code: 'floor',
      setting: 'min_available: 1',
      healthy: 1,
      floor: 1,
      noSurge: 'disk',
      retryAfterSeconds: null,
    },
  });
});

it('gives endpoints to whoever asks or listens', async () => {
  const ips = (await cluster.instances()).slice(1).map(({ ips: [address] }) => ({ address, port: 80 }));
  const [backend] = await cluster.json('endpoints');
  expect(backend).toMatchObject({
    deployment: 'shop',
    backend: 'shop',
    endpoints: expect.arrayContaining(ips.map((one) => expect.objectContaining(one))),
    balancers: [],
  });
  const heard = await cluster.onBus(
    (bus) =>
      new Promise((resolve) => {
        bus.subscribe('endpoints', { deployment: 'shop' }, resolve);
        bus.publish({ kind: 'balancerHello', body: { balancer: 'other' } });
      }),
  );
  expect(heard).toMatchObject({ backends: [{ name: 'shop', endpoints: backend!.endpoints }] });
});

it('dry runs say what would move and what would block, and change nothing', async () => {
  const before = await cluster.ok('events');
  expect(await cluster.run('drain', 'h-1', 'h-2', '--dry-run')).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/shop\/web\/\d +h-2 +h-[34][^]*shop\/db\/0 on h-1 is blocked[^]*would not finish/),
  });
  expect(await cluster.ok('consolidate', '--dry-run')).toMatch(
    /Held by a persistent disk: h-1[^]*3 moves would free 3 hosts, with 48 cores/,
  );
  expect(await cluster.ok('events')).toBe(before);
});

it.each([
  [['drain'], 2, 'Name a host'],
  [['drain', 'h-1', '--timeout', '30'], 2, 'with its unit'],
  [['drain', 'h-1', '--move-disks', '--in-place'], 2, 'cannot be used with'],
  [['drain', 'h-1', 'h-9'], 1, 'There is no host h-9'],
  [['drain', 'z1'], 1, 'give --zone z1'],
  [['cordon', '--zone', 'z9'], 1, 'Zone z9 has no hosts'],
])('%j is refused, and cordons nothing', async (args, status, words) => {
  expect(await cluster.run(...args)).toMatchObject({ status, stderr: expect.stringMatching(words) });
  expect((await cluster.hosts()).filter(({ maintenance }) => maintenance)).toEqual([]);
});

it('keeps an image that a VM or a rollback needs, and refuses to return to a revision whose image is gone', async () => {
  const blog = (version: string) => manifestOf([group()], { name: 'blog', version });
  for (const version of ['silent', '2', '3']) await done(cluster.deploy(blog(version)));
  const stderrOf = async (...args: string[]) => (await cluster.run('-n', ...args)).stderr;
  expect(await stderrOf('delete-image', 'app/3')).toMatch('blog, for its VMs');
  expect(await stderrOf('delete-image', 'app/2')).toMatch('blog, to roll back to');
  await cluster.ok('-n', 'delete-image', 'app/silent');
  expect(await cluster.ok('images')).not.toMatch('silent');
  expect(await stderrOf('-d', 'blog', 'rollback', '1')).toMatch('needs image app/silent, which has been deleted');
});

it("names the instance in each line of an eviction's log", async () => {
  const lines = (await cluster.ok('-n', '-d', 'shop', 'evict', 'web/1')).trim().split('\n').slice(1, -1);
  expect(lines[0]).toMatch('web/1: is to leave its host');
  expect(lines.filter((line) => !line.includes('web/1'))).toEqual([]);
});
