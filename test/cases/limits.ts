import { cloudConfig, fleet, host, manifest } from '../support/fixtures';
import type { Operator } from '../support/operator';
import { type Case, done, healed, images, refused } from './case';

/* Limits bind growth only. */

const quota = (instances: number) => cloudConfig({ quotas: [{ deployment: 'shop', instances }] });
const ratio = (ram: number) => cloudConfig({ scheduler: { overcommit: { ram } } });
const subnet = (more: object) =>
  cloudConfig({
    networks: [{ name: 'default', subnets: [{ az: 'z1', range: '10.1.0.0/29', gateway: '10.1.0.1', ...more }] }],
  });
const ips = async (operator: Operator) => (await operator.instances()).flatMap((one) => one.ips);

export const LIMIT_CASES: Case[] = [
  {
    name: 'under a lowered quota a drain, a heal and an update go on, and a scale-out does not',
    config: quota(4),
    async run(operator) {
      await done(operator.deploy(manifest({ instances: 4, surge: true })));
      await done(operator.configure(quota(3)));
      await done(operator.maintain({ type: 'drain', hosts: ['z1-a'], timeoutMs: 60_000 }));
      await healed(operator, 0);
      await done(operator.deploy(manifest({ instances: 4, surge: true }, '2')));
      await refused(operator.change({ type: 'scale', group: 'web', count: 5 }), 'quota is 3');
      expect(await images(operator)).toEqual(Array(4).fill('running app/2'));
    },
  },
  {
    name: 'under a lowered ratio a VM with a disk is healed on its host, and cannot grow there',
    fleet: fleet([host('h1', 'z1', { ram: 8192 })]),
    config: ratio(2),
    async run(operator) {
      const db = { instances: 3, vm_type: '4g', persistent_disk: 1024 };
      await done(operator.deploy(manifest(db)));
      await done(operator.configure(ratio(1.2)));
      await healed(operator, 1);
      await refused(operator.deploy(manifest({ ...db, vm_type: '6g' })), 'Ram');
    },
  },
  {
    name: 'an instance is healed on a static IP that its subnet no longer lists',
    config: subnet({ static: ['10.1.0.5'] }),
    async run(operator) {
      await done(operator.deploy(manifest({ networks: [{ name: 'default', static_ips: ['10.1.0.5'] }] })));
      await done(operator.configure(subnet({})));
      await healed(operator, 0);
      expect(await ips(operator)).toEqual(['10.1.0.5']);
    },
  },
  {
    name: 'an instance is healed on its address when the subnet has no other left',
    config: subnet({}),
    async run(operator) {
      await done(operator.deploy(manifest({ instances: 2 })));
      const before = await ips(operator);
      await done(operator.configure(subnet({ reserved: ['10.1.0.2-10.1.0.6'] })));
      await healed(operator, 0);
      expect(await ips(operator)).toEqual(before);
    },
  },
];
