import { fleet, manifest } from '../support/fixtures';
import type { Operator } from '../support/operator';
import { type Case, done, during, healed, refused } from './case';

/* A changed health check or load balancer setting, on guests that serve only some ports and paths. */

const FLEET = {
  ...fleet(),
  images: [{ os: 'app', version: '1', boot_ms: 20, ports: [80, 81], http_paths: ['/up', '/ready'] }],
};

const web = (path: string, port = 80, more: object = {}) =>
  manifest({
    instances: 2,
    health_check: { http: { port: 80, path }, interval: '100ms', timeout: '100ms' },
    load_balancer: { name: 'web', port },
    ...more,
  });

const standing = async (operator: Operator) => [await operator.instances(), await operator.endpoints()];

export const SETTINGS_CASES: Case[] = [
  ...[
    { what: 'check', changed: web('/upp'), words: 'new health check (its health check on port 80 answers 404)' },
    { what: 'balancer port', changed: web('/up', 8080), words: 'new load balancer port' },
  ].map(({ what, changed, words }): Case => ({
    name: `a mistyped ${what} fails its canary and is rolled back, while every VM keeps serving`,
    fleet: FLEET,
    async run(operator) {
      await done(operator.deploy(web('/up')));
      const before = await standing(operator);
      const entries = await during(operator, () => refused(operator.deploy(changed), words, 'Rolled back'));
      expect([entries, await standing(operator)]).toEqual([[], before]);
    },
  })),
  {
    name: 'a changed check and balancer port reach every VM and replace none, as the plan says',
    fleet: FLEET,
    async run(operator) {
      await done(operator.deploy(web('/up')));
      expect(await operator.plan(web('/ready', 81))).toMatchObject({ steps: [], reconfigured: ['web/0', 'web/1'] });
      expect(await during(operator, () => done(operator.deploy(web('/ready', 81))))).toEqual([]);
      expect(await operator.endpoints()).toMatchObject([{ port: 81 }, { port: 81 }]);
      expect(await operator.plan(web('/ready', 81))).toMatchObject({ steps: [], reconfigured: [] });
    },
  },
  {
    name: 'after a mistyped check has halted its rollout, a heal and a scale use the released one',
    fleet: FLEET,
    async run(operator) {
      const update = { update: { on_failure: 'pause' } };
      await done(operator.deploy(web('/up', 80, update)));
      await refused(operator.deploy(web('/upp', 80, update)), 'paused');
      await healed(operator, 1);
      await done(operator.change({ type: 'scale', group: 'web', count: 3 }));
      expect(await operator.endpoints()).toHaveLength(3);
    },
  },
];
