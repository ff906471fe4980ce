import { fleet, host, manifest } from '../support/fixtures';
import type { Operator } from '../support/operator';
import { type Case, done, during, extremes, images, refused } from './case';

/* The half of a blue/green update that waits: the old set until the swap, and the new one in a pause. */

const web = (instances: number, version = '1') =>
  manifest(
    {
      instances,
      health_check: { tcp: { port: 80 } },
      load_balancer: { name: 'web', port: 80 },
      update: { strategy: 'blue-green' },
    },
    version,
  );

/** From the hypervisors' journal, since an instance is listed with its old VM until the swap. */
const started = (operator: Operator, image: string) =>
  operator.journal().filter((entry) => entry.action === 'start' && entry.image === image);

const vmsOf = async (operator: Operator) => (await operator.instances()).map(({ vm }) => vm).sort();

/** Two instances, in a paused update to `slow` whose new set has started. */
async function paused(operator: Operator) {
  await done(operator.deploy(web(2)));
  await operator.startDeploy(web(2, 'slow'));
  await operator.waitUntil(() => started(operator, 'app/slow').length === 2);
  await done(operator.change({ type: 'pause' }));
}

async function resumed(operator: Operator, count: number) {
  await done(operator.change({ type: 'resume' }));
  expect(await images(operator)).toEqual(Array(count).fill('running app/slow'));
  expect(await endpoints(operator)).toEqual(await vmsOf(operator));
}

const endpoints = async (operator: Operator) => (await operator.endpoints()).map(({ vm }) => vm).sort();

export const BLUE_GREEN_CASES: Case[] = [
  {
    name: 'the old set is healed while a blue/green update is paused',
    async run(operator) {
      await paused(operator);
      const before = await vmsOf(operator);
      for (const { name } of await operator.instances()) await operator.simulate('unhealthy', name);
      await operator.waitUntil(async () =>
        (await operator.instances()).every(({ vm, state }) => state === 'running' && !before.includes(vm)),
      );
      expect(await images(operator)).toEqual(Array(2).fill('running app/1'));
      expect(await endpoints(operator)).toEqual(await vmsOf(operator));
      await resumed(operator, 2);
    },
  },
  {
    name: 'a host of the new set is drained while a blue/green update is paused',
    fleet: fleet(['a', 'b', 'c', 'd'].map((name) => host(name, 'z1'))),
    async run(operator) {
      await paused(operator);
      const { host: drained } = started(operator, 'app/slow')[0]!;
      await done(operator.maintain({ type: 'drain', hosts: [drained], timeoutMs: 60_000 }));
      await resumed(operator, 2);
      expect((await operator.instances()).map((one) => one.host)).not.toContain(drained);
    },
  },
  {
    name: 'a scale while a blue/green update is paused adds to the old set',
    async run(operator) {
      await paused(operator);
      await done(operator.change({ type: 'scale', group: 'web', count: 5 }));
      expect(await images(operator)).toEqual(Array(5).fill('running app/1'));
      expect(await endpoints(operator)).toEqual(await vmsOf(operator));
      await resumed(operator, 5);
    },
  },
  {
    name: 'a blue/green update to fewer instances keeps the whole old set until the swap',
    async run(operator) {
      await done(operator.deploy(web(4)));
      const before = await endpoints(operator);
      await refused(operator.deploy(web(2, 'failing')), 'Rolled back');
      expect(await endpoints(operator)).toEqual(before);
      const entries = await during(operator, () => done(operator.deploy(web(2, '2'))));
      expect(entries.findLastIndex(({ action }) => action === 'ready')).toBeLessThan(
        entries.findIndex(({ action }) => action === 'stop'),
      );
      expect(extremes(entries, 4)).toEqual({ fewestHealthy: 2, mostRunning: 6 });
    },
  },
];
