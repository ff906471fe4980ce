import { cloudConfig, fleet, group, host, manifest, manifestOf } from '../support/fixtures';
import type { Operator } from '../support/operator';
import { actions, type Case, done, during, extremes, images, orphans, refused } from './case';

const story = async (operator: Operator) =>
  (await operator.history()).map(
    ({ revision, state, restores }) => `${revision} ${state}${restores ? ` =${restores}` : ''}`,
  );
const BLUE_GREEN = { instances: 3, azs: ['z1', 'z2'], update: { strategy: 'blue-green' } };

/** db is updated first and well. Then web fails. */
const failingLate = (db: object, more: object = {}) => ({
  ...manifestOf([group({ name: 'db', ...db }), group({ stemcell: 'bad' })], more),
  stemcells: [
    { alias: 'default', os: 'app', version: '2' },
    { alias: 'bad', os: 'app', version: 'failing' },
  ],
});

export const UPDATE_CASES: Case[] = [
  {
    name: 'a failed update goes back, failed VMs first, with no canaries, under the settings of the revision that it returns to',
    async run(operator) {
      const update = { max_in_flight: 2, canaries: 1 };
      await done(operator.deploy(manifestOf([group({ name: 'db', instances: 4 }), group()], { update })));
      const entries = await during(operator, () =>
        refused(
          operator.deploy(failingLate({ instances: 4 })),
          'web/0 failed',
          'signalled failure',
          'Rolled back to revision 1',
        ),
      );
      const back = entries.slice(entries.findIndex(({ action }) => action === 'unhealthy') + 1);
      const db = back.filter(({ instance }) => instance.startsWith('db/'));
      expect([extremes(db, 4).fewestHealthy, actions(db).split(' ready')[0]!.match(/stop/g)!.length]).toEqual([2, 2]);
      expect(back.findIndex(({ image }) => image === 'app/failing')).toBeLessThan(
        back.findIndex(({ action }) => action === 'ready'),
      );
      expect(await images(operator)).toEqual(Array(5).fill('running app/1'));
      expect(await story(operator)).toEqual(['1 succeeded', '2 failed', '3 succeeded =1']);
    },
  },
  {
    name: 'a first deploy has nothing to return to, and nor has one after a deletion',
    async run(operator) {
      await done(operator.deploy(manifest()));
      await done(operator.change({ type: 'delete-deployment' }));
      expect((await operator.deploy(manifest({}, 'failing'))).error).not.toMatch('Rolled back');
      expect(await images(operator)).toEqual(['failing app/failing']);
      await refused(operator.change({ type: 'rollback' }), 'nothing to return to');
      await refused(operator.change({ type: 'rollback', revision: 1 }), 'none from before a deletion');
    },
  },
  {
    name: 'rollback takes the last revision that succeeded, or the one named, and a count set by scale survives',
    async run(operator) {
      for (const version of ['1', '2', '3']) await done(operator.deploy(manifest({}, version)));
      await done(operator.change({ type: 'scale', group: 'web', count: 2 }));
      await done(operator.change({ type: 'rollback' }));
      expect(await images(operator)).toEqual(Array(2).fill('running app/2'));
      await done(operator.change({ type: 'rollback', revision: 1 }));
      expect(await images(operator)).toEqual(Array(2).fill('running app/1'));
      await refused(operator.deploy(manifest({ instances: 4 }, 'failing')), 'Rolled back to revision 6');
      expect(await images(operator)).toEqual(Array(2).fill('running app/1'));
    },
  },
  {
    name: 'a rollback keeps grown disks, and reattaches those that the failed revision orphaned',
    async run(operator) {
      const disks = async () =>
        (await operator.instances()).map(({ group: name, az, disk }) => `${name} ${az} ${disk}`).sort();
      const stateful = (name: string, more: object) => group({ name, persistent_disk: 1024, ...more });
      await done(
        operator.deploy(
          manifestOf([
            stateful('db', { instances: 3, azs: ['z1', 'z2', 'z3'] }),
            stateful('log', {}),
            group({ persistent_disk: 1024 }),
          ]),
        ),
      );
      const before = await disks();
      await refused(operator.deploy(failingLate({ instances: 2, azs: ['z1'], persistent_disk: 2048 })), 'Rolled back');
      expect(await disks()).toEqual(before);
      const [grown] = await operator.instances();
      expect((await operator.disks()).find(({ id }) => id === grown!.disk)!.size).toBe(2048);
      expect((await orphans(operator)).map(({ az, size }) => `${az} ${size}`)).toEqual(['z1 2048']);
    },
  },
  {
    name: 'a worker with no port updates on its signal alone, and one that stays silent times out and rolls back',
    async run(operator) {
      const worker = (version: string, time: string) =>
        manifest({ instances: 2, update: { wait_for_signal: time } }, version);
      await done(operator.deploy(worker('1', '1m')));
      await done(operator.deploy(worker('2', '1m')));
      const entries = await during(operator, () =>
        refused(operator.deploy(worker('silent', '2s')), 'wait_for_signal', 'no signal', 'Rolled back'),
      );
      expect([actions(entries), await images(operator)]).toEqual([
        'stop start stop start ready',
        Array(2).fill('running app/2'),
      ]);
    },
  },
  {
    name: '50% of 5 needs 3, so the third failure ends the update',
    async run(operator) {
      const more = { instances: 5, update: { canaries: 0, min_successful_percent: 50 } };
      await done(operator.deploy(manifest(more)));
      const entries = await during(operator, () =>
        refused(operator.deploy(manifest(more, 'failing')), 'web/2', 'Rolled back'),
      );
      expect([
        entries.filter(({ action }) => action === 'unhealthy').length,
        extremes(entries, 5).fewestHealthy,
      ]).toEqual([3, 4]);
      expect(await images(operator)).toEqual(Array(5).fill('running app/1'));
    },
  },
  {
    name: 'blue/green: the whole new set is healthy before any old VM goes, and a bad set touches none',
    async run(operator) {
      await done(operator.deploy(manifest(BLUE_GREEN)));
      const entries = await during(operator, () => done(operator.deploy(manifest(BLUE_GREEN, '2'))));
      expect([actions(entries).endsWith('ready stop stop stop'), extremes(entries, 3)]).toEqual([
        true,
        { fewestHealthy: 3, mostRunning: 6 },
      ]);
      const before = await operator.instances();
      await refused(operator.deploy(manifest(BLUE_GREEN, 'failing')), 'Rolled back');
      expect(await operator.instances()).toEqual(before);
    },
  },
  {
    name: 'blue/green is refused before anything starts, without double room or quota, or with a disk',
    fleet: fleet([host('h1', 'z1', { ram: 1536 }), host('h2', 'z2')]),
    config: cloudConfig({ quotas: [{ deployment: 'other', instances: 5 }] }),
    async run(operator) {
      const other = (version: string) =>
        manifestOf([group({ ...BLUE_GREEN, azs: ['z2'] })], { name: 'other', version });
      await done(operator.deploy(manifest(BLUE_GREEN)));
      await done(operator.deploy(other('1')));
      const entries = await during(operator, async () => {
        await refused(operator.deploy(manifest(BLUE_GREEN, '2')), 'zone z1', 'room and quota for both sets');
        await refused(operator.deploy(other('2')), 'instances: 6', 'quota is 5');
        await refused(
          operator.deploy(manifest({ ...BLUE_GREEN, persistent_disk: 1024 })),
          'has a persistent disk',
          'strategy: rolling',
        );
      });
      expect(entries).toEqual([]);
    },
  },
  {
    name: 'settings that can never make progress are refused from the first deploy on, with the way out',
    async run(operator) {
      const stuck = { instances: 3, update: { min_in_service: 3 } };
      expect((await operator.plan(manifest(stuck))).fits).toBe(false);
      await refused(
        operator.deploy(manifest(stuck)),
        'could never be updated',
        'lower min_in_service to 2',
        'surge: true',
      );
      await refused(
        operator.deploy(manifest({ update: { max_in_flight: 0 } })),
        'max_in_flight must be a count of 1 or more',
        'billet pause',
      );
      await done(operator.deploy(manifest({ ...stuck, surge: true })));
    },
  },
];
