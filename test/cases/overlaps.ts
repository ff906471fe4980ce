import { fleet, host, manifest } from '../support/fixtures';
import type { Operator } from '../support/operator';
import { type Case, done, during, extremes, images, refused } from './case';

/* Commands that arrive while a rollout is paused or halted. */

const FOUR_HOSTS = fleet(['a', 'b', 'c', 'd'].map((name) => host(name, 'z1')));
const pause = (operator: Operator) => done(operator.change({ type: 'pause' }));
const scale = (operator: Operator, count: number) => operator.change({ type: 'scale', group: 'web', count });

export const OVERLAP_CASES: Case[] = [
  {
    name: 'a drain beside a forced deploy keeps the floor',
    fleet: FOUR_HOSTS,
    async run(operator) {
      const web = { instances: 4, disruption_budget: { min_available: 4 } };
      await done(operator.deploy(manifest(web), { force: true }));
      await operator.startDeploy(manifest(web, 'slow'), { force: true });
      await pause(operator);
      await operator.waitUntil(async () => (await images(operator)).includes('running app/slow'));
      const entries = await during(operator, () =>
        refused(operator.maintain({ type: 'drain', hosts: ['b', 'c'], timeoutMs: 2000 }), 'min_available'),
      );
      expect(extremes(entries, 4).fewestHealthy).toBe(4);
      await done(operator.change({ type: 'cancel' }));
    },
  },
  {
    name: 'a scale after a rollout has halted gives the new instances the released spec',
    async run(operator) {
      const web = { instances: 3, surge: true, update: { on_failure: 'pause' } };
      await done(operator.deploy(manifest(web)));
      await refused(operator.deploy(manifest(web, 'failing')), 'paused');
      await done(scale(operator, 5));
      expect(await images(operator)).toEqual(Array(5).fill('running app/1'));
    },
  },
];
