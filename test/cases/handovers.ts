import { cloudConfig, fleet, group, host, manifest, manifestOf } from '../support/fixtures';
import type { Operator } from '../support/operator';
import { type Case, done, during, extremes, orphans, refused } from './case';

/* Work or an address that one deploy takes from one group and gives to another. */

const [FIRST, SECOND, THIRD] = ['10.1.0.10', '10.1.0.11', '10.1.0.12'] as const;
const at = (name: string, ip: string | null, more: object = {}) =>
  group({ name, networks: [{ name: 'default', ...(ip && { static_ips: [ip] }) }], ...more });

const holders = async (operator: Operator, ...ips: string[]) => {
  const running = (await operator.instances()).filter(({ state }) => state === 'running');
  return ips.map((ip) => running.find((one) => one.ips.includes(ip))?.group);
};

const FRONT = {
  instances: 2,
  surge: true,
  disruption_budget: { min_available: 2 },
  load_balancer: { name: 'web', port: 80 },
};

export const HANDOVER_CASES: Case[] = [
  {
    name: 'a group that is renamed without migrated_from goes only after the new one is healthy',
    async run(operator) {
      await done(operator.deploy(manifest(FRONT)));
      const entries = await during(operator, () => done(operator.deploy(manifest({ ...FRONT, name: 'www' }))));
      expect(extremes(entries, 2)).toEqual({ fewestHealthy: 2, mostRunning: 4 });
    },
  },
  {
    name: 'a dropped group keeps its VMs and disks when the group that takes over fails',
    async run(operator) {
      await done(operator.deploy(manifest({ name: 'db', persistent_disk: 1024 })));
      const before = await operator.instances();
      await refused(operator.deploy(manifest({ name: 'pg' }, 'failing')), 'Rolled back');
      expect([await operator.instances(), await orphans(operator)]).toEqual([before, []]);
    },
  },
  {
    name: 'a dropped group goes first where there is no room for both',
    fleet: fleet([host('a', 'z1', { ram: 8192 })]),
    config: cloudConfig({ scheduler: { overcommit: { ram: 1 } } }),
    async run(operator) {
      await done(operator.deploy(manifest({ instances: 2, vm_type: '4g' })));
      await done(operator.deploy(manifest({ instances: 2, vm_type: '4g', name: 'www' })));
      expect(await operator.instances()).toMatchObject(Array(2).fill({ group: 'www', state: 'running' }));
    },
  },
  {
    name: 'a dropped group keeps its VMs when it is not room that the new group lacks',
    fleet: fleet([host('a', 'z1')]),
    async run(operator) {
      await done(operator.deploy(manifest()));
      await done(operator.maintain({ type: 'cordon', hosts: ['a'] }));
      const before = await operator.instances();
      await refused(operator.deploy(manifest({ name: 'www' })), 'Cannot place www/0');
      expect(await operator.instances()).toEqual(before);
    },
  },
  ...['before', 'after'].map((place): Case => ({
    name: `a static IP goes to a new group that comes ${place} its holder, and back in a rollback`,
    async run(operator) {
      await done(operator.deploy(manifestOf([at('api', FIRST)])));
      const groups = [at('proxy', FIRST), at('api', null)];
      await done(operator.deploy(manifestOf(place === 'before' ? groups : groups.toReversed())));
      expect(await holders(operator, FIRST)).toEqual(['proxy']);
      await done(operator.change({ type: 'rollback' }));
      expect(await holders(operator, FIRST)).toEqual(['api']);
    },
  })),
  {
    name: 'a static IP goes back to its holder when the group that took it fails',
    async run(operator) {
      await done(operator.deploy(manifestOf([at('api', FIRST)])));
      const stemcells = ['1', 'failing'].map((version) => ({
        alias: version === '1' ? 'default' : 'bad',
        os: 'app',
        version,
      }));
      const next = { ...manifestOf([at('api', null), at('proxy', FIRST, { stemcell: 'bad' })]), stemcells };
      await refused(operator.deploy(next), 'Rolled back');
      expect(await holders(operator, FIRST)).toEqual(['api']);
    },
  },
  {
    name: 'three groups pass their static IPs round in one deploy, and keep their disks',
    async run(operator) {
      const ring = (...ips: string[]) => manifestOf(ips.map((ip, i) => at('abc'[i]!, ip, { persistent_disk: 1024 })));
      await done(operator.deploy(ring(FIRST, SECOND, THIRD)));
      await done(operator.deploy(ring(SECOND, THIRD, FIRST)));
      expect([await holders(operator, FIRST, SECOND, THIRD), await orphans(operator)]).toEqual([['c', 'a', 'b'], []]);
    },
  },
  ...[false, true].map((hard): Case => ({
    name: `an instance that is stopped${hard ? ' hard' : ''} gives up a static IP that a deploy takes from it`,
    async run(operator) {
      await done(operator.deploy(manifestOf([at('api', FIRST)])));
      await done(operator.change({ type: 'stop', group: 'api', instance: null, hard }));
      await done(operator.deploy(manifestOf([at('proxy', FIRST), at('api', SECOND)])));
      await done(operator.change({ type: 'start', group: 'api', instance: null }));
      expect(await holders(operator, FIRST, SECOND)).toEqual(['proxy', 'api']);
    },
  })),
];
