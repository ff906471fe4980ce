import { cloudConfig, fleet, group, host, manifest, manifestOf } from '../support/fixtures';
import type { Operator } from '../support/operator';
import { actions, type Case, done, during, extremes, orphans, refused } from './case';

const where = async (operator: Operator, name?: string) =>
  (await operator.instances(name)).map(({ state, host: on }) => `${state} ${on}`).join(', ');
const evict = (operator: Operator, instance = '0', more: object = {}) =>
  operator.change({ type: 'evict', group: 'web', instance, ...more });
const drain = (operator: Operator, name: string, more: object = {}) =>
  operator.maintain({ type: 'drain', hosts: [name], ...more });
const threeHosts = fleet(['h1', 'h2', 'h3'].map((name) => host(name, 'z1')));
const PACKED = cloudConfig({ scheduler: { algorithm: 'first-fit' } });

export const DRAIN_CASES: Case[] = [
  {
    name: 'evicting a singleton with surge starts its successor on another host first, and ends at one',
    config: PACKED,
    async run(operator) {
      await done(operator.deploy(manifest({ surge: true, disruption_budget: { min_available: 1 } })));
      const [before] = await operator.instances();
      expect(actions(await during(operator, () => done(evict(operator))))).toBe('start ready stop');
      expect(await operator.instances()).toMatchObject([{ name: before!.name, state: 'running', host: 'z1-b' }]);
    },
  },
  {
    name: 'an eviction that the floor can never allow is refused at once, and --force is a way out',
    async run(operator) {
      await done(operator.deploy(manifest({ persistent_disk: 1024, disruption_budget: { min_available: 1 } })));
      const [before] = await operator.instances();
      expect(
        await during(operator, () => refused(evict(operator), 'min_available: 1', 'persistent disk', '--force')),
      ).toEqual([]);
      expect(actions(await during(operator, () => done(evict(operator, '0', { force: true }))))).toBe(
        'stop start ready',
      );
      expect(await operator.instances()).toMatchObject([{ state: 'running', host: before!.host, disk: before!.disk }]);
    },
  },
  {
    name: 'a drain empties a host across deployments, as fast as each budget allows, and leaves it cordoned',
    fleet: threeHosts,
    config: PACKED,
    async run(operator) {
      await done(operator.deploy(manifest({ instances: 5, disruption_budget: { max_unavailable: 2 } })));
      await done(operator.deploy(manifestOf([group({ surge: true })], { name: 'other' })));
      const entries = await during(operator, () => done(drain(operator, 'h1')));
      const of = (name: string) => entries.filter(({ deployment }) => deployment === name);
      expect([extremes(of('shop'), 5).fewestHealthy, actions(of('other'))]).toEqual([3, 'start ready stop']);
      await done(operator.change({ type: 'scale', group: 'web', count: 6 }));
      expect([await where(operator), await where(operator, 'other')]).toEqual([
        Array(6).fill('running h2').join(', '),
        'running h2',
      ]);
      expect((await operator.hosts())[0]).toMatchObject({ vms: 0, state: 'up', maintenance: 'drained' });
    },
  },
  {
    name: 'with every other host full or cordoned the VM keeps running, the drain says why, and after its timeout nothing is evicted',
    fleet: fleet([host('h1', 'z1'), host('h2', 'z1', { ram: 256 }), host('h3', 'z1')]),
    async run(operator) {
      await done(operator.deploy(manifest()));
      await done(operator.maintain({ type: 'cordon', hosts: ['h3'] }));
      const entries = await during(operator, async () => {
        await refused(
          drain(operator, 'h1', { timeoutMs: 3000 }),
          'timed out',
          'shop/web/0 on h1',
          'h3 is cordoned',
          'h2 has only 256 MiB',
        );
        await done(operator.maintain({ type: 'uncordon', hosts: ['h3'] }));
        await done(operator.deploy(manifest()));
      });
      expect([entries, await where(operator)]).toEqual([[], 'running h1']);
    },
  },
  {
    name: 'a disk blocks a drain by name while the rest leave, and moves under --move-disks',
    config: PACKED,
    async run(operator) {
      await done(operator.deploy(manifestOf([group({ name: 'db', persistent_disk: 1024 }), group()])));
      const [before] = await operator.instances();
      await refused(drain(operator, 'z1-a'), 'shop/db/0 on z1-a is blocked', '--move-disks', '--in-place');
      expect(await where(operator)).toBe('running z1-a, running z1-b');
      await done(drain(operator, 'z1-a', { disks: 'move' }));
      expect([await where(operator), await orphans(operator)]).toMatchObject([
        'running z1-b, running z1-b',
        [{ id: before!.disk }],
      ]);
    },
  },
  {
    name: "under --in-place a database's hosts are patched one after another",
    fleet: threeHosts,
    async run(operator) {
      const db = { instances: 3, persistent_disk: 1024, disruption_budget: { min_available: 2 } };
      await done(operator.deploy(manifest(db)));
      const before = await operator.instances();
      const entries = await during(operator, async () => {
        await done(drain(operator, 'h1', { disks: 'in-place' }));
        await refused(
          drain(operator, 'h2', { disks: 'in-place', timeoutMs: 3000 }),
          '2 of 3 healthy',
          'min_available: 2',
        );
        expect(await where(operator)).toBe('stopped h1, running h2, running h3');
        expect((await operator.plan(manifest(db, '2'))).fits).toBe(false);
        await done(operator.maintain({ type: 'uncordon', hosts: ['h1'] }));
        await done(drain(operator, 'h2', { disks: 'in-place' }));
      });
      expect(entries.map(({ action, host: on }) => `${action} ${on}`)).toEqual([
        'stop h1',
        'start h1',
        'ready h1',
        'stop h2',
      ]);
      expect(await operator.instances()).toMatchObject(before.map(({ vm, disk }) => ({ vm, disk })));
    },
  },
  {
    name: 'draining a zone moves instances to the other zones of their group, and a scale leaves them there',
    async run(operator) {
      await done(operator.deploy(manifest({ instances: 4, azs: ['z1', 'z2'] })));
      await done(operator.maintain({ type: 'drain', zone: 'z1' }));
      await done(operator.change({ type: 'scale', group: 'web', count: 3 }));
      expect((await operator.instances()).map(({ az, state }) => `${state} ${az}`)).toEqual(
        Array(3).fill('running z2'),
      );
    },
  },
  {
    name: 'a strict affinity group and a budget that can never allow it each block a drain by name, and --force overrides only the budget',
    config: PACKED,
    async run(operator) {
      const groups = [
        group({ name: 'pair', instances: 2, affinity_groups: ['together'], surge: true }),
        group({ disruption_budget: { min_available: 1 } }),
      ];
      await done(operator.deploy(manifestOf(groups)));
      expect(
        await during(operator, () =>
          refused(drain(operator, 'z1-a'), 'shop/pair/1', 'strict affinity group together', 'min_available: 1'),
        ),
      ).toEqual([]);
      await refused(drain(operator, 'z1-a', { force: true }), '2 instances left');
      expect(await where(operator)).toBe('running z1-a, running z1-a, running z1-b');
    },
  },
  {
    name: 'resize grows a VM with a disk into its own room, and is refused with the VM still running when it cannot',
    fleet: fleet([host('h1', 'z1', { ram: 8192 })]),
    async run(operator) {
      const resize = (vmType: string) => operator.change({ type: 'resize', group: 'web', vmType });
      const written = manifest({ vm_type: '4g', persistent_disk: 1024 });
      await done(operator.deploy(written));
      await done(resize('6g'));
      const entries = await during(operator, async () => {
        await refused(resize('12g'), 'h1 has only 8,192 MiB', 'still running');
        await refused(resize('huge'), 'Cannot resize web', 'huge');
        await done(operator.deploy(manifest({ vm_type: '6g', persistent_disk: 1024 })));
      });
      expect([entries, await operator.instances()]).toMatchObject([[], [{ state: 'running', vm_type: '6g' }]]);
      expect((await operator.plan(written)).steps).toMatchObject([{ changes: ['ram 6144 -> 4096'] }]);
    },
  },
  {
    name: 'consolidate frees what it can around a disk and a strict group, with one move for each VM that it has to move',
    fleet: fleet([host('h', 'z1', { count: 6, ram: 8192 })]),
    async run(operator) {
      const groups = [
        group({ name: 'db', persistent_disk: 1024 }),
        group({ name: 'api', instances: 2, affinity_groups: ['apart'] }),
        group({ instances: 9, surge: true }),
      ];
      await done(operator.deploy(manifestOf(groups)));
      const before = await operator.instances();
      const entries = await during(operator, () => done(operator.maintain({ type: 'consolidate' })));
      const freed = (await operator.hosts())
        .filter(({ maintenance, vms }) => maintenance === 'drained' && vms === 0)
        .map(({ name }) => name);
      expect(freed).toHaveLength(4);
      expect(entries.filter(({ action }) => action === 'start')).toHaveLength(
        before.filter(({ host: on }) => freed.includes(on!)).length,
      );
      expect((await operator.instances()).filter(({ state }) => state === 'running')).toHaveLength(12);
    },
  },
];
