import { cloudConfig, fleet, group, host, manifest, manifestOf, vmType } from '../support/fixtures';
import type { Operator } from '../support/operator';
import { actions, type Case, done, during, refused } from './case';

const broken = (name: string) => host(name, 'z1', { ram: 65536, fail_create: `permission denied on ${name}:/images` });
const hostsOf = async (operator: Operator, deployment?: string) =>
  (await operator.instances(deployment)).map((one) => one.host);
const claims = async (operator: Operator) => (await operator.hosts()).reduce((sum, { vms }) => sum + vms, 0);

const PINNING = {
  vm_types: [
    vmType('small', 512),
    vmType('on-h1', 512, { extra_specs: { is: 'h1' } }),
    vmType('on-h2', 512, { extra_specs: { is: 'h2' } }),
  ],
  aggregates: ['h1', 'h2'].map((name) => ({ name, hosts: [name], metadata: { is: name } })),
};

/** The first two hosts get members of `close` and `shy` from another deployment. Then one more VM joins both. */
const priorityCase = (
  name: string,
  members: [host: string, group: string, count: number][],
  expected: string,
): Case => ({
  name,
  // Were it not for priorities, the other host would win.
  fleet: fleet(['h1', 'h2'].map((one) => host(one, 'z1', { ram: one === expected ? 8192 : 65536 }))),
  config: cloudConfig(PINNING),
  async run(operator) {
    const groups = members.map(([on, joins, instances], i) =>
      group({ name: `g${i}`, vm_type: `on-${on}`, instances, affinity_groups: [joins] }),
    );
    await done(operator.deploy(manifestOf(groups, { name: 'other' })));
    await done(operator.deploy(manifest({ affinity_groups: ['close', 'shy'] })));
    expect(await hostsOf(operator)).toEqual([expected]);
  },
});

