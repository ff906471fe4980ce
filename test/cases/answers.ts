import { manifest } from '../support/fixtures';
import { actions, type Case, done, during, refused } from './case';

/* Commands that could end as done, with nothing done. */

export const ANSWER_CASES: Case[] = [
  {
    name: "a plan names a count that scale set, until the manifest's own changes",
    async run(operator) {
      await done(operator.deploy(manifest({ instances: 3 })));
      await done(operator.change({ type: 'scale', group: 'web', count: 6 }));
      expect(await operator.plan(manifest({ instances: 3 }))).toMatchObject({
        steps: [],
        kept_counts: [{ group: 'web', count: 6, manifest: 3, set_by: 'scale' }],
      });
      expect((await operator.plan(manifest({ instances: 4 }))).kept_counts).toEqual([]);
    },
  },
  {
    name: 'start boots the VM of a guest that has powered itself off',
    async run(operator) {
      await done(operator.deploy(manifest({ heal: false })));
      const before = await operator.instances();
      await operator.simulate('crash', 'web/0');
      await operator.waitUntil(async () => (await operator.instances())[0]!.state === 'failing');
      const entries = await during(operator, () =>
        done(operator.change({ type: 'start', group: 'web', instance: '0' })),
      );
      expect([actions(entries), await operator.instances()]).toEqual(['start ready', before]);
    },
  },
  {
    name: 'start says why it can do nothing for a guest that is on and unhealthy, or that a drain has stopped',
    async run(operator) {
      await done(operator.deploy(manifest({ heal: false, persistent_disk: 1024 })));
      const { host } = (await operator.instances())[0]!;
      const start = (instance: string | null) => operator.change({ type: 'start', group: 'web', instance });
      await done(start('0'));
      await done(operator.maintain({ type: 'drain', hosts: [host!], disks: 'in-place' }));
      await refused(start(null), `web/0 was stopped by a drain. It starts with "billet uncordon ${host}"`);
      await done(operator.maintain({ type: 'uncordon', hosts: [host!] }));
      await operator.waitUntil(async () => (await operator.instances())[0]!.state === 'running');
      await operator.simulate('unhealthy', 'web/0');
      await operator.waitUntil(async () => (await operator.instances())[0]!.state === 'failing');
      await refused(start('0'), 'web/0 is powered on, and has failed', 'billet recreate web/0');
    },
  },
];
