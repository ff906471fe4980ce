import type { Notice } from '@billet/contracts';
import { done } from '../cases/case';
import { brokenPromises } from '../checker';
import { fleet, host, manifest } from '../support/fixtures';
import { World } from '../support/world';

const ONE_HOST = fleet([host('h1', 'z1', { cpu: 512, ram: 1_000_000, disk: 10_000_000 })]);

/** Rolls a full host's VMs one at a time, and gives the messages between the conductor and the host. */
async function roll(instances: number, arrives: (notice: Notice) => boolean = () => true) {
  const sent: Notice[] = [];
  const world = await World.with(ONE_HOST, undefined, {
    network: (notice) => (sent.push(notice), arrives(notice) ? [1] : []),
  });
  await done(world.deploy(manifest({ instances })));
  sent.length = 0;
  await done(world.deploy(manifest({ instances }, '2')));
  expect(brokenPromises(await world.evidence())).toEqual([]);
  const of = (...kinds: string[]) => sent.filter(({ kind }) => kinds.includes(kind)) as Notice<'orders' | 'report'>[];
  return { changes: of('orderChanges', 'reportChanges'), whole: of('orders', 'report') };
}

it('sends a host what has changed, however many VMs it has', async () => {
  const { changes, whole } = await roll(60);
  expect(Math.max(...changes.map(({ body }) => body.vms.length))).toBeLessThanOrEqual(4);
  expect(changes.length).toBeGreaterThan(4 * whole.length);
});

it('sends an agent only whole sets, if its reports do not say that it takes changes', async () => {
  const asBefore = ({ body }: Notice) => delete (body as { takesChanges?: true }).takesChanges;
  expect((await roll(5, asBefore)).changes).toEqual([]);
});

it.each(['orderChanges', 'reportChanges'])('ends a rollout in which every second %s is lost', async (lost) => {
  let count = 0;
  const { changes } = await roll(5, ({ kind }) => kind !== lost || count++ % 2 === 0);
  expect(changes.filter(({ kind }) => kind === lost).length).toBeGreaterThan(4);
});
