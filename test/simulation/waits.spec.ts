import { brokenPromises } from '../checker';
import { done, images, refused } from '../cases/case';
import { cloudConfig, fleet, host, manifest, manifestOf, group } from '../support/fixtures';
import { World } from '../support/world';

/* Every wait has a deadline or a reason, and every retry a back-off. */

let world: World;

afterEach(async () => expect(brokenPromises(await world.evidence())).toEqual([]));

const FIRST_FIT = cloudConfig({ scheduler: { algorithm: 'first-fit' } });
const count = (type: string, name?: string) => world.events(name).filter((event) => event.type === type).length;

describe.each(['create', 'start'])('a host that never finishes a %s', (job) => {
  const hanging = (name: string) => host(name, 'z1', { hangs_on: job });

  it.each([{}, { persistent_disk: 1024 }])('is given up for another, with %j', async (more) => {
    world = await World.with(fleet([hanging('a'), host('b', 'z1')]), FIRST_FIT);
    await done(world.deploy(manifest(more)));
    expect(await world.instances()).toMatchObject([{ host: 'b', state: 'running' }]);
  });

  it('is named when no host is left, also across a restart of the conductor', async () => {
    world = await World.with(fleet([hanging('a')]));
    const deploy = await world.startDeploy(manifest());
    world.pass(60_000);
    world.restartConductor();
    await refused(deploy.outcome(), /a: it was not (created|started) in time/);
  });
});

describe('while no health-signal runs', () => {
  const web = (version: string) =>
    manifest(
      {
        instances: 2,
        health_check: { tcp: { port: 80 } },
        update: { canary_watch_time: '0-10000', update_watch_time: '0-10000' },
      },
      version,
    );

  async function unwatched(version: string) {
    world = await World.with();
    await done(world.deploy(web('1')));
    world.logbook.disturb('unreachable', null, world.now, world.now + 120_000);
    world.rehearsal.health.kill();
    const deploy = await world.startDeploy(web(version));
    world.pass(120_000);
    expect([count('InstanceFailed'), count('VmVerdictAwaited')]).toEqual([0, 1]);
    expect((await world.instances())[0]!.detail).toContain('waits for a verdict from health-signal');
    world.restartHealthSignal();
    return deploy.outcome();
  }

  it('a rollout waits, says why, and goes on afterwards', () => done(unwatched('2')));

  it('a bad VM is failed only once one is back', () => refused(unwatched('sick'), 'not healthy within', 'Rolled back'));
});

describe('a later boot, with wait_for_signal and no health check', () => {
  const BOOT_MS = 10_000;

  async function restartTakes(guest: string) {
    world = await World.with({ ...fleet(), images: [{ os: 'app', version: '1', boot_ms: BOOT_MS, guest }] });
    await done(world.deploy(manifest({ persistent_disk: 1024, update: { wait_for_signal: '1m' } })));
    await done(world.maintain({ type: 'drain', hosts: ['z1-a'], disks: 'in-place' }));
    const began = world.now;
    await done(world.maintain({ type: 'uncordon', hosts: ['z1-a'] }));
    await world.waitUntil(async () => (await images(world))[0] === 'running app/1');
    const took = world.now - began;
    world.restartHealthSignal();
    world.pass(120_000);
    expect([await images(world), count('VmRequested')]).toEqual([['running app/1'], 1]);
    return Math.round(took / BOOT_MS);
  }

  it('counts once it has signalled again', async () => expect(await restartTakes('healthy')).toBe(1));

  it('counts after twice its first boot, if it never signals again', async () =>
    expect(await restartTakes('signals-once')).toBe(2));
});

it('keeps backing off while news of room keeps arriving, and still takes the room soon', async () => {
  world = await World.with(
    fleet([host('a', 'z1', { ram: 4096 }), host('b', 'z1', { ram: 4096 })]),
    cloudConfig({ scheduler: { overcommit: { ram: 1 } } }),
  );
  await done(world.deploy(manifest({ vm_type: '4g' })));
  await done(world.deploy(manifestOf([group({ vm_type: '4g' })], { name: 'other' })));
  await world.simulate('host-off', (await world.instances())[0]!.host!);
  world.until(() => count('InstanceFailed') > 0);
  for (let second = 0; second < 600; second++) {
    world.rehearsal.send({ kind: 'room', body: {} });
    world.pass(1000);
  }
  expect(count('InstanceRetried')).toBeLessThan(25);
  await done(world.change({ type: 'delete-deployment' }, 'other'));
  world.pass(65_000);
  expect(await images(world)).toEqual(['running app/1']);
});
