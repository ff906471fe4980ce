import { cloudConfig, fileOf, vmType } from '@billet/testing/fixtures';
import fc from 'fast-check';
import { readCloudConfig } from './cloud-config';
import { cloudConfigFile } from './cloud-config-file';
import { cloudConfigDiff } from '../diff';
import { loadDocument } from '../document/document';

const read = (written: object) => readCloudConfig(loadDocument({ file: fileOf(written) })).config;

const awkward = fc.constantFrom('no', '1.10', '007', '~', 'a: b', '#1', '__proto__', '*x', 'zoné', "it's", '1e3', '<<');
const some = <T>(one: fc.Arbitrary<T>) => fc.option(one, { nil: undefined });
const ratios = some(fc.record({ cpu: some(fc.constantFrom(0.5, 4)), ram: some(fc.constantFrom(1, 1.15)) }));
const key = awkward.filter((one) => /^[\w.]+$/.test(one));
const pairs = fc
  .array(
    fc.tuple(
      key,
      awkward.filter((one) => one !== '<<'),
    ),
    { maxLength: 2 },
  )
  .map(Object.fromEntries);
const size = fc.record({ cpu: some(fc.constant(2)), ram: some(fc.constantFrom(1024, 1536)) });
const span = (low: number, high: number) =>
  fc.array(
    fc
      .tuple(fc.integer({ min: low, max: high }), fc.nat(20))
      .map(([from, more]) => `10.0.0.${from}-10.0.0.${Math.min(high, from + more)}`),
    { maxLength: 2 },
  );

const files = awkward.chain((zone) =>
  fc.record({
    azs: fc.constant([{ name: zone }, { name: 'z2' }]),
    vm_types: fc.array(fc.record({ name: awkward, cloud_properties: some(size), extra_specs: pairs }), {
      maxLength: 1,
    }),
    vm_extensions: fc.array(fc.record({ name: awkward, cloud_properties: some(size) }), { maxLength: 1 }),
    default_vm_size: some(size),
    disk_types: fc.array(fc.record({ name: awkward, disk_size: fc.nat(9) }), { maxLength: 1 }),
    networks: fc.tuple(
      fc.record({
        name: awkward,
        subnets: fc.tuple(
          fc.record({
            az: some(fc.constant(zone)),
            range: fc.constant('10.0.0.0/24'),
            gateway: some(fc.constantFrom('10.0.0.1', '10.0.0.110', '10.0.0.254')),
            dns: fc.constantFrom([], ['1.1.1.1']),
            bridge: some(fc.constant('br0')),
            reserved: span(0, 99),
            static: span(100, 255),
          }),
        ),
      }),
      fc.record({
        name: fc.constant('other'),
        type: fc.constantFrom('dynamic', 'vip'),
        subnets: fc.constantFrom([], [{ az: zone }]),
      }),
    ),
    aggregates: fc.array(
      fc.record({ name: awkward, hosts: fc.constantFrom([], ['1.10']), metadata: pairs, overcommit: ratios }),
      { maxLength: 1 },
    ),
    affinity_groups: fc.array(fc.record({ name: awkward, type: fc.constant('host-affinity'), strict: fc.boolean() }), {
      maxLength: 1,
    }),
    scheduler: some(
      fc.record({
        algorithm: some(fc.constantFrom('spread', 'pack')),
        seed: some(fc.nat(2)),
        filters: some(fc.constant(['RamFilter'])),
        max_attempts: some(fc.constantFrom(1, 3)),
        overcommit: ratios,
        reserved: some(size),
      }),
    ),
    health: some(fc.record({ host_timeout: fc.constantFrom('30s', '90s', '2m', '2500ms') })),
    quotas: fc.array(fc.record({ deployment: fc.constant('007'), instances: some(fc.nat(3)) }), { maxLength: 1 }),
  }),
);

it('reads back as the cloud config that it was written from', () => {
  fc.assert(
    fc.property(files, (written) => {
      const config = read(written);
      const again = readCloudConfig(loadDocument({ file: { name: 'again.yml', text: cloudConfigFile(config) } }));
      expect(again).toEqual({ config, warnings: [] });
    }),
    { seed: 1, numRuns: 300 },
  );
});

it('shows a change by the names of what it is in', () => {
  const sized = (ram: number) => read(cloudConfig({ vm_types: [vmType('tiny', 64), vmType('small', ram)] }));
  expect(cloudConfigDiff(sized(512), sized(768))).toEqual([
    '  vm_types:',
    '  - name: small',
    '    cloud_properties:',
    '-     ram: 512',
    '+     ram: 768',
  ]);
});
