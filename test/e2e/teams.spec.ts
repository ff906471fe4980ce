import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Bus } from '@billet/bus';
import { addressWith, BilletClient, readCredentials } from '@billet/client';
import { EmbeddedCluster } from '../support/embedded-cluster';
import { cloudConfig, fileOf, fleet, group, manifestOf } from '../support/fixtures';
import { type Person, signUp } from '../support/teams';
import { eventually } from '../support/wait';

/* Teams as their operators use them. Each test goes on from the last. */

const PAY = { name: 'pay', networks: ['default'], vm_types: ['small'], disk_types: ['default'] };
const configWith = (teams: object[]) =>
  cloudConfig({
    teams,
    quotas: [{ team: 'pay', instances: 4 }],
    vm_extensions: [{ name: 'more', cloud_properties: { ram: 8192 } }],
  });
const app = (name: string, fields: object = {}) => manifestOf([group(fields)], { name });

let cluster: EmbeddedCluster;
let alice: Person;
let owner: BilletClient;
let ids = 0;

const run = async (client: BilletClient, command: object) =>
  client.untilEnded(await client.submit({ id: `task-${++ids}`, ...command } as never));
const deploy = (client: BilletClient, name: string, fields?: object, more = {}) =>
  run(client, { type: 'deploy', deployment: name, manifest: { file: fileOf(app(name, fields)) }, ...more });

beforeAll(async () => {
  cluster = await EmbeddedCluster.simulating(fleet(), configWith([PAY, { name: 'seek' }]));
  owner = await BilletClient.connect(cluster.address);
  alice = await signUp(cluster, 'operator', 'alice', 'pay');
});

afterAll(async () => {
  await Promise.all([owner.close(), alice.bus.close()]);
  await cluster.close();
});

it('a member deploys with the CLI, sees only that, and is named in the audit log', async () => {
  await deploy(owner, 'legacy', { networks: [{ name: 'wide' }], load_balancer: { name: 'front', port: 80 } });
  expect(await cluster.ok(...alice.flag, '-n', 'deploy', cluster.write(app('shop', { instances: 2 })))).toMatch(
    'It will belong to team pay',
  );
  expect(await cluster.json(...alice.flag, 'deployments')).toMatchObject([{ name: 'shop', team: 'pay', running: 2 }]);
  expect(await cluster.run(...alice.flag, 'cordon', 'z1-a')).toMatchObject({
    status: 1,
    stderr: expect.stringMatching('An operator of team pay may not send cordon'),
  });
  expect((await cluster.json('audit')).slice(-4)).toMatchObject([
    { command: 'issue-credentials', team: 'pay', detail: 'issued to the operator alice', proven: false },
    { command: 'deploy', deployment: 'legacy', team: null, proven: false },
    { command: 'deploy', deployment: 'shop', team: 'pay', actor: 'alice', proven: true, outcome: 'done' },
    { command: 'cordon', actor: 'alice', outcome: 'refused' },
  ]);
  expect(await cluster.ok(...alice.flag, 'teams')).toMatch(/^Team .*\npay +2 of 4 +2 +1,024 +0 +shop\n$/);
});

it.each([
  [{ networks: [{ name: 'wide' }] }, 'networks names the network wide, which team pay may not use. It has default'],
  [{ vm_type: '4g' }, 'vm_type names the VM type 4g'],
  [
    { vm_type: undefined, vm_resources: { cpu: 1, ram: 512, ephemeral_disk_size: 2048 } },
    'vm_resources is a size with no VM type',
  ],
  [{ vm_extensions: ['more'] }, 'vm_extensions is a size with no VM type'],
  [{ persistent_disk: 1024 }, 'persistent_disk is a size with no disk type'],
  [
    { load_balancer: { name: 'front', port: 80 } },
    'load_balancer names the backend front, which is in use outside team pay',
  ],
])('neither a member nor a fleet operator deploys %j for the team', async (fields, words) => {
  for (const client of [BilletClient.over(alice.bus), owner])
    await expect(deploy(client, 'shop', fields)).rejects.toThrow(
      new RegExp(`^file.yml:\\d+: instance_groups/web/${words}`),
    );
});

