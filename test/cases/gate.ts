import { cloudConfig, fleet, group, host, manifest, manifestOf } from '../support/fixtures';
import { actions, type Case, done, during, extremes, refused, seats } from './case';

const threeHosts = fleet(['h1', 'h2', 'h3'].map((name) => host(name, 'z1')));
const smallHost = fleet([host('h1', 'z1', { ram: 8192 })]);
const CHECKED = {
  health_check: { tcp: { port: 80 } },
  update: { canary_watch_time: '0-1500', update_watch_time: '0-60000' },
};

export const GATE_CASES: Case[] = [
  {
    name: 'a singleton with surge is replaced with no downtime',
    async run(operator) {
      await done(operator.deploy(manifest({ surge: true })));
      expect(actions(await during(operator, () => done(operator.deploy(manifest({ surge: true }, '2')))))).toBe(
        'start ready stop',
      );
      expect(await operator.instances()).toMatchObject([{ index: 0, image: 'app/2', state: 'running' }]);
    },
  },
  {
    name: 'vm_strategy does not turn surge on, and the instance keeps its address',
    async run(operator) {
      const more = { update: { vm_strategy: 'create-swap-delete' } };
      await done(operator.deploy(manifest(more)));
      const [before] = await operator.instances();
      expect(actions(await during(operator, () => done(operator.deploy(manifest(more, '2')))))).toBe(
        'stop start ready',
      );
      expect(await operator.instances()).toMatchObject([{ name: before!.name, ips: before!.ips }]);
    },
  },
  {
    name: 'three strictly apart on three hosts are updated one at a time, old VM first',
    fleet: threeHosts,
    async run(operator) {
      const more = { instances: 3, affinity_groups: ['apart'], surge: true };
      await done(operator.deploy(manifest(more)));
      expect(actions(await during(operator, () => done(operator.deploy(manifest(more, '2')))))).toBe(
        Array(3).fill('stop start ready').join(' '),
      );
    },
  },
  {
    name: 'a VM with a disk grows into its own room, and stays running when it cannot',
    fleet: smallHost,
    async run(operator) {
      const sized = (type: string) => manifest({ vm_type: type, persistent_disk: 1024 });
      await done(operator.deploy(sized('4g')));
      await done(operator.deploy(sized('6g')));
      const entries = await during(operator, () =>
        refused(
          operator.deploy(sized('12g')),
          'h1 has only 8,192 MiB in all, of the 12,288 asked',
          'Its current VM is still running',
        ),
      );
      expect(entries).toEqual([]);
      expect(await operator.instances()).toMatchObject([{ state: 'running', vm_type: '6g' }]);
      expect(await operator.hosts()).toMatchObject([{ used: { ram: 6144, disk: 3072 } }]);
    },
  },
  {
    name: 'adding a strict anti-affinity group moves one of two that share a host',
    fleet: threeHosts,
    config: cloudConfig({ scheduler: { algorithm: 'pack' } }),
    async run(operator) {
      await done(operator.deploy(manifest({ instances: 2 })));
      expect((await operator.instances()).map((one) => one.host)).toEqual(['h1', 'h1']);
      expect(
        actions(
          await during(operator, () => done(operator.deploy(manifest({ instances: 2, affinity_groups: ['apart'] })))),
        ),
      ).toBe('stop start ready');
      expect((await operator.instances()).map((one) => one.host).sort()).toEqual(['h1', 'h2']);
    },
  },
  {
    name: 'one stays healthy through a deploy that adds a zone and changes the image',
    async run(operator) {
      await done(operator.deploy(manifest({ instances: 2 })));
      const entries = await during(operator, () =>
        done(operator.deploy(manifest({ instances: 2, azs: ['z1', 'z2'] }, '2'))),
      );
      expect(extremes(entries, 2).fewestHealthy).toBe(1);
      expect((await operator.instances()).map(({ az, image }) => `${az} ${image}`)).toEqual(['z1 app/2', 'z2 app/2']);
    },
  },
  {
    name: 'a floor that can never be kept is named at once, with the ways out, and --force is one',
    async run(operator) {
      const more = { persistent_disk: 1024, disruption_budget: { min_available: 1 } };
      await done(operator.deploy(manifest(more)));
      expect(
        await during(operator, () =>
          refused(operator.deploy(manifest(more, '2')), 'min_available: 1', 'persistent disk', '--force'),
        ),
      ).toEqual([]);
      await done(operator.deploy(manifest(more, '2'), { force: true }));
      expect(await operator.instances()).toMatchObject([{ image: 'app/2', state: 'running' }]);
    },
  },
  {
    name: 'a budget holds back a wider max_in_flight: 50% of 7 is a floor of 4',
    async run(operator) {
      const more = {
        instances: 7,
        disruption_budget: { min_available: '50%' },
        update: { max_in_flight: 7, canaries: 0 },
      };
      await done(operator.deploy(manifest(more)));
      expect((await operator.plan(manifest(more, '2'))).groups).toEqual([
        { name: 'web', healthy_before: 7, lowest_healthy: 4, healthy_after: 7, floor: 4 },
      ]);
      expect(extremes(await during(operator, () => done(operator.deploy(manifest(more, '2')))), 7).fewestHealthy).toBe(
        4,
      );
    },
  },
  {
    name: 'a lower count lowers the floor with it',
    async run(operator) {
      await done(operator.deploy(manifest({ instances: 3, disruption_budget: { min_available: 3 } })));
      await done(operator.change({ type: 'scale', group: 'web', count: 1 }));
      expect(seats(await operator.instances())).toBe('0:z1');
    },
  },
  {
    name: 'when a surging successor fails, the old VM stays',
    async run(operator) {
      await done(operator.deploy(manifest({ surge: true, ...CHECKED })));
      const before = await operator.instances();
      await refused(
        operator.deploy(manifest({ surge: true, ...CHECKED }, 'sick')),
        'not healthy within its watch time',
        'still running',
      );
      expect(await operator.instances()).toEqual(before);
    },
  },
  {
    name: 'a failed canary stops the update, and a broken release can be replaced whatever the floor',
    async run(operator) {
      const more = {
        instances: 3,
        update: { max_in_flight: 3, on_failure: 'pause' },
        disruption_budget: { min_available: 2 },
      };
      await done(operator.deploy(manifest(more)));
      expect(
        actions(
          await during(operator, () =>
            refused(operator.deploy(manifest(more, 'failing')), 'web/0', 'signalled failure'),
          ),
        ),
      ).toBe('stop start unhealthy');
      expect((await operator.instances()).map(({ state }) => state)).toEqual(['failing', 'running', 'running']);
      await done(operator.deploy(manifest({ ...more, disruption_budget: { min_available: 3 } })));
      expect((await operator.instances()).map(({ state, image }) => `${state} ${image}`)).toEqual(
        Array(3).fill('running app/1'),
      );
    },
  },
  {
    name: 'a full subnet, or a quota, makes a surge go old VM first',
    config: cloudConfig({ quotas: [{ deployment: 'other', instances: 2 }] }),
    async run(operator) {
      const full = { instances: 5, surge: true, networks: [{ name: 'narrow' }] };
      const other = (version: string) => manifestOf([group({ instances: 2, surge: true })], { name: 'other', version });
      await done(operator.deploy(manifest(full)));
      await done(operator.deploy(other('1')));
      expect(extremes(await during(operator, () => done(operator.deploy(manifest(full, '2')))), 5)).toEqual({
        fewestHealthy: 4,
        mostRunning: 5,
      });
      expect(extremes(await during(operator, () => done(operator.deploy(other('2')))), 2)).toEqual({
        fewestHealthy: 1,
        mostRunning: 2,
      });
      await refused(operator.change({ type: 'scale', group: 'web', count: 3 }, 'other'), 'instances: 3', 'quota is 2');
      await done(operator.configure(cloudConfig({ quotas: [{ deployment: 'other', instances: 3 }] })));
      await done(operator.change({ type: 'scale', group: 'web', count: 3 }, 'other'));
    },
  },
  {
    name: 'groups go in manifest order, and updates one zone at a time',
    async run(operator) {
      const both = (version: string) =>
        manifestOf([group({ name: 'db' }), group({ instances: 4, azs: ['z1', 'z2'] })], {
          version,
          update: { max_in_flight: 4, canaries: 0 },
        });
      const story = async (version: string) =>
        (await during(operator, () => done(operator.deploy(both(version)))))
          .filter(({ action }) => action === 'start')
          .map(({ instance, host: name }) => `${instance.split('/')[0]}@${name.slice(0, 2)}`);
      expect((await story('1'))[0]).toBe('db@z1');
      expect(await story('2')).toEqual(['db@z1', 'web@z1', 'web@z1', 'web@z2', 'web@z2']);
    },
  },
];
