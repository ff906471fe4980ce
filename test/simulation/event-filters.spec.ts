import type { EventFilter } from '@billet/contracts';
import { describeEvent, selectorFor } from '@billet/narration';
import { done, healed } from '../cases/case';
import { manifest } from '../support/fixtures';
import { World } from '../support/world';

let world: World;
let ids: string[];
let stoppedAt: number;

const DB = { name: 'db', instances: 3, persistent_disk: 1024 };

function select(
  filter: EventFilter,
  holder?: string,
  events: Parameters<ReturnType<typeof selectorFor>>[0][] = world.events(),
) {
  return events.map(selectorFor(filter, holder)).filter((event) => event !== null);
}
const told = (...args: Parameters<typeof select>) => select(...args).map(describeEvent);

beforeAll(async () => {
  world = await World.with();
  await done(world.deploy(manifest(DB)));
  ids = (await world.instances()).map(({ name }) => name.slice(3));
  await healed(world, 0);
  world.pass(1000);
  stoppedAt = world.now;
  await done(world.change({ type: 'stop', group: 'db', instance: null, force: true }));
  await done(world.change({ type: 'start', group: 'db', instance: null }));
  await done(world.deploy(manifest({ ...DB, name: 'pg', migrated_from: [{ name: 'db' }] })));
  await done(world.maintain({ type: 'cordon', zone: 'z1' }));
});

it("tells an instance's story, and nothing of the others", () => {
  const story = told({ instance: 'db/0' });
  expect(story).toEqual(
    expect.arrayContaining([
      'db/0: added in z1',
      expect.stringMatching(/is failed/),
      'db/0: is to stop',
      'db/0: is now pg/0',
    ]),
  );
  expect(JSON.stringify(select({ instance: 'db/0' }))).not.toMatch(new RegExp(`${ids[1]}"|${ids[2]}"|db/[12]`));
  expect(told({ instance: 'db/1' }).join()).not.toMatch('is failed');
});

it('follows an instance through a rename, by its id or by the name that it has now', () => {
  const byId = told({ instance: `pg/${ids[0]}` });
  expect(byId).toContain('db/0: added in z1');
  expect(told({ instance: 'pg/0' }, ids[0])).toEqual(byId);
});

it("keeps a host's events and those of its VMs, cut down to that host", async () => {
  const here = (await world.instances()).filter(({ host }) => host === 'z1-b');
  const about = new Set(select({ host: 'z1-b' }).flatMap((event) => (event.type === 'VmPlaced' ? event.about : [])));
  expect([...about]).toEqual(here.map(({ index }) => `db/${index}`));
  expect(told({ host: 'z1-b' })).toContain('1 instance to stop');
  const ofFleet = told({ host: 'z1-b' }, undefined, world.fleetEvents);
  expect(ofFleet).toEqual(expect.arrayContaining(['up: z1-b', '1 claim granted to shop/db', 'cordoned: z1-b']));
  expect(ofFleet.join()).not.toMatch(/z1-a|z2/);
});

it('narrows by task and by time, with both ends included', () => {
  const [{ task }] = select({ since: stoppedAt });
  expect(told({ task: task! })).toEqual(expect.arrayContaining(['accepted: stop db, by force', 'done']));
  expect(select({ task: task! }).filter((event) => event.task !== task)).toEqual([]);
  expect(told({ instance: 'db/0', since: stoppedAt, until: stoppedAt })[0]).toBe('db/0: is to stop');
  expect(select({ until: stoppedAt - 1 }).length + select({ since: stoppedAt }).length).toBe(world.events().length);
});
