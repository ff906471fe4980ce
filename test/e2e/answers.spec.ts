import type { CloudConfigPlan, EventView, Plan } from '@billet/contracts';
import { done } from '../cases/case';
import { cloudConfig, fleet, group, host, manifest, manifestOf, vmType } from '../support/fixtures';
import { Caller } from '../support/http';
import { LocalCluster } from '../support/local-cluster';
import { eventually } from '../support/wait';
import { slow } from '../support/slow';

/* What the CLI and the API say of what is in force, and of what would fit. Each test goes on from the last. */

let cluster: LocalCluster;
let operator: Caller;
let viewer: Caller;

const YAML = { accept: 'application/yaml', 'content-type': 'application/yaml' };
const shop = (more: object = {}, version = '1') =>
  manifestOf(
    [group({ instances: 3, user_data: '((password))', ...more }), group({ name: 'db', persistent_disk: 1024 })],
    { version },
  );
const deploy = (written: object) => cluster.ok('-n', 'deploy', cluster.write(written), '-v', 'password=hunter2');
const revisions = async () => (await cluster.history()).length;

beforeAll(async () => {
  const images = [{ os: 'app', version: '1', boot_ms: 20 }];
  cluster = await LocalCluster.simulating({ ...fleet([host('a', 'z1', { ram: 10_240 })]), images });
  operator = new Caller(cluster.api, cluster.address.password);
  viewer = new Caller(
    cluster.api,
    (await cluster.json<{ token: string }>('issue-credentials', 'viewer', 'night')).token,
  );
  await eventually(async () => (await viewer.send('GET /session')).ok);
});

afterAll(() => cluster.close());

it('gives remedies for the whole request, in a plan and after a refusal', async () => {
  const file = cluster.write(manifest({ instances: 9, vm_type: '4g' }));
  const planned = await cluster.run('--json', 'plan', file);
  expect([planned.status, JSON.parse(planned.stdout).remedies]).toEqual([
    1,
    [
      { kind: 'lower-count', group: 'web', count: 2 },
      { kind: 'add-hosts', az: 'z1', count: 4, cpu: 16, ram: 10_240, disk: 500_000 },
    ],
  ]);
  expect(planned.stderr).not.toContain('free 2,048 MiB');
  expect((await cluster.run('-n', 'deploy', file)).stderr).toContain(
    '  - ask for at most 2 instances of web\n  - add 4 hosts to zone z1',
  );
  await deploy(shop({}, 'latest'));
  expect(await cluster.run('scale', 'web', '30')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('at most 19 instances of web'),
  });
});

it('says that a scaled count is kept, and that a rollback will change nothing', async () => {
  await cluster.ok('scale', 'web', '6');
  const kept = /web keeps 6 instances, though the manifest says 3: .*billet -d shop scale web 3/;
  expect(await cluster.ok('plan', cluster.write(shop({}, 'latest')), '-v', 'password=hunter2')).toMatch(kept);
  const said = await cluster.ok('rollback', '1');
  expect(said).toMatch(/back to revision 1[^]*Nothing will change[^]*Task \w+ done/);
  expect(said).toMatch(kept);
});

it('prints a manifest that deploys as no change, even once "latest" has moved on', async () => {
  const before = await revisions();
  await cluster.ok('-n', 'deploy', cluster.write(await cluster.ok('manifest')));
  expect(await revisions()).toBe(before);

  await cluster.ok('upload-image', cluster.write(Buffer.alloc(2 ** 20, 1), 'raw.img'), '--os', 'app', '--version', '2');
  const text = await cluster.ok('manifest', '--revision', '1');
  expect(text).toContain('user_data: hunter2');
  expect(await cluster.json<Plan>('plan', cluster.write(text))).toMatchObject({ steps: [] });
  expect(await (await operator.send('GET /deployments/shop/manifest', undefined, YAML)).text()).toBe(text);
  expect(await operator.get('/deployments/shop/manifest')).toEqual(await cluster.json('manifest'));
  expect(await cluster.run('manifest', '--revision', '99')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('no revision 99'),
  });
});

it('gives a viewer any diff with its secrets masked, and no manifest', async () => {
  await deploy(shop({ user_data: 'swordfish' }));
  const last = String(await revisions());
  const lines = await cluster.json<string[]>('diff', '1', last);
  expect(lines).toEqual(
    expect.arrayContaining(['+   user_data: <redacted>', '- # web has 3 instances', '+ # web has 6 instances']),
  );
  expect(lines.join()).not.toMatch(/hunter2|swordfish/);
  expect(await viewer.get(`/deployments/shop/revisions/${last}/diff?from=1`)).toEqual(lines);
  const asViewer = (...args: string[]) => cluster.run('--credentials', 'night.json', ...args);
  expect(JSON.parse((await asViewer('--json', 'diff', '1', last)).stdout)).toEqual(lines);
  expect(await asViewer('manifest')).toMatchObject({ status: 1, stdout: '' });
  expect((await viewer.send('GET /deployments/shop/manifest')).status).toBe(403);
});

