import type { Image } from '@billet/contracts';
import { cloudConfig, fileOf } from '@billet/testing/fixtures';
import { readCloudConfig } from '../cloud-config/cloud-config';
import { manifestDiff } from '../diff';
import { loadDocument } from '../document/document';
import { readManifest } from './manifest';

const image = (os: string, version: string, virtualSize = 100): Image => ({
  os,
  version,
  virtualSize,
  sha256: 'a'.repeat(64),
  bytes: 1,
  format: 'qcow2',
  architecture: 'x86_64',
  hypervisor: null,
});

const base = cloudConfig();
const written = {
  ...base,
  vm_types: [
    ...base.vm_types,
    { name: 'bare' },
    { name: 'aws', cloud_properties: { instance_type: 'm5.large', ephemeral_disk: { size: 25000 } } },
  ],
  vm_extensions: [{ name: 'roomy', cloud_properties: { disk: 51200 } }],
  networks: [
    ...base.networks,
    { name: 'public', type: 'vip' },
    { name: 'only-z2', subnets: [{ az: 'z2', range: '10.7.0.0/24', static: ['10.7.0.5'] }] },
  ],
};
const CATALOG = {
  cloudConfig: readCloudConfig(loadDocument({ file: fileOf(written) })).config,
  images: [
    image('app', '1.10'),
    image('app', '1.9'),
    image('app', '1.1'),
    image('app', '2.0'),
    image('huge', '1', 9000),
    image('ubuntu-jammy', '1'),
  ],
};

const SHOP = `name: shop
stemcells:
- {alias: default, os: app, version: 1.10}
instance_groups:
- name: web
  instances: 2
  azs: [z1, z2]
  vm_type: small
  stemcell: default
  networks:
  - name: default
`;

const documentOf = (text: string) => loadDocument({ file: { name: 'shop.yml', text } });
const read = (text: string) => readManifest(documentOf(text), CATALOG);
const swapped = (from: string, to: string) => SHOP.replace(from, to);
const web = (text: string) => read(text).spec.groups[0]!;

