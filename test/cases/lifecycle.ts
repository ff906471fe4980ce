import { cloudConfig, group, manifest, manifestOf } from '../support/fixtures';
import type { Operator } from '../support/operator';
import { actions, type Case, done, during, orphans, refused, seats } from './case';

const usedRam = async (operator: Operator) => (await operator.hosts()).reduce((sum, { used }) => sum + used.ram, 0);
const WITH_DISK = { persistent_disk: 1024 };

export const LIFECYCLE_CASES: Case[] = [
  {
    name: 'stop keeps the VM and its room, through a deploy, until start',
    async run(operator) {
      await done(operator.deploy(manifest({ instances: 2 })));
      const [before] = await operator.instances();
      await done(operator.change({ type: 'stop', group: 'web', instance: before!.name.split('/')[1]! }));
      expect(await usedRam(operator)).toBe(1024);
      await done(operator.change({ type: 'start', group: 'web', instance: '0' }));
      expect((await operator.instances())[0]).toEqual(before);

      await done(operator.change({ type: 'stop', group: 'web', instance: '0' }));
      await done(operator.deploy(manifest({ instances: 2 }, '2')));
      expect(await operator.instances()).toMatchObject([
        { state: 'stopped', vm: before!.vm },
        { state: 'running', image: 'app/2' },
      ]);
      await done(operator.change({ type: 'start', group: 'web', instance: '0' }));
      expect((await operator.instances())[0]).toMatchObject({ state: 'running', image: 'app/2' });
    },
  },
  {
    name: 'stop --hard gives up the VM, and keeps the address and the disk',
    async run(operator) {
      const narrow = { networks: [{ name: 'narrow' }] };
      await done(operator.deploy(manifest({ ...narrow, ...WITH_DISK })));
      const [{ name, ips, disk, host }] = (await operator.instances()) as [never];
      await done(operator.change({ type: 'stop', group: 'web', instance: '0', hard: true }));
      expect(await operator.instances()).toMatchObject([{ name, ips, disk, state: 'stopped', vm: null }]);
      expect(await usedRam(operator)).toBe(0);
      await refused(
        operator.deploy(manifestOf([group({ ...narrow, instances: 5 })], { name: 'other' })),
        'subnet 10.8.0.0/29 is full',
      );
      await done(operator.change({ type: 'start', group: 'web', instance: null }));
      expect(await operator.instances()).toMatchObject([{ name, ips, disk, host, state: 'running' }]);
    },
  },
  {
    name: 'recreate replaces the VM, and nothing else',
    async run(operator) {
      await done(operator.deploy(manifest({ instances: 2, ...WITH_DISK })));
      const before = await operator.instances();
      expect(
        actions(await during(operator, () => done(operator.change({ type: 'recreate', group: 'web', instance: '1' })))),
      ).toBe('stop start ready');
      const after = await operator.instances();
      expect(after).toEqual([before[0], { ...before[1], vm: after[1]!.vm }]);
      expect(after[1]!.vm).not.toBe(before[1]!.vm);
    },
  },
  {
    name: 'a count set by scale survives a deploy, unless the deploy changes instances',
    async run(operator) {
      await done(operator.deploy(manifest()));
      await done(operator.change({ type: 'scale', group: 'web', count: 3 }));
      await done(operator.deploy(manifest({}, '2')));
      expect(seats(await operator.instances())).toBe('0:z1 1:z1 2:z1');
      await done(operator.deploy(manifest({ instances: 2 }, '2')));
      expect(seats(await operator.instances())).toBe('0:z1 1:z1');
    },
  },
  {
    name: 'a scale that does not fit starts nothing, and leaves the count as it was',
    async run(operator) {
      await done(operator.deploy(manifest({ vm_type: '12g' })));
      expect(
        await during(operator, () =>
          refused(operator.change({ type: 'scale', group: 'web', count: 5 }), 'no host in zone z1 fits'),
        ),
      ).toEqual([]);
      expect(seats(await operator.instances())).toBe('0:z1');
      expect(await usedRam(operator)).toBe(12288);
    },
  },
  {
    name: 'a disk grows with its instance, and does not shrink',
    async run(operator) {
      await done(operator.deploy(manifest({ persistent_disk_type: 'default' })));
      const [{ disk: id }] = (await operator.instances()) as [never];
      await done(operator.deploy(manifest({ persistent_disk: 2048 })));
      expect(await operator.disks()).toMatchObject([{ id, size: 2048, orphaned_at: null }]);
      expect(await during(operator, () => refused(operator.deploy(manifest(WITH_DISK)), 'cannot shrink'))).toEqual([]);
      await done(operator.deploy(manifest({ persistent_disk: 0 })));
      expect(await orphans(operator)).toMatchObject([{ id }]);
    },
  },
  {
    name: 'a stopped instance gives up its disk with the deploy that warns of it',
    async run(operator) {
      await done(operator.deploy(manifest({ instances: 2, ...WITH_DISK })));
      for (const hard of [false, true])
        await done(operator.change({ type: 'stop', group: 'web', instance: hard ? '1' : '0', hard }));
      expect((await operator.plan(manifest({ instances: 2 }))).orphaned_disks).toHaveLength(2);
      await done(operator.deploy(manifest({ instances: 2 })));
      expect(await operator.instances()).toMatchObject(Array(2).fill({ state: 'stopped', disk: null }));
      await done(operator.change({ type: 'start', group: 'web', instance: null }));
      expect(await operator.instances()).toMatchObject(Array(2).fill({ state: 'running', disk: null }));
    },
  },
  {
    name: 'an orphan outlives its deployment, can be attached again, and goes only when deleted',
    async run(operator) {
      await done(operator.deploy(manifest(WITH_DISK)));
      const [old] = await operator.instances();
      await done(operator.change({ type: 'delete-deployment' }));
      expect((await operator.hosts()).filter(({ used }) => used.disk > 0)).toMatchObject([
        { name: old!.host, vms: 0, used: { ram: 0, disk: 1024 } },
      ]);

      await done(operator.deploy(manifest(WITH_DISK)));
      const [fresh] = await operator.instances();
      await refused(operator.deleteDisk(fresh!.disk!), 'Only an orphan');
      await refused(
        operator.change({ type: 'attach-disk', group: 'web', instance: '0', disk: fresh!.disk! }),
        'Only an orphan',
      );
      await done(operator.change({ type: 'attach-disk', group: 'web', instance: '0', disk: old!.disk! }));
      expect(await operator.instances()).toMatchObject([
        { name: fresh!.name, disk: old!.disk, host: old!.host, state: 'running' },
      ]);
      expect(await during(operator, () => done(operator.deleteDisk(fresh!.disk!)))).toMatchObject([
        { action: 'delete-disk', disk: fresh!.disk },
      ]);
      expect(await operator.disks()).toMatchObject([{ id: old!.disk, orphaned_at: null }]);
    },
  },
  {
    name: 'an orphan in another zone is attached as a copy',
    async run(operator) {
      await done(operator.deploy(manifest(WITH_DISK)));
      const [old] = await operator.instances();
      await done(operator.deploy(manifest({ ...WITH_DISK, azs: ['z2'] })));
      const [moved] = await operator.instances();
      await done(operator.change({ type: 'attach-disk', group: 'web', instance: '0', disk: old!.disk! }));
      expect(await operator.instances()).toMatchObject([{ az: 'z2', state: 'running' }]);
      expect((await orphans(operator)).map(({ id }) => id).sort()).toEqual([old!.disk, moved!.disk].sort());
    },
  },
  {
    name: "another deployment's static IP is refused by name, and nothing starts",
    async run(operator) {
      const fixed = group({ networks: [{ name: 'default', static_ips: ['10.1.0.10'] }] });
      await done(operator.deploy(manifestOf([fixed])));
      const other = manifestOf([group({ name: 'first' }), fixed], { name: 'other' });
      expect(
        await during(operator, () => refused(operator.deploy(other), '10.1.0.10 is in use by shop/web/0')),
      ).toEqual([]);
      expect(await usedRam(operator)).toBe(512);
    },
  },
  {
    name: 'a cloud config may not drop what is in use, and a changed subnet reaches VMs at their next deploy',
    async run(operator) {
      const withDns = (dns: string) =>
        cloudConfig({ networks: [{ name: 'default', subnets: [{ range: '10.1.0.0/24', dns: [dns] }] }] });
      await done(operator.configure(withDns('10.0.0.53')));
      await done(operator.deploy(manifest()));
      await refused(operator.configure(cloudConfig({ vm_types: [] })), 'VM type small, used by shop/web');
      expect(await during(operator, () => done(operator.configure(withDns('10.0.0.54'))))).toEqual([]);
      expect(actions(await during(operator, () => done(operator.deploy(manifest()))))).toBe('stop start ready');
    },
  },
];
