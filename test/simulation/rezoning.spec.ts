import { brokenPromises } from '../checker';
import { done, during, healed, orphans } from '../cases/case';
import { cloudConfig, manifest } from '../support/fixtures';
import { World } from '../support/world';

/* Host z1-a comes back in zone z2, with the instance that was on it. */

let world: World;

afterEach(async () => expect(brokenPromises(await world.evidence())).toEqual([]));

const DB = { persistent_disk: 1024 };
const first = async () => (await world.instances())[0]!;

async function rezoned(fields: object) {
  world = await World.with(undefined, cloudConfig({ scheduler: { algorithm: 'first-fit' } }));
  await done(world.deploy(manifest(fields)));
  world.restoreHost('z1-a', { az: 'z2' });
  world.pass(5000);
  world.restartConductor();
  expect(await first()).toMatchObject({ host: 'z1-a', az: 'z2', detail: expect.stringContaining('has moved to z2') });
  return first();
}

it('takes an instance without a disk back to its zone at the next deploy', async () => {
  await rezoned({});
  await done(world.deploy(manifest()));
  expect(await first()).toMatchObject({ host: 'z1-b', az: 'z1', detail: null });
});

it('keeps the disk when the group follows it into the new zone', async () => {
  const { disk } = await rezoned(DB);
  await done(world.deploy(manifest({ ...DB, azs: ['z2'] })));
  expect([await first(), await orphans(world)]).toMatchObject([{ disk, az: 'z2', detail: null }, []]);
});

it.each([
  ['any address', DB],
  ['a static IP', { ...DB, networks: [{ name: 'default', static_ips: ['10.1.0.10'] }] }],
])('keeps the disk through the same manifest, a heal and an update, with %s', async (_, fields) => {
  const { disk } = await rezoned(fields);
  expect(await during(world, () => done(world.deploy(manifest(fields))))).toEqual([]);
  await healed(world, 0);
  await done(world.deploy(manifest(fields, '2')));
  expect([await first(), await orphans(world)]).toMatchObject([{ disk, host: 'z1-a', state: 'running' }, []]);
});

it('copies the disk back with move_disks', async () => {
  const { name } = await rezoned(DB);
  await done(world.deploy(manifest({ ...DB, update: { move_disks: true } })));
  expect([await first(), (await orphans(world)).length]).toMatchObject([{ name, host: 'z1-b', az: 'z1' }, 1]);
});

it('changes nothing if the host returns to its zone first', async () => {
  await rezoned({});
  world.restoreHost('z1-a', { az: 'z1' });
  world.pass(5000);
  expect(await during(world, () => done(world.deploy(manifest())))).toEqual([]);
});
