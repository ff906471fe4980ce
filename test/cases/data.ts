import { group, manifest, manifestOf } from '../support/fixtures';
import type { Operator } from '../support/operator';
import { type Case, done, during, orphans, refused } from './case';

/* Changes that could cost an instance its disk. */

const DB = { name: 'db', instances: 2, persistent_disk: 1024 };
const PROTECTED = { ...DB, protect_disks: true };
const disks = async (operator: Operator) => (await operator.instances()).map(({ disk }) => disk);

export const DATA_CASES: Case[] = [
  {
    name: 'a rename keeps a count that scale set, and every disk',
    async run(operator) {
      await done(operator.deploy(manifest(DB)));
      await done(operator.change({ type: 'scale', group: 'db', count: 4 }));
      const before = await disks(operator);
      await done(operator.deploy(manifest({ ...DB, name: 'pg', migrated_from: [{ name: 'db' }] })));
      expect([await disks(operator), await orphans(operator)]).toEqual([before, []]);
    },
  },
  {
    name: 'the old disk size is accepted after a deploy that grew some disks was cancelled',
    async run(operator) {
      await done(operator.deploy(manifest(DB)));
      await operator.startDeploy(manifest({ ...DB, persistent_disk: 2048 }, 'slow'));
      await operator.waitUntil(async () => (await operator.disks()).some(({ size }) => size === 2048));
      await operator.waitUntil(async () => (await operator.instances())[0]!.image === 'app/slow');
      await done(operator.change({ type: 'cancel' }));
      await done(operator.deploy(manifest(DB)));
      expect((await operator.disks()).map(({ size }) => size).sort()).toEqual([1024, 2048]);
    },
  },
  {
    name: 'protect_disks refuses whatever would orphan a disk, forced or not, until a deploy has removed it',
    async run(operator) {
      await done(operator.deploy(manifest(PROTECTED)));
      const entries = await during(operator, async () => {
        for (const attempt of [
          () => operator.change({ type: 'scale', group: 'db', count: 1, force: true }),
          () => operator.change({ type: 'delete-deployment' }),
          () => operator.deploy(manifest({ ...DB, name: 'pg' }), { force: true }),
          () => operator.deploy(manifest({ ...DB, instances: 1 })),
          () => operator.deploy(manifest({ name: 'db', instances: 2 })),
          () => operator.deploy(manifest({ ...PROTECTED, azs: ['z2'] })),
        ])
          await refused(attempt(), 'protect_disks');
      });
      expect(entries).toEqual([]);
      await done(operator.deploy(manifest(DB)));
      await done(operator.change({ type: 'scale', group: 'db', count: 1 }));
      expect(await orphans(operator)).toHaveLength(1);
    },
  },
  {
    name: '--reattach gives each instance the orphan that its group and index last had, in whichever zone that is',
    async run(operator) {
      const db = { ...DB, azs: ['z1', 'z2'] };
      await done(operator.deploy(manifest(db)));
      const before = await disks(operator);
      await done(operator.deploy(manifestOf([group()])));
      await done(operator.deploy(manifest(db), { reattach: true }));
      expect([await disks(operator), await orphans(operator)]).toEqual([before, []]);
    },
  },
];
