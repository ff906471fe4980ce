import type { InstanceView } from '@billet/contracts';
import fc from 'fast-check';
import { brokenPromises } from '../checker';
import { done, during, extremes } from '../cases/case';
import { manifest, ZONES } from '../support/fixtures';
import { World } from '../support/world';
import { slowRuns } from '../support/slow';

const revision = fc.record({
  instances: fc.nat(9),
  azs: fc.shuffledSubarray(ZONES, { minLength: 1 }),
  version: fc.constantFrom('1', '1', '1', '2'),
  surge: fc.boolean(),
  maxInFlight: fc.integer({ min: 1, max: 3 }),
});

const loads = (instances: InstanceView[], azs: string[]) =>
  azs.map((az) => instances.filter((one) => one.az === az).length);

/** Over every even spread: how many instances have to be in a zone that they are not in now, beyond the new ones. */
function fewestMoves(before: InstanceView[], azs: string[], count: number) {
  const fullestFirst = loads(before, azs).sort((a, b) => b - a);
  const kept = fullestFirst.reduce(
    (sum, load, i) => sum + Math.min(load, Math.floor(count / azs.length) + Number(i < count % azs.length)),
    0,
  );
  return Math.min(count, before.length) - kept;
}

it.each([
  ['with no disks', {}, true],
  ['with disks that move', { persistent_disk: 1024, move: true }, true],
  ['with disks that stay', { persistent_disk: 1024 }, false],
])(
  '%s, any sequence of zones and counts goes as planned, evenly and with the fewest moves',
  async (_, { move = false, ...disk }: { move?: boolean }, balances) => {
    const property = fc.asyncProperty(fc.array(revision, { minLength: 2, maxLength: 6 }), async (revisions) => {
      const world = await World.with();
      for (const { version, maxInFlight, ...fields } of revisions) {
        const wanted = manifest(
          { ...fields, ...disk, update: { max_in_flight: maxInFlight, move_disks: move } },
          version,
        );
        const before = await world.instances();
        const orphansBefore = (await world.disks()).filter((one) => one.orphaned_at).map(({ id }) => id);
        const plan = await world.plan(wanted);
        const entries = await during(world, () => done(world.deploy(wanted)));
        const after = await world.instances();
        const moves = plan.steps.filter(({ action }) => action === 'move');

        expect(after.map(({ state, image }) => `${state} ${image}`)).toEqual(
          Array(fields.instances).fill(`running app/${version}`),
        );
        const spread = loads(after, fields.azs);
        expect(spread.reduce((sum, load) => sum + load)).toBe(fields.instances);
        if (balances) {
          expect(Math.max(...spread) - Math.min(...spread)).toBeLessThanOrEqual(1);
          expect(moves).toHaveLength(fewestMoves(before, fields.azs, fields.instances));
        } else expect(moves.filter(({ why }) => why !== 'zone-removed')).toEqual([]);

        const started = after.filter(({ vm }) => !before.some((one) => one.vm === vm));
        // With several in flight, the hosts depend on which guest happens to boot first.
        const place = ({ az, host }: { az: string; host: string | null }) => `${az} ${maxInFlight === 1 ? host : ''}`;
        expect(plan.steps.flatMap(({ instance, to }) => (to ? `${instance} ${place(to)}` : [])).sort()).toEqual(
          started.map((one) => `web/${one.index} ${place(one)}`).sort(),
        );
        expect(plan.steps.filter(({ from }) => from)).toHaveLength(
          entries.filter(({ action }) => action === 'stop').length,
        );
        const { fewestHealthy, mostRunning } = extremes(entries, before.length);
        expect({ lowest: plan.groups[0]!.lowest_healthy, peak: plan.peak.vms }).toEqual({
          lowest: fewestHealthy,
          peak: mostRunning,
        });
        const orphaned = (await world.disks()).filter(({ id, orphaned_at: at }) => at && !orphansBefore.includes(id));
        expect(plan.orphaned_disks.map(({ id }) => id).sort()).toEqual(orphaned.map(({ id }) => id).sort());

        expect((await world.plan(wanted)).steps).toEqual([]);
        expect(await during(world, () => done(world.deploy(wanted)))).toEqual([]);
      }
      expect(brokenPromises(await world.evidence())).toEqual([]);
    });
    await fc.assert(property, { seed: 1, numRuns: slowRuns(30) });
  },
);
