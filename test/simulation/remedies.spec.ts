import type { Remedy } from '@billet/contracts';
import fc from 'fast-check';
import { done } from '../cases/case';
import { cloudConfig, fleet, group, host, manifest, manifestOf, vmType } from '../support/fixtures';
import { World } from '../support/world';

const ONE_HOST = fleet([host('a', 'z1', { ram: 10_240 })]);
const likeA = { cpu: 16, ram: 10_240, disk: 500_000 };
const quota = (limits: object) => cloudConfig({ quotas: [{ deployment: 'shop', ...limits }] });

it('offers the count and the hosts for nine VMs of 4 GiB on one host of 10 GiB', async () => {
  const world = await World.with(ONE_HOST);
  expect(await world.remedies(world.prepareDeploy(manifest({ instances: 9, vm_type: '4g' })))).toEqual({
    remedies: [
      { kind: 'lower-count', group: 'web', count: 2 },
      { kind: 'add-hosts', az: 'z1', count: 4, ...likeA },
    ],
    remedies_together: [],
  });
});

it('offers a host that is large enough, and no count, for a VM that no host can hold', async () => {
  const world = await World.with(ONE_HOST);
  const { remedies } = await world.remedies(world.prepareDeploy(manifest({ instances: 2, vm_type: '12g' })));
  expect(remedies).toEqual([{ kind: 'add-hosts', az: 'z1', count: 2, ...likeA, ram: 12_288 }]);
});

it('offers the whole quota for a scale, though the scheduler refuses one VM at a time', async () => {
  const world = await World.with(ONE_HOST, quota({ ram: 2048 }));
  await done(world.deploy(manifest()));
  expect((await world.remedies(world.prepareChange({ type: 'scale', group: 'web', count: 11 }))).remedies).toEqual([
    { kind: 'lower-count', group: 'web', count: 4 },
    { kind: 'raise-quota', resource: 'ram', to: 5632 },
  ]);
});

it('lists hosts and quota together where neither is enough', async () => {
  const world = await World.with(ONE_HOST, quota({ instances: 3 }));
  expect(await world.remedies(world.prepareDeploy(manifest({ instances: 5, vm_type: '4g' })))).toEqual({
    remedies: [{ kind: 'lower-count', group: 'web', count: 2 }],
    remedies_together: [
      { kind: 'raise-quota', resource: 'instances', to: 5 },
      { kind: 'add-hosts', az: 'z1', count: 2, ...likeA },
    ],
  });
});

it('offers no hosts that a VM could not use', async () => {
  const types = { vm_types: [vmType('small', 512, { extra_specs: { tier: 'prod' } })] };
  const world = await World.with(ONE_HOST, cloudConfig(types));
  expect(await world.remedies(world.prepareDeploy(manifest({ instances: 3 })))).toEqual({
    remedies: [],
    remedies_together: [],
  });
});

const zone = fc.constantFrom('z1', 'z2');
const limit = (least: number, most: number) =>
  fc.option(fc.integer({ min: least, max: most }), { nil: undefined, freq: 2 });
const situations = fc.record({
  hosts: fc.array(
    fc.record({ az: zone, ram: fc.constantFrom(5000, 8192, 10_240, 16_384), cpu: fc.constantFrom(1, 4) }),
    { minLength: 1, maxLength: 4 },
  ),
  algorithm: fc.constantFrom('spread', 'pack', 'first-fit'),
  quota: fc.record({ instances: limit(2, 12), ram: limit(4096, 40_000) }),
  groups: fc.array(
    fc.record({
      instances: fc.integer({ min: 1, max: 12 }),
      vm_type: fc.constantFrom('small', '4g', '6g'),
      azs: fc.constantFrom(['z1'], ['z1'], ['z2'], ['z1', 'z2']),
      persistent_disk: fc.constantFrom(0, 0, 1024),
      networks: fc.constantFrom([{ name: 'default' }], [{ name: 'default' }], [{ name: 'narrow' }]),
      affinity_groups: fc.constantFrom([], [], [], ['apart']),
      surge: fc.boolean(),
    }),
    { minLength: 1, maxLength: 2 },
  ),
  command: fc.constantFrom('first deploy', 'update', 'scale'),
});
type Situation = typeof situations extends fc.Arbitrary<infer One> ? One : never;

/** Changes the fleet file, the cloud config and the request as an operator would. */
async function staged(situation: Situation, remedies: readonly Remedy[]) {
  const groups = situation.groups.map((one, at) => group({ ...one, name: `g${at}` }));
  const hosts = situation.hosts.map(({ az, ...size }, at) => host(`h${at}`, az, size));
  const added = remedies.flatMap((one) =>
    one.kind === 'add-hosts'
      ? Array.from({ length: one.count }, (_, at) =>
          host(`added-${one.az}-${at}`, one.az, { cpu: one.cpu, ram: one.ram, disk: one.disk }),
        )
      : [],
  );
  const configWith = (limits: object) => ({ ...quota(limits), scheduler: { algorithm: situation.algorithm } });
  const world = await World.with(fleet([...hosts, ...added]), configWith(situation.quota));
  const names = added.map(({ name }) => name);
  if (added.length > 0) await done(world.maintain({ type: 'cordon', hosts: names }));
  const isNew = situation.command === 'first deploy';
  if (!isNew && !(await world.deploy(manifestOf(groups.map((one) => ({ ...one, instances: 1 }))))).ok) return null;
  if (added.length > 0) await done(world.maintain({ type: 'uncordon', hosts: names }));
  const raised = remedies.flatMap((one) => (one.kind === 'raise-quota' ? [[one.resource, one.to]] : []));
  await done(world.configure(configWith({ ...situation.quota, ...Object.fromEntries(raised) })));
  for (const one of remedies)
    if (one.kind === 'lower-count') groups.find(({ name }) => name === one.group)!.instances = one.count;
  const prepared =
    situation.command === 'scale'
      ? world.prepareChange({ type: 'scale', group: 'g0', count: groups[0]!.instances })
      : world.prepareDeploy(manifestOf(groups, { version: '2' }));
  return { world, prepared };
}

/** By carrying it out, and not by its plan. */
async function fits(situation: Situation, remedies: readonly Remedy[]) {
  const { world, prepared } = (await staged(situation, remedies))!;
  return world.send(prepared)().ok;
}

it('fits with any remedy that is offered, and not with one more instance, one host fewer or less quota', async () => {
  const kinds = new Set<string>();
  await fc.assert(
    fc.asyncProperty(situations, async (situation) => {
      const stage = await staged(situation, []);
      fc.pre(stage !== null);
      const { remedies, remedies_together: together } = await stage.world.remedies(stage.prepared);
      for (const remedy of remedies) {
        kinds.add(remedy.kind);
        const short =
          remedy.kind === 'raise-quota'
            ? { ...remedy, to: remedy.to - 1 }
            : { ...remedy, count: remedy.count + (remedy.kind === 'lower-count' ? 1 : -1) };
        expect([remedy, await fits(situation, [remedy]), await fits(situation, [short])]).toEqual([
          remedy,
          true,
          false,
        ]);
      }
      if (together.length === 0) return;
      kinds.add('together');
      expect([together, await fits(situation, together)]).toEqual([together, true]);
    }),
    { seed: Number(process.env.SIMULATION_SEED ?? 1), numRuns: Number(process.env.SIMULATION_RUNS ?? 50) },
  );
  expect([...kinds].sort()).toEqual(['add-hosts', 'lower-count', 'raise-quota', 'together']);
});
