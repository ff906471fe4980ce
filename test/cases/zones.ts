import { group, manifest, manifestOf } from '../support/fixtures';
import type { Operator } from '../support/operator';
import { actions, type Case, done, during, extremes, orphans, seats } from './case';

const DISKS = { persistent_disk: 1024 };

const deploy = (operator: Operator, instances: number, zones: string, more: object = {}) =>
  done(operator.deploy(manifest({ instances, azs: zones.split(' '), ...more })));

async function expectSeats(operator: Operator, expected: string) {
  const instances = await operator.instances();
  expect(seats(instances)).toBe(expected);
  return instances;
}

/** Indexes 0 and 1 in z1, and 2 in z3. */
async function z1z1z3(operator: Operator, more: object = {}) {
  await deploy(operator, 2, 'z1', more);
  await deploy(operator, 3, 'z1 z3', more);
  return expectSeats(operator, '0:z1 1:z1 2:z3');
}

export const ZONE_CASES: Case[] = [
  {
    name: 'five over two zones put the odd one in the zone that sorts first, and a second deploy touches nothing',
    async run(operator) {
      await deploy(operator, 5, 'z2 z1');
      await expectSeats(operator, '0:z1 1:z2 2:z1 3:z2 4:z1');
      expect(await during(operator, () => deploy(operator, 5, 'z2 z1'))).toEqual([]);
    },
  },
  {
    name: 'a new zone gets a new instance, which is healthy before one of the fullest zone goes',
    async run(operator) {
      await z1z1z3(operator);
      const entries = await during(operator, () => deploy(operator, 3, 'z1 z2 z3'));
      await expectSeats(operator, '0:z1 2:z3 3:z2');
      expect(actions(entries)).toBe('start ready stop');
    },
  },
  {
    name: 'instances with disks are not moved for balance',
    async run(operator) {
      await z1z1z3(operator, DISKS);
      expect(await during(operator, () => deploy(operator, 3, 'z1 z2 z3', DISKS))).toEqual([]);
    },
  },
  {
    name: 'with disks, scaling in and out again evens out a new zone',
    async run(operator) {
      await deploy(operator, 3, 'z1 z2', DISKS);
      await deploy(operator, 2, 'z1 z2 z3', DISKS);
      await expectSeats(operator, '0:z1 1:z2');
      await deploy(operator, 3, 'z1 z2 z3', DISKS);
      await expectSeats(operator, '0:z1 1:z2 2:z3');
    },
  },
  {
    name: 'scale-in takes a stopped instance first, and orphans its disk',
    async run(operator) {
      await deploy(operator, 3, 'z1 z2', DISKS);
      await deploy(operator, 4, 'z1 z2 z3', DISKS);
      const [first] = await expectSeats(operator, '0:z1 1:z2 2:z1 3:z3');
      await done(operator.change({ type: 'stop', group: 'web', instance: '0', hard: true }));
      await deploy(operator, 3, 'z1 z2 z3', DISKS);
      await expectSeats(operator, '1:z2 2:z1 3:z3');
      expect(await orphans(operator)).toMatchObject([
        { id: first!.disk, instance: first!.name, az: 'z1', size: 1024, deployment: 'shop' },
      ]);
    },
  },
  {
    name: 'a removed zone leaves an orphan, and a new instance with an empty disk',
    async run(operator) {
      await deploy(operator, 3, 'z1 z2 z3', DISKS);
      const before = await operator.instances();
      const plan = await operator.plan(manifest({ instances: 3, azs: ['z1', 'z2'], ...DISKS }));
      expect(plan.orphaned_disks).toEqual([
        { id: before[2]!.disk, size: 1024, host: before[2]!.host, instance: 'web/2' },
      ]);
      expect(plan.steps).toMatchObject([
        {
          action: 'move',
          instance: 'web/3',
          why: 'zone-removed',
          from: { instance: 'web/2', az: 'z3' },
          to: { az: 'z1' },
          changes: ['new, empty disk'],
        },
      ]);
      await deploy(operator, 3, 'z1 z2', DISKS);
      const after = await expectSeats(operator, '0:z1 1:z2 3:z1');
      expect(before.map(({ disk }) => disk)).not.toContain(after[2]!.disk);
      expect((await orphans(operator)).map(({ id }) => id)).toEqual([before[2]!.disk]);
    },
  },
  {
    name: 'swapping one zone for another keeps the instance that can stay',
    async run(operator) {
      await deploy(operator, 3, 'z1 z2', DISKS);
      const [, kept] = await operator.instances();
      await deploy(operator, 3, 'z2 z3', DISKS);
      const after = await expectSeats(operator, '1:z2 3:z3 4:z2');
      expect(after[0]).toEqual(kept);
      expect(await orphans(operator)).toHaveLength(2);
    },
  },
  {
    name: 'scale-in takes from the fullest zone, not the highest index',
    async run(operator) {
      await deploy(operator, 3, 'z1 z2', DISKS);
      await deploy(operator, 4, 'z1 z2 z3', DISKS);
      await deploy(operator, 3, 'z1 z2 z3', DISKS);
      await expectSeats(operator, '0:z1 1:z2 3:z3');
    },
  },
  {
    name: 'a removed zone is emptied successors first, max_in_flight at a time',
    async run(operator) {
      const update = { max_in_flight: 2 };
      await deploy(operator, 8, 'z1 z2', { update });
      const entries = await during(operator, () => deploy(operator, 8, 'z1', { update }));
      expect(extremes(entries, 8)).toEqual({ fewestHealthy: 8, mostRunning: 10 });
      expect((await operator.instances()).map(({ az }) => az)).toEqual(Array(8).fill('z1'));
    },
  },
  {
    name: 'a static IP decides its zone, on each of its networks',
    async run(operator) {
      const networks = [
        { name: 'default', static_ips: ['10.2.0.10 - 10.2.0.11', '10.1.0.10'] },
        { name: 'wide', static_ips: '10.9.0.10-10.9.0.12' },
      ];
      await deploy(operator, 3, 'z1 z2 z3', { networks });
      expect((await expectSeats(operator, '0:z2 1:z2 2:z1')).map(({ ips }) => ips.join())).toEqual([
        '10.2.0.10,10.9.0.10',
        '10.2.0.11,10.9.0.11',
        '10.1.0.10,10.9.0.12',
      ]);
    },
  },
  {
    name: 'a static IP changes zone on a subnet that spans both, old VM first',
    async run(operator) {
      const more = { networks: [{ name: 'wide', static_ips: ['10.9.0.10', '10.9.0.11'] }], surge: true };
      await deploy(operator, 2, 'z1 z2', more);
      const entries = await during(operator, () => deploy(operator, 2, 'z2 z3', more));
      expect(actions(entries)).toBe('stop start ready');
      expect((await operator.instances()).map(({ az, ips }) => `${az} ${ips.join()}`)).toEqual([
        'z3 10.9.0.10',
        'z2 10.9.0.11',
      ]);
    },
  },
  {
    name: 'with move_disks, the disk goes along and its source is kept as an orphan',
    async run(operator) {
      const more = { ...DISKS, update: { move_disks: true } };
      const before = await z1z1z3(operator, more);
      expect((await operator.plan(manifest({ instances: 3, azs: ['z1', 'z2', 'z3'], ...more }))).steps).toMatchObject([
        { action: 'move', instance: 'web/1', changes: ['disk copied'] },
      ]);
      expect(actions(await during(operator, () => deploy(operator, 3, 'z1 z2 z3', more)))).toBe('stop start ready');
      expect((await expectSeats(operator, '0:z1 1:z2 2:z3'))[1]!.name).toBe(before[1]!.name);
      expect((await orphans(operator)).map(({ id }) => id)).toEqual([before[1]!.disk]);
    },
  },
  {
    name: 'a group of one changes zone old VM first, unless it may surge',
    async run(operator) {
      await deploy(operator, 1, 'z1');
      expect(actions(await during(operator, () => deploy(operator, 1, 'z2')))).toBe('stop start ready');
      expect(actions(await during(operator, () => deploy(operator, 1, 'z3', { surge: true })))).toBe(
        'start ready stop',
      );
    },
  },
  {
    name: 'a stopped instance leaves a removed zone with the deploy that warns of its disk, and stays stopped',
    async run(operator) {
      const more = { ...DISKS, networks: [{ name: 'wide', static_ips: '10.9.0.10' }] };
      await deploy(operator, 1, 'z1', more);
      await done(operator.change({ type: 'stop', group: 'web', instance: '0' }));
      expect((await operator.plan(manifest({ azs: ['z2'], ...more }))).orphaned_disks).toHaveLength(1);
      await deploy(operator, 1, 'z2', more);
      expect(await operator.instances()).toMatchObject([{ az: 'z2', state: 'stopped', vm: null }]);
      await done(operator.change({ type: 'start', group: 'web', instance: null }));
      expect(await operator.instances()).toMatchObject([{ az: 'z2', state: 'running', ips: ['10.9.0.10'] }]);
      expect(await orphans(operator)).toHaveLength(1);
    },
  },
  {
    name: 'migrated_from folds zone groups into one, with their VMs and disks untouched',
    async run(operator) {
      await done(
        operator.deploy(
          manifestOf([
            group({ name: 'web_z1', instances: 2, ...DISKS }),
            group({ name: 'web_z2', azs: ['z2'], ...DISKS }),
          ]),
        ),
      );
      const before = await operator.instances();
      const from = [
        { name: 'web_z1', az: 'z1' },
        { name: 'web_z2', az: 'z2' },
      ];
      expect(await during(operator, () => deploy(operator, 3, 'z1 z2', { ...DISKS, migrated_from: from }))).toEqual([]);
      const after = await expectSeats(operator, '0:z1 1:z1 2:z2');
      expect(after.map(({ group: name, disk, vm }) => [name, disk, vm])).toEqual(
        before.map(({ disk, vm }) => ['web', disk, vm]),
      );
      expect((await operator.disks()).map(({ instance }) => instance).sort()).toEqual(
        after.map(({ name }) => name).sort(),
      );
    },
  },
];