it('a resize and a rollback are held to the same, and a deploy to the quota', async () => {
  const client = BilletClient.over(alice.bus);
  await expect(run(client, { type: 'resize', deployment: 'shop', group: 'web', vmType: '4g' })).rejects.toThrow(
    'team pay may not use',
  );
  expect((await deploy(client, 'second', { instances: 3 })).error).toMatch(
    'team pay would need instances: 5, and its quota is 4',
  );

  await expect(run(owner, { type: 'set-team', deployment: 'legacy', team: 'pay' })).rejects.toThrow(
    'names the network wide',
  );
  expect((await deploy(owner, 'legacy', { instances: 3 }, { team: 'pay' })).error).toMatch('its quota is 4');
  expect((await alice.bus.ask('teams', {}))[0].deployments).toEqual(['second', 'shop']);
  expect(await deploy(owner, 'legacy', {}, { team: 'pay' })).toMatchObject({ state: 'done' });
  await expect(run(client, { type: 'rollback', deployment: 'legacy', revision: 1 })).rejects.toThrow(
    'names the network wide',
  );
});

it('a deployment is taken back, and a team that has one cannot be dropped', async () => {
  const config = { file: fileOf(cloudConfig({ teams: [{ name: 'seek' }] })) };
  expect((await run(owner, { type: 'update-cloud-config', config })).error).toMatch('team pay, which has legacy');
  await cluster.ok('-d', 'legacy', 'set-team', '--none');
  await expect(alice.bus.ask('manifest', { deployment: 'legacy' })).rejects.toThrow('There is no deployment legacy');
  await expect(deploy(owner, 'legacy', {}, { team: 'nobody' })).rejects.toThrow('The cloud config has no team nobody');
  const printed = cluster.write(await cluster.ok('cloud-config'));
  expect((await cluster.json('update-cloud-config', printed, '--dry-run')).diff).toEqual([]);
});

it("a register with a team's holder is closed to an earlier version, which would make that fleet-wide", () => {
  expect(JSON.parse(readFileSync(join(cluster.home, 'authority/authority.json'), 'utf8')).format).toBe(2);
});

it('a rotated key works until the rotation is finished, and its holder goes on with the new file', async () => {
  const file = join(cluster.folder, 'alice.json');
  const address = addressWith(alice.credentials, cluster.address.url);
  const service = await Bus.connect({ ...address, seedFile: file }, 'test', 'service');
  await cluster.ok('rotate-credentials', 'operator', 'alice');
  const renewed = readCredentials(join(cluster.folder, 'alice.new.json'));
  await (await eventually(() => Bus.connect(addressWith(renewed, cluster.address.url), 'test', 'client'))).close();
  expect([renewed.team, await alice.bus.ask('teams', {})]).toMatchObject(['pay', [{ name: 'pay' }]]);

  copyFileSync(join(cluster.folder, 'alice.new.json'), file);
  await cluster.ok('rotate-credentials', 'operator', 'alice', '--finish');
  await alice.bus.connection.closed();
  expect(await eventually(() => service.ask('teams', {}, 2000))).toHaveLength(1);
  await service.close();
});

it('a fleet-wide credential works on a bus whose users.conf is from before the gateway', async () => {
  const { credentials, bus } = await signUp(cluster, 'operator', 'old', null);
  // The bus refuses another name's subjects just as an old users.conf refuses all of them.
  const client = await BilletClient.connect({
    ...addressWith(credentials, cluster.address.url),
    identity: { role: 'operator', name: 'unlisted', team: null },
  });
  const task = await run(client, { type: 'healing', on: true, actor: 'old' });
  expect([task.state, task.proof]).toEqual(['done', undefined]);
  await expect(client.bus.ask('settleParked', { number: 1, action: 'discard' })).rejects.toThrow(
    'There is no parked command',
  );
  await Promise.all([client.close(), bus.close()]);
});