describe('a fault names its file, line and cause', () => {
  it.each([
    [
      swapped('instances: 2', 'instances: -1'),
      'shop.yml:6: instance_groups/web/instances must be a whole number from 0 to 100,000, not "-1"',
    ],
    [swapped('instances: 2', 'instances: 010'), 'shop.yml:6: instance_groups/web/instances must be a whole number'],
    [swapped('  instances: 2\n', ''), 'shop.yml:5: instance_groups/web/instances is missing'],
    [
      swapped('instances: 2', 'instances: ((count))'),
      'shop.yml:6: instance_groups/web/instances needs the variable ((count))',
    ],
    [swapped('z2]', 'z9]'), 'shop.yml:7: instance_groups/web/azs/1 names an unknown zone, z9. There are: z1, z2, z3'],
    [swapped('z2]', 'z1]'), 'shop.yml:7: instance_groups/web/azs/1 repeats z1'],
    [swapped('small', 'smol'), 'shop.yml:8: instance_groups/web/vm_type names an unknown VM type, smol'],
    [swapped('1.10', '3'), 'shop.yml:3: stemcells/0/version names an unknown image, app/3'],
    [
      swapped('os: app, version: 1.10', 'os: huge, version: 1'),
      'shop.yml:8: instance_groups/web/vm_type gives a root disk of 2,048 MiB, and image huge/1 needs 9,000',
    ],
    [
      swapped('stemcell: default', 'stemcell: other'),
      'shop.yml:9: instance_groups/web/stemcell names an unknown stemcell alias',
    ],
    [
      swapped('- name: default', '- name: only-z2'),
      'shop.yml:11: instance_groups/web/networks/only-z2 has no subnet in zone z1',
    ],
    [swapped('- name: default', '- name: public'), 'shop.yml:11: instance_groups/web/networks/public is a vip network'],
    [swapped('name: shop', 'name: a.>'), 'shop.yml:1: name must be a name of letters'],
    [
      `${SHOP}  disruption_budjet: {min_available: 1}`,
      'shop.yml:12: disruption_budjet is not a key. Did you mean disruption_budget?',
    ],
    [`${SHOP}  sugre: true`, 'Did you mean surge?'],
    [
      `${SHOP}  disruption_budget: {min_available: 1, max_unavailable: 1}`,
      'shop.yml:12: instance_groups/web/disruption_budget needs min_available or max_unavailable, and not both',
    ],
    [`${SHOP}update: {max_in_flight: 0}`, 'shop.yml:12: update/max_in_flight must be a count of 1 or more'],
    [
      `${SHOP}update: {canary_watch_time: 9-1}`,
      'shop.yml:12: update/canary_watch_time must be milliseconds as LOW-HIGH',
    ],
    [`${SHOP}  health_check: {tcp: {port: 80}, interval: 5}`, 'interval must be a time with its unit'],
    [
      `${SHOP}  user_data: "echo ((password))"`,
      'shop.yml:12: instance_groups/web/user_data needs the variable ((password))',
    ],
    [
      `${SHOP}    static_ips: [10.1.0.10]`,
      'shop.yml:12: instance_groups/web/networks/default/static_ips has 1 static IP for 2 instances',
    ],
    [`${SHOP}    static_ips: [10.1.0.10, 10.1.0.99]`, 'has 10.1.0.99, which is not in a static range'],
    [
      `${SHOP}    static_ips: [10.1.0.10, 10.3.0.10]`,
      "has 10.3.0.10, which is in zone z3, which is not one of the group's zones",
    ],
    [`${SHOP}    static_ips: [10.1.0.10, 10.1.0.10]`, 'has 10.1.0.10, which web already has'],
    [
      `${SHOP}  affinity_groups: [together]`,
      'shop.yml:12: instance_groups/web/affinity_groups puts web on one host, by the strict group together, while they are spread over zones z1 and z2',
    ],
    [`${swapped('z1, z2', 'z1')}  affinity_groups: [together, apart]`, 'while the strict group apart keeps them apart'],
    ['', 'shop.yml:1: the file is empty'],
  ])('%#', (text, message) => {
    expect(() => read(text)).toThrow(message);
  });

  it('in the ops file that brought it', () => {
    const ops = [{ name: 'scale.yml', text: '\n- type: replace\n  path: /instance_groups/0/instances\n  value: many' }];
    expect(() => readManifest(loadDocument({ file: { name: 'shop.yml', text: SHOP }, ops }), CATALOG)).toThrow(
      /^scale\.yml:\d: instance_groups\/web\/instances/,
    );
  });

  it('for static IPs that disagree on the zone, while those that only differ in order are paired', () => {
    const second = {
      name: 'second',
      subnets: ['z1', 'z2'].map((az, i) => ({ az, range: `10.2${i}.0.0/24`, static: `10.2${i}.0.8/30` })),
    };
    const catalog = {
      ...CATALOG,
      cloudConfig: readCloudConfig(loadDocument({ file: fileOf({ ...base, networks: [...base.networks, second] }) }))
        .config,
    };
    const seats = (ips: string) =>
      readManifest(
        documentOf(`${SHOP}    static_ips: [10.1.0.10, 10.2.0.10]\n  - {name: second, static_ips: [${ips}]}`),
        catalog,
      ).spec.groups[0]!.seats;
    expect(seats('10.21.0.8, 10.20.0.8').map(({ ips, azs }) => [...ips.map(({ ip }) => ip), ...azs])).toEqual([
      ['10.1.0.10', '10.20.0.8', 'z1'],
      ['10.2.0.10', '10.21.0.8', 'z2'],
    ]);
    expect(() => seats('10.20.0.8/31')).toThrow(
      "shop.yml:13: instance_groups/web/networks/second/static_ips has no address to go with 10.2.0.10 in zone z2. An instance's static IPs must agree",
    );
  });
});