export const HOST_CASES: Case[] = [
  {
    name: 'a failed create is retried on another host, and that host is ranked last afterwards',
    fleet: fleet([broken('bad'), host('good', 'z1')]),
    async run(operator) {
      expect(await during(operator, () => done(operator.deploy(manifest())))).toMatchObject([
        { action: 'fail', host: 'bad' },
        { action: 'start', host: 'good' },
        { action: 'ready' },
      ]);
      expect(
        actions(await during(operator, () => done(operator.change({ type: 'scale', group: 'web', count: 2 })))),
      ).toBe('start ready');
      expect(await operator.hosts()).toMatchObject([
        { name: 'bad', vms: 0, failing_creates: true },
        { name: 'good', vms: 2 },
      ]);
    },
  },
  {
    name: "after three hosts the instance fails, with each host's own error and no claim left",
    fleet: fleet([...['b1', 'b2', 'b3', 'b4'].map(broken)]),
    async run(operator) {
      const entries = await during(operator, () =>
        refused(
          operator.deploy(manifest({ persistent_disk: 1024 })),
          ...['b1', 'b2', 'b3'].map((name) => `${name}: permission denied on ${name}:/images`),
        ),
      );
      expect(actions(entries)).toBe('fail fail fail');
      expect(await claims(operator)).toBe(0);
      expect(await operator.disks()).toEqual([]);
    },
  },
  {
    name: 'a successor that no host can create leaves the old VM running',
    fleet: fleet([host('h1', 'z1'), broken('h2')]),
    config: cloudConfig(PINNING),
    async run(operator) {
      await done(operator.deploy(manifest({ vm_type: 'on-h1' })));
      const entries = await during(operator, () =>
        refused(operator.deploy(manifest({ vm_type: 'on-h2' }, '2')), 'h2: permission denied', 'still running'),
      );
      expect(actions(entries)).toBe('fail');
    },
  },
  {
    name: 'room is judged host by host, and the refusal says so',
    fleet: fleet([host('h', 'z1', { count: 4, ram: 2048 }), host('far', 'z2')]),
    async run(operator) {
      await refused(
        operator.deploy(manifest({ vm_type: '4g' })),
        'no host in zone z1 fits (5 checked)',
        'AvailabilityZone ruled out 1',
        'Ram ruled out 4',
        'h-1 has only 2,048 MiB in all, of the 4,096 asked',
        'ask for at most 2,048 MiB of RAM',
      );
    },
  },
  {
    name: 'a deploy never spills out of a full zone, and leaves no claim in the others',
    fleet: fleet([host('h1', 'z1'), host('h2', 'z2', { ram: 7680 })]),
    async run(operator) {
      const wanted = manifest({ instances: 4, azs: ['z1', 'z2'], vm_type: '4g' });
      expect((await operator.plan(wanted)).fits).toBe(false);
      expect(
        await during(operator, () =>
          refused(
            operator.deploy(wanted),
            'zone z2',
            'h2 has 3,584 MiB free of the 4,096 asked',
            'free 512 MiB of RAM on h2',
          ),
        ),
      ).toEqual([]);
      expect(await claims(operator)).toBe(0);
    },
  },
  {
    name: 'cores are overcommitted four times, and an aggregate or a reserve can change what a host takes',
    fleet: fleet([host('h1', 'z1', { cpu: 1 }), host('h2', 'z2', { cpu: 1, ram: 2048 })]),
    config: cloudConfig({
      scheduler: { reserved: { ram: 1024 } },
      aggregates: [{ name: 'dense', hosts: ['h2'], overcommit: { ram: 1.5 } }],
    }),
    async run(operator) {
      await done(operator.deploy(manifest({ instances: 7, azs: ['z1', 'z2'] })));
      expect(await operator.hosts()).toMatchObject([
        { used: { cpu: 4 }, limit: { cpu: 4 } },
        { used: { ram: 1536 }, limit: { ram: 1536 } },
      ]);
      await refused(operator.change({ type: 'scale', group: 'web', count: 8 }), 'Ram ruled out 1');
      await refused(operator.deploy(manifestOf([group()], { name: 'other' })), 'Core ruled out 1');
    },
  },
  {
    name: 'hosts on other networks, or for other images, are passed over',
    fleet: fleet([
      host('a', 'z1', { networks: ['wide'] }),
      host('b', 'z1', { image_formats: ['vmdk'] }),
      host('c', 'z1', { architectures: ['aarch64'] }),
      host('d', 'z1', { ram: 1024 }),
    ]),
    async run(operator) {
      await done(operator.deploy(manifest({ instances: 2 })));
      expect(await hostsOf(operator)).toEqual(['d', 'd']);
      await refused(
        operator.change({ type: 'scale', group: 'web', count: 3 }),
        'a is not on network default',
        'b runs vmdk images, not qcow2',
        'c runs aarch64 images, not x86_64',
      );
    },
  },
  {
    name: 'an exclusive aggregate takes only the VM types that ask for it',
    fleet: fleet([host('gpu', 'z1', { ram: 65536 }), host('plain', 'z1')]),
    config: cloudConfig({
      vm_types: [vmType('small', 512), vmType('cuda', 512, { extra_specs: { gpus: '= 2', 'hw:numa_nodes': '1' } })],
      aggregates: [{ name: 'gpus', hosts: ['gpu'], metadata: { gpus: '4' }, exclusive: true }],
    }),
    async run(operator) {
      await done(
        operator.deploy(
          manifestOf([group({ name: 'a', instances: 2 }), group({ name: 'b', instances: 2, vm_type: 'cuda' })]),
        ),
      );
      expect(await hostsOf(operator)).toEqual(['plain', 'plain', 'gpu', 'gpu']);
    },
  },
  {
    name: 'spread keeps a group off one host, even one with far more room',
    fleet: fleet([host('big', 'z1', { ram: 262144 }), host('small', 'z1')]),
    async run(operator) {
      await done(operator.deploy(manifest({ instances: 3 })));
      expect(await hostsOf(operator)).toEqual(['big', 'small', 'big']);
    },
  },
  {
    name: 'a strict affinity group goes to the host with room for all of it',
    fleet: fleet([host('h1', 'z1', { ram: 8192 }), host('h2', 'z1', { ram: 16384 })]),
    config: cloudConfig({ scheduler: { algorithm: 'first-fit' } }),
    async run(operator) {
      const together = { affinity_groups: ['together'] };
      await done(
        operator.deploy(
          manifestOf([
            group({ name: 'a', ...together }),
            group({ name: 'b', instances: 2, vm_type: '4g', ...together }),
          ]),
        ),
      );
      expect(await hostsOf(operator)).toEqual(['h2', 'h2', 'h2']);
      await refused(
        operator.deploy(manifestOf([group({ instances: 2, vm_type: '4g', ...together })], { name: 'other' })),
        'together is on another host than h1',
      );
      expect(await claims(operator)).toBe(3);
    },
  },
  {
    name: 'a strict anti-affinity group holds across deployments, and a non-strict one never refuses',
    fleet: fleet([host('h1', 'z1'), host('h2', 'z1')]),
    async run(operator) {
      const other = (joins: string) =>
        manifestOf([group({ instances: 2, affinity_groups: [joins] })], { name: 'other' });
      await done(operator.deploy(manifest({ affinity_groups: ['apart', 'shy'] })));
      await refused(operator.deploy(other('apart')), 'AntiAffinity ruled out 2');
      expect(await claims(operator)).toBe(1);
      await done(operator.deploy(other('shy')));
      expect(await hostsOf(operator, 'other')).toEqual(['h2', 'h1']);
    },
  },
  priorityCase(
    'two that repel beat three',
    [
      ['h1', 'shy', 2],
      ['h2', 'shy', 3],
    ],
    'h1',
  ),
  priorityCase(
    'three that attract beat two',
    [
      ['h1', 'close', 2],
      ['h2', 'close', 3],
    ],
    'h2',
  ),
  priorityCase(
    'two that attract and three that repel lose to an empty host',
    [
      ['h1', 'close', 2],
      ['h1', 'shy', 3],
    ],
    'h2',
  ),
];
