import { scheduleViews } from '@billet/deployment';
import { actions, done, during, orphans, refused } from '../cases/case';
import { brokenPromises } from '../checker';
import { manifest } from '../support/fixtures';
import { World } from '../support/world';

const DB = { persistent_disk: 1024 };
const HOUR = 3_600_000;

let world: World;

async function start(fields: object = {}) {
  world = await World.with();
  await done(world.deploy(manifest({ ...DB, ...fields })));
  return (await world.instances())[0]!;
}

async function snapshot() {
  await done(world.change({ type: 'take-snapshot', group: 'web', instance: '0' }));
  return (await world.snapshots()).at(-1)!;
}

const restore = (id: string, force = false) =>
  world.change({ type: 'restore-disk', group: 'web', instance: '0', snapshot: id, force });

afterEach(async () => {
  world.pass(60_000);
  expect(brokenPromises(await world.evidence())).toEqual([]);
});

it('makes every 24th snapshot a full one, and the one after a crash', async () => {
  await start();
  for (let i = 0; i < 25; i++) await snapshot();
  await world.simulate('crash', 'web/0');
  world.pass(10_000);
  await snapshot();
  expect((await world.snapshots()).flatMap(({ parent }, i) => (parent === null ? i + 1 : []))).toEqual([1, 24, 26]);
});

it('keeps the newest scheduled snapshots and all others, and removes none while the schedule fails', async () => {
  await start({ snapshots: { every: '1h', keep: 2 } });
  const manual = await snapshot();
  world.pass(3.5 * HOUR);
  const kept = await world.snapshots();
  expect(kept).toMatchObject([{ id: manual.id }, { reason: 'schedule' }, { reason: 'schedule' }]);

  world.downUntil['the backup store'] = world.now + 2 * HOUR;
  world.pass(2 * HOUR);
  expect([await world.snapshots(), scheduleViews(world.state())]).toMatchObject([
    kept,
    [{ error: 'the backup store failed' }],
  ]);

  world.pass(HOUR / 4);
  expect([(await world.snapshots()).at(-2), scheduleViews(world.state())]).toMatchObject([kept[2], [{ failures: 0 }]]);
});

it('keeps the snapshots of a deployment and a disk that are deleted', async () => {
  const { disk } = await start();
  const { id } = await snapshot();
  await done(world.change({ type: 'delete-deployment' }));
  await done(world.deleteDisk(disk!));
  await done(world.deploy(manifest(DB)));
  await done(restore(id));
});

it('refuses a restore while the host is silent, and brings the instance back on another once that is forgotten', async () => {
  const { host } = await start();
  const { id } = await snapshot();
  world.loseHost(host!, 'host-off');
  world.pass(60_000);
  await refused(restore(id), `billet forget-host ${host}`);

  await done(world.runOnFleet({ type: 'forget-host', host }));
  await done(restore(id));

  expect(world.entries.at(-2)).toMatchObject({ action: 'start', restored_from: id, host: 'z1-b' });
  expect(await orphans(world)).toMatchObject([{ lost: true }]);
});

it('restores through the gate', async () => {
  await start({ disruption_budget: { min_available: 1 } });
  const { id } = await snapshot();
  expect(await during(world, () => refused(restore(id), 'min_available'))).toEqual([]);
  expect(actions(await during(world, () => done(restore(id, true))))).toBe('stop start ready');
});

it('does not update a VM whose snapshot from before has failed', async () => {
  await start({ snapshots: { before_update: true } });
  world.downUntil['the backup store'] = world.now + 30_000;
  const update = () =>
    refused(world.deploy(manifest({ ...DB, snapshots: { before_update: true } }, '2')), 'the backup store failed');
  expect(await during(world, update)).toEqual([]);
});
