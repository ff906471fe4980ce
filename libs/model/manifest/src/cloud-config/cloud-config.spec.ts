import { ipText } from '@billet/contracts';
import { readCloudConfig } from './cloud-config';
import { cloudConfigFile } from './cloud-config-file';
import { loadDocument } from '../document/document';
import { readFleetFile } from '../fleet-file';

const BASE = `azs: [{name: z1}, {name: no}]
networks:
- name: default
  subnets:
  - az: z1
    range: 10.0.0.0/24
    gateway: 10.0.0.1
`;

const documentOf = (text: string) => loadDocument({ file: { name: 'cloud.yml', text } });
const read = (text: string) => readCloudConfig(documentOf(text));

it('takes reserved and static ranges in every spelling, and always reserves the network, gateway and broadcast', () => {
  const [subnet] = read(
    `${BASE}    reserved: [10.0.0.2-10.0.0.3, 10.0.0.8 - 10.0.0.9, 10.0.0.20, 10.0.0.64/30]\n    static: 10.0.0.128/26`,
  ).config.networks[0]!.subnets;
  const shown = (ranges: number[][]) => ranges.map((range) => range.map((ip) => ipText(ip).slice(7)).join('-'));
  expect(shown(subnet!.reserved)).toEqual(['0-3', '8-9', '20-20', '64-67', '255-255']);
  expect(shown(subnet!.static)).toEqual(['128-191']);
});

it('keeps a zone called "no", fills in defaults, and takes Nova\'s names for filters', () => {
  const { config } = read(
    `${BASE}scheduler: {filters: [RamFilter, availability_zone], overcommit: {ram: 1.5}}\nhealth: {host_timeout: 1m}`,
  );
  expect(config).toMatchObject({
    azs: ['z1', 'no'],
    hostTimeoutMs: 60000,
    scheduler: {
      algorithm: 'spread',
      maxAttempts: 3,
      filters: ['Ram', 'AvailabilityZone'],
      overcommit: { cpu: 4, ram: 1.5, disk: 1 },
    },
  });
});

it('only warns of a variable in cloud properties that it does not use', () => {
  expect(read(`${BASE}    cloud_properties: {((key)): ((value))}`).warnings).toEqual([
    { file: 'cloud.yml', line: 8, message: expect.stringContaining('((key)), ((value))') },
  ]);
});

it.each([
  ['((servers))', []],
  ['[10.0.0.53, ((second))]', ['10.0.0.53']],
])('does without the DNS servers that %s leaves unset', (dns, expected) => {
  const { config, warnings } = read(`${BASE}    dns: ${dns}`);
  expect([config.networks[0]!.subnets[0]!.dns, warnings.length]).toEqual([expected, 1]);
});

it.each([
  [
    '    reserved: [10.0.1.1]',
    'cloud.yml:8: networks/default/subnets/0/reserved/0 has 10.0.1.1, which is outside 10.0.0.0/24',
  ],
  [
    '    static: [10.0.0.9-10.0.0.5]',
    'cloud.yml:8: networks/default/subnets/0/static/0 must be an IPv4 address, a CIDR, or FIRST - LAST',
  ],
  [
    '    reserved: [10.0.0.7]\n    static: [10.0.0.5-10.0.0.9]',
    'cloud.yml:9: networks/default/subnets/0/static/0 has 10.0.0.7, which is also reserved',
  ],
  ['    azs: [z1]', 'has both az and azs'],
  ['  - {az: z7, range: 10.0.1.0/24}', 'cloud.yml:8: networks/default/subnets/1/az names an unknown zone, z7'],
  ['  - {az: z1, range: 10.0.0.128/25}', 'cloud.yml:8: networks/default/subnets/1/range overlaps 10.0.0.0/24'],
  ['  - {az: z1, range: 10.0.1.0/24, gateway: 10.0.2.1}', 'gateway is not a host address in 10.0.1.0/24'],
  ['  - {az: z1, range: "fd00::/64"}', 'must be an IPv4 range'],
  ['- {name: default, type: dynamic}', 'cloud.yml:8: networks/default/name repeats default'],
  ['scheduler: {filters: [Ram, Numa]}', 'cloud.yml:8: scheduler/filters/1 must be one of Retry, Compute'],
  ['scheduler: {overcommit: {cpu: 0}}', 'cloud.yml:8: scheduler/overcommit/cpu must be a number above 0'],
  ['scheduler: {algorithm: best}', 'must be one of spread, pack, first-fit, random'],
  [
    'vm_types: [{name: a, extra_specs: {gpus: "=> 2"}}]',
    'cloud.yml:8: vm_types/a/extra_specs/gpus cannot be matched: "=>" is not an operator',
  ],
  [
    'vm_types: [{name: a, cloud_properties: {ram: 2GB}}]',
    'vm_types/a/cloud_properties/ram must be a whole number of MiB',
  ],
  ['aggregates: [{name: a, exclusive: true}]', 'is exclusive and has no metadata'],
])('refuses %j', (more, message) => {
  expect(() => read(BASE + more)).toThrow(message);
});

describe('a fleet file', () => {
  const RACK = 'hosts:\n- {name: rack, count: 2, az: z1, cpu: 1, ram: 1, disk: 1}\n';

  it('numbers counted hosts from 1', () => {
    expect(readFleetFile(documentOf(RACK)).hosts.map(({ facts }) => facts.name)).toEqual(['rack-1', 'rack-2']);
  });

  it('refuses two hosts of one name', () => {
    expect(() => readFleetFile(documentOf(`${RACK}- {name: rack-2, az: z1, cpu: 1, ram: 1, disk: 1}`))).toThrow(
      'cloud.yml:3: hosts/rack-2/name repeats rack-2',
    );
  });
});

describe('storage', () => {
  const POOL = 'storage_pools: [{name: ceph, type: rbd, pool: billet}]\n';

  it('puts a pool that names no zones in all of them, and writes it back', () => {
    const { config } = read(
      `${BASE}${POOL}disk_types: [{name: a, disk_size: 1024, storage_pool: ceph}]\nbackup_store: {url: "s3://abc/d/"}`,
    );
    expect(config).toMatchObject({
      storagePools: [{ pool: 'billet', azs: ['z1', 'no'] }],
      backupStore: { url: 's3://abc/d' },
    });
    expect(read(cloudConfigFile(config)).config).toEqual(config);
  });

  it.each([
    [`${POOL}disk_types: [{name: a, disk_size: 1, storage_pool: cehp}]`, /cloud.yml:9.*storage_pool.*cehp/],
    [POOL.replace('billet', 'a/b@c'), /cloud.yml:8.*Ceph pool's name/],
    [POOL.replace('}', ', azs: [z9]}'), /cloud.yml:8.*z9/],
    [POOL.replace('}', '}, {name: b, type: rbd, pool: billet}'), /cloud.yml:8.*billet/],
    ['backup_store: {url: "s3://key:secret@abc/d"}', /^(?!.*secret).*no keys in it/],
    ['backup_store: {url: "s3://abc", endpoint: "https://key:secret@s3.test"}', /^(?!.*secret).*"https:..…@s3.test"/],
    ['backup_store: {url: "s3://abc", endpoint: "https://s3.test/?token=secret"}', /^(?!.*secret).*no keys or path/],
  ])('refuses %s', (text, message) => expect(() => read(BASE + text)).toThrow(message));
});
