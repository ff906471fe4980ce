import { readFileSync } from 'node:fs';
import type { Names } from '@billet/contracts';
import { accessGrant } from '@billet/deployment';
import { parse } from 'yaml';
import { actions, done, during, refused } from '../cases/case';
import { cloudConfig, fleet, host, manifest, ZONES } from '../support/fixtures';
import { crashVm, slowFleet } from '../support/happenings';
import { World } from '../support/world';

const bridged = (bridge: string, more: object = {}) =>
  cloudConfig({ networks: [{ name: 'default', subnets: [{ range: '10.7.0.0/24', bridge }], ...more }] });

let world: World;
let said: { at: number; names: Names }[];

beforeEach(async () => {
  said = [];
  world = await World.with(slowFleet(), bridged('br0'), {
    network: (notice) => (notice.kind === 'names' && said.push({ at: world.now, names: notice.body }), [0]),
  });
});

const members = () =>
  said.at(-1)!.names.groups.flatMap((group) => group.members.map(({ index, healthy }) => `${index} ${healthy}`));

it('names an instance before it is healthy, follows its health within half a second, and ends with its deployment', async () => {
  const finish = world.send(world.prepareDeploy(manifest({ instances: 2 })));
  world.pass(500);
  expect(members()).toEqual(['0 false', '1 false']);
  expect(finish().ok).toBe(true);
  world.pass(500);
  expect(members()).toEqual(['0 true', '1 true']);
  await crashVm(world, 1);
  world.pass(500);
  expect(members()).toEqual(['0 true', '1 false']);
  await done(world.change({ type: 'delete-deployment' }));
  world.pass(500);
  expect(members()).toEqual([]);
});

it('says them again to an agent that starts, and otherwise only now and then', async () => {
  await done(world.deploy(manifest()));
  world.pass(5000);
  said = [];
  world.pass(100_000);
  expect(said).toHaveLength(3);
  world.rehearsal.hosts.get('z3-a')!.restartAgent();
  world.pass(1);
  expect(said).toHaveLength(4);
});

it('replaces VMs whose subnet gets another bridge, and refuses a bridge that no device could be or no guest could use', async () => {
  await done(world.deploy(manifest()));
  await done(world.configure(bridged('br1')));
  expect(actions(await during(world, () => done(world.deploy(manifest()))))).toBe('stop start ready');
  await expect(world.configure(bridged('br0; reboot'))).rejects.toThrow("must be a bridge's name");
  await expect(world.configure(bridged('br0', { type: 'dynamic' }))).rejects.toThrow('needs a manual network');
});

it('grants a console on one host, for two minutes, and none of an instance that is off', async () => {
  await done(world.deploy(manifest()));
  const access = () => world.prepareChange({ type: 'access', group: 'web', instance: '0', way: 'console' } as never);
  const prepared = access();
  expect(world.send(prepared)().ok).toBe(true);
  const grant = (name: string, laterMs: number) =>
    accessGrant(world.state(), { host: name, deployment: 'shop', task: prepared.id }, world.now + laterMs);
  expect(grant('z1-a', 0)).toEqual({ vm: (await world.instances())[0]!.vm, way: 'console', actor: 'test' });
  expect(() => grant('z1-b', 0)).toThrow('gives no access');
  expect(() => grant('z1-a', 121_000)).toThrow('no longer does');
  await done(world.change({ type: 'stop', group: 'web', instance: '0' }));
  await refused(Promise.resolve(world.send(access())()), 'has no running VM');
});

it.each(['web', 'workers', 'etcd'])('the %s example deploys on its cloud config', async (name) => {
  const read = (file: string) =>
    parse(readFileSync(`examples/stock/${file}.yml`, 'utf8').replace(/\(\(\w+\)\)/g, 'given'));
  world = await World.with(
    { ...fleet(ZONES.map((az) => host(az, az))), images: [{ os: 'debian', version: '12' }] },
    read('cloud-config'),
  );
  await done(world.deploy(read(name)));
});
