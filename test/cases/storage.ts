import { manifest, POOLED_CONFIG } from '../support/fixtures';
import type { Operator } from '../support/operator';
import { actions, type Case, done, during, orphans, refused } from './case';

/* Snapshots and storage pools. */

const POOLED = { azs: ['z1', 'z2'], persistent_disk_type: 'pooled-1024' };
const first = async (operator: Operator) => (await operator.instances())[0]!;

export const STORAGE_CASES: Case[] = [
  {
    name: 'a bad release with before_update is rolled back, keeps its disk, and names the snapshot from before',
    async run(operator) {
      const db = { persistent_disk: 1024, snapshots: { before_update: true }, update: { wait_for_signal: '30s' } };
      await done(operator.deploy(manifest(db)));
      const { disk } = await first(operator);
      expect(await operator.plan(manifest(db, 'failing'))).toMatchObject({ snapshots_first: ['web/0'] });

      const { error } = await operator.deploy(manifest(db, 'failing'));

      const [snapshot, ...others] = await operator.snapshots();
      expect([snapshot, others, await first(operator)]).toMatchObject([
        { disk, reason: 'before-update' },
        [],
        { disk, image: 'app/1' },
      ]);
      expect(error).toContain(`billet restore-disk web/0 ${snapshot!.id}`);
      const entries = await during(operator, () =>
        done(operator.change({ type: 'restore-disk', group: 'web', instance: '0', snapshot: snapshot!.id })),
      );
      expect(entries).toMatchObject([
        { action: 'stop', disk },
        { action: 'start', restored_from: snapshot!.id },
        { action: 'ready' },
      ]);
      expect(await orphans(operator)).toMatchObject([{ id: disk }]);
    },
  },
  {
    name: 'a pooled instance is drained with no copy, and fails over with its disk once its host is barred',
    config: POOLED_CONFIG,
    async run(operator) {
      await done(operator.deploy(manifest(POOLED)));
      const { host, disk } = await first(operator);
      expect(actions(await during(operator, () => done(operator.maintain({ type: 'drain', hosts: [host!] }))))).toBe(
        'stop start ready',
      );
      const drained = await first(operator);

      await operator.simulate('host-cut', drained.host!);
      await operator.waitUntil(() => first(operator).then(({ vm, state }) => vm !== drained.vm && state === 'running'));

      const barOf = async () => (await operator.hosts()).find(({ name }) => name === drained.host)!.bar;
      expect([await first(operator), await barOf(), await operator.disks()]).toMatchObject([
        { disk, az: 'z2' },
        { phase: 'barred' },
        [{ id: disk, pool: 'billet' }],
      ]);
      await operator.simulate('host-on', drained.host!);
      await operator.waitUntil(async () => (await barOf()) === undefined);
      await refused(
        operator.deploy(manifest({ ...POOLED, azs: ['z3'] })),
        'is in the storage pool ceph, which zone z3 does not have',
      );
    },
  },
];
