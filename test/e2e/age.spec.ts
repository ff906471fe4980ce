import { join } from 'node:path';
import { deploymentStream, FLEET_STREAM, isoTime, LIMITS } from '@billet/contracts';
import { BilletClient } from '@billet/client';
import { DELETED_PREFIX, type EventStore, openStore } from '@billet/event-store';
import { done } from '../cases/case';
import { fileOf, fleet as fleetFile, group, manifestOf } from '../support/fixtures';
import { SCALES, withOldShop } from '../support/old-deployment';
import { SeparateServices } from '../support/separate-services';
import { type Server, startNats } from '../support/servers';
import { eventually } from '../support/wait';
import type { World } from '../support/world';
import { slow } from '../support/slow';

/* Real services on a store whose history is longer than they keep in memory. The simulation writes that history. */

let nats: Server;
let fleet: SeparateServices;
let store: EventStore;
let client: BilletClient;
let world: World;
/** How far the simulation's clock is ahead of the real one. */
let aheadMs: number;
let whileGoneRan: number;

const gone = manifestOf([group({ instances: 1 })], { name: 'gone' });

beforeAll(async () => {
  world = await withOldShop();
  await done(world.deploy(gone));
  whileGoneRan = world.now;
  world.pass(1000);
  await done(world.change({ type: 'delete-deployment' }, 'gone'));
  aheadMs = world.now - Date.now() + 1000;

  nats = await startNats();
  fleet = new SeparateServices(nats.url, 'events.db');
  store = await openStore(join(fleet.folder, 'events.db'));
  const streams = [
    [FLEET_STREAM, world.fleetEvents],
    ...Array.from(world.deploymentEvents, ([name, events]) => [deploymentStream(name), events]),
  ];
  for (const [name, events] of streams)
    await store.append(
      name,
      0,
      events.map((event) => ({ ...event, at: event.at - aheadMs })),
    );
  for (const [hash, text] of world['texts']) await store.putChunk(`spec/${hash}`, 0, Buffer.from(text));
  await fleet.serveControlPlane('--simulate', fleet.write(fleetFile()));
  client = await BilletClient.connect(nats);
});

afterAll(async () => {
  await Promise.all([client.close(), store.close()]);
  await fleet.close();
  await nats.stop();
});

it('lists, shows and compares tasks and revisions that have left memory', async () => {
  const tasks = await client.tasks('shop', 1000);
  expect([tasks.length, world.state().tasks.size]).toEqual([SCALES + 2, LIMITS.recentTasks]);
  const { task, log } = await client.task(tasks.at(-2)!.id);
  expect([task.state, task.description, log.at(-1)!.text]).toEqual([
    'done',
    expect.stringContaining('web to 2'),
    expect.stringContaining('web/1'),
  ]);

  const history = await fleet.history();
  expect([history.length, history[1]]).toMatchObject([SCALES + 2, { revision: 2, task: task.id, restorable: true }]);
  expect(await client.bus.ask('diff', { deployment: 'shop', revision: 2, from: 1 })).toContain(
    '+ # web has 2 instances',
  );
  expect((await client.bus.ask('manifest', { deployment: 'shop', revision: 1 })).text).toContain('shop');
});

it('takes no second command under the id of a task that has left memory', async () => {
  const { id } = (await client.tasks('shop', 1000)).at(-2)!;
  const head = await store.head('deployment/shop');
  await expect(client.submit({ id, type: 'scale', deployment: 'shop', group: 'web', count: 7 })).rejects.toThrow(
    'already used for another command',
  );
  expect(
    (await client.events('shop', 1000)).filter(({ version, type }) => version > head && type === 'TaskAccepted'),
  ).toEqual([]);
});

it('explains a placement, and shows a moment, from long ago', async () => {
  const [explained] = await client.bus.ask('explain', { deployment: 'shop', group: 'web' });
  expect(explained!.choice).toMatchObject({ at: isoTime(world.fleet.claims.get(explained!.vm!)!.placedAt - aheadMs) });
  const at = world.state().history[10]!.at - aheadMs - 1;
  const { count } = world.state().history[9]!.groups[0]!;
  expect(await client.bus.ask('instances', { deployment: 'shop', at })).toHaveLength(count);
});

slow('lets go of a deleted deployment, keeps its past, and takes it up again', async () => {
  await eventually(async () => (await store.keys(DELETED_PREFIX)).length === 1);
  const namesAt = async (at: number | null) =>
    (await client.bus.ask('placements', { at })).map(({ deployment }) => deployment);
  await eventually(async () => (await namesAt(null)).length === 1);
  expect([await namesAt(null), await namesAt(whileGoneRan - aheadMs)]).toEqual([['shop'], ['gone', 'shop']]);
  expect(await client.bus.ask('deploymentTasks', { limit: 2, newest: true })).toMatchObject([
    { deployment: 'gone' },
    { deployment: 'gone' },
  ]);

  await client.submit({ id: 'again', type: 'deploy', deployment: 'gone', manifest: { file: fileOf(gone) } });
  expect((await client.bus.ask('deployments', {})).map(({ name }) => name)).toEqual(['gone', 'shop']);
  await eventually(async () => (await store.keys(DELETED_PREFIX)).length === 0);
});