slow('prints a cloud config that applies as no change, and keeps its JSON route as it was', async () => {
  const text = await cluster.ok('cloud-config');
  expect(await cluster.ok('update-cloud-config', cluster.write(text))).toContain('The cloud config does not change.');
  expect(await (await viewer.send('GET /cloud-config', undefined, YAML)).text()).toBe(text);
  expect((await operator.call('PUT /cloud-config?wait=60', text, YAML)).status).toBe(200);
  expect((await cluster.json<EventView[]>('events')).filter(({ type }) => type === 'CloudConfigUpdated')).toHaveLength(
    1,
  );
  expect(await viewer.get('/cloud-config')).toMatchObject({ azs: ['z1', 'z2', 'z3'], hostTimeoutMs: 30_000 });
});

it('shows what a new cloud config changes and whom it reaches, and with --dry-run does no more', async () => {
  const before = await cluster.ok('cloud-config');
  const larger = cloudConfig({ vm_types: [vmType('small', 768)], quotas: [{ deployment: 'shop', instances: 9 }] });
  const plan = await cluster.json<CloudConfigPlan>('update-cloud-config', cluster.write(larger), '--dry-run');
  expect(plan.reaches.map(({ group: name, change }) => [name, change])).toEqual([
    [null, 'quota'],
    ['web', 'size'],
    ['db', 'size'],
  ]);
  expect((await operator.call('POST /cloud-config/plan', JSON.stringify(larger), YAML)).body).toEqual(plan);
  const dropping = await cluster.run('update-cloud-config', cluster.write(cloudConfig({ vm_types: [] })), '--dry-run');
  expect(dropping).toMatchObject({ status: 1, stderr: expect.stringContaining('VM type small, used by shop/web') });
  expect(await cluster.ok('cloud-config')).toBe(before);
  expect(await cluster.ok('update-cloud-config', cluster.write(larger))).toMatch(
    /\+ +ram: 768[^]*shop +web +its next deploy replaces its VMs: ram 512 -> 768[^]*done/,
  );
});

slow('lists the instances that a drain in place would stop', async () => {
  expect((await cluster.run('drain', 'a', '--in-place', '--dry-run', '--force')).stdout).toContain(
    'shop/db/0 on a stops.',
  );
});

it('narrows events, alike in the CLI and the API', async () => {
  const since = new Date().toISOString();
  await done(cluster.change({ type: 'stop', group: 'web', instance: null, force: true }));
  const events = await cluster.json<EventView[]>('events', '--instance', 'web/2', '--since', since);
  expect(events.map(({ type }) => type)).toEqual(['InstancesHeld', 'VmPowerOffOrdered', 'VmStopped']);
  expect(events[0]).toMatchObject({ text: 'web/2: is to stop', data: { instances: [expect.any(String)] } });
  const query = `?deployment=shop&instance=web/2&since=${since}`;
  expect([await viewer.get(`/events${query}`), await viewer.get(`/events/latest${query}`)]).toEqual([events, events]);
  expect(await viewer.get(`/events${query}&after=${events[0]!.version}&limit=1`)).toEqual([events[1]]);
  expect(await cluster.json('events', '--instance', 'web/2', '--limit', '2')).toEqual(events.slice(1));
  const ofTask = await cluster.json<EventView[]>('events', '--task', events[0]!.task!, '--host', 'a');
  expect(ofTask.filter(({ type }) => type === 'VmStopped')).toHaveLength(6);
  expect(await cluster.json('events', '--host', 'b')).toEqual([]);
  for (const flags of [
    ['--instance', 'web'],
    ['--since', 'last night'],
    ['--since', '1m ago', '--until', '2m ago'],
  ])
    expect((await cluster.run('events', ...flags)).status).toBe(2);
  expect((await viewer.send('GET /events?instance=web/2')).status).toBe(400);
});

it('finds an instance by its address, alike in the CLI and the API', async () => {
  const [{ ips }] = await cluster.instances();
  const found = await cluster.json('find', ips[0]!);
  expect(found[0]).toMatchObject({ kind: 'instance', deployment: 'shop', name: 'db/0', host: 'a', exact: true });
  expect(await viewer.get(`/search?text=${ips[0]}`)).toEqual(found);
});