describe("BOSH's forms", () => {
  it.each([
    ['os: app, version: 1.10', 'app/1.10'],
    ['os: app, version: "1.1"', 'app/1.1'],
    ['os: app, version: latest', 'app/2.0'],
    ['os: app, version: 1.latest', 'app/1.10'],
    ['name: bosh-warden-boshlite-ubuntu-jammy-go_agent, version: 1', 'ubuntu-jammy/1'],
  ])('the stemcell {%s} is %s', (stemcell, expected) => {
    const { os, version } = web(swapped('os: app, version: 1.10', stemcell)).launch.image;
    expect(`${os}/${version}`).toBe(expected);
  });

  it.each([
    ['vm_resources: {cpu: 2, ram: 4_096, ephemeral_disk_size: 30_000}', { cpu: 2, ram: 4096, disk: 30000 }, 0],
    ['vm_type: small\n  vm_extensions: [roomy]', { cpu: 1, ram: 512, disk: 51200 }, 0],
    ['vm_type: aws', { cpu: 1, ram: 1024, disk: 25000 }, 1],
    ['vm_type: bare', { cpu: 1, ram: 1024, disk: 10240 }, 1],
  ])('%j gives its size, and a warning where one is assumed', (text, size, warnings) => {
    const manifest = read(swapped('vm_type: small', text));
    expect(manifest.spec.groups[0]!.launch.size).toEqual(size);
    expect(manifest.warnings).toHaveLength(warnings);
  });

  it("lets a group override single keys of the manifest's update block", () => {
    expect(
      web(
        `${SHOP}  update: {serial: no}\nupdate: {max_in_flight: 25%, canary_watch_time: 1000 - 30000, update_watch_time: 500}`,
      ).update,
    ).toMatchObject({
      serial: false,
      maxInFlight: { value: 25, percent: true },
      canaryWatch: { lowMs: 1000, highMs: 30000 },
      updateWatch: { lowMs: 500, highMs: 500 },
    });
  });

  it('hands jobs over as data, and says what it does not act on', () => {
    const { spec, texts, notes, warnings } =
      read(`${SHOP}  jobs: [{name: j, properties: {port: 80, a: ((made.ca)), b: ((forgotten))}}]
- {name: smoke, lifecycle: errand, vm_type: ((whatever))}
releases: []
variables: [{name: made, type: certificate}]
common: &common {}`);
    expect(spec.groups.map(({ name }) => name)).toEqual(['web']);
    expect(JSON.parse(texts.get(spec.groups[0]!.launch.guestData)!).jobs).toEqual([
      { name: 'j', properties: { port: 80, a: '((made.ca))', b: '((forgotten))' } },
    ]);
    expect(notes).toEqual([
      expect.stringContaining('does not compile BOSH releases'),
      'Accepted and not acted on: releases, variables.',
      expect.stringMatching(/--vars-store FILE generates them: made\.$/),
      'Errands are not started: smoke.',
    ]);
    expect(warnings.map(({ line, message }) => `${line} ${message}`).sort()).toEqual([
      expect.stringMatching(/^12 no value was given for \(\(forgotten\)\), \(\(whatever\)\)/),
      expect.stringMatching(/^16 common is neither BOSH's key nor Billet's/),
    ]);
  });
});

describe('the launch hash', () => {
  const hash = (text: string) => web(text).launch.hash;

  it.each(['  user_data: x', '  jobs: [{name: j}]', '  - name: wide', '  vm_extensions: [roomy]'])(
    'changes with %j',
    (more) => {
      expect(hash(SHOP + more)).not.toBe(hash(SHOP));
    },
  );

  it.each([
    '  health_check: {tcp: {port: 1}}',
    '  surge: true',
    '  affinity_groups: [apart]',
    '  ports: [22]',
    '  jobs: []',
  ])('stays with %j', (more) => {
    expect(hash(SHOP + more)).toBe(hash(SHOP));
  });
});

describe('secrets', () => {
  const withSecret = (secret: string) => `${SHOP}  user_data: ${secret}
  env: {bosh: {password: ${secret}}}
  jobs: [{name: j, properties: {list: [{name: ${secret}}], same: kept}}]
releases: [{name: r, url: "https://user:${secret}@example.com"}]
parked: ${secret}`;

  it('stay out of the spec that events hold', () => {
    expect(JSON.stringify(read(withSecret('hunter2')).spec)).not.toContain('hunter2');
  });

  it('are masked in a diff, which still shows where they changed', () => {
    const before = read(withSecret('hunter2'));
    const after = documentOf(withSecret('hunter3').replace('instances: 2', 'instances: 3'));
    const diff = manifestDiff(before.texts.get(before.hash)!, after);
    expect([...diff, ...manifestDiff(null, after)].join('\n')).not.toMatch(/hunter|kept/);
    expect(diff.slice(0, 6)).toEqual([
      '  instance_groups:',
      '  - name: web',
      '-   instances: 2',
      '+   instances: 3',
      '-   user_data: <redacted>',
      '+   user_data: <redacted>',
    ]);
    expect(diff).toContain('+       password: <redacted>');
  });
});
