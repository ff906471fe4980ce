/* Small files for tests, as objects. JSON is YAML, so they go through the same reader as a user's files. */

export const ZONES = ['z1', 'z2', 'z3'];

export const host = (name: string, az: string, more: object = {}) => ({
  name,
  az,
  cpu: 16,
  ram: 32768,
  disk: 500000,
  ...more,
});

const twoPerZone = () => ZONES.flatMap((az) => [host(`${az}-a`, az), host(`${az}-b`, az)]);

export const fleet = (hosts: object[] = twoPerZone()) => ({
  hosts,
  images: [
    ...['1', '2', '3'].map((version) => ({ os: 'app', version, boot_ms: 20 })),
    { os: 'app', version: 'slow', boot_ms: 4000 },
    { os: 'app', version: 'sick', guest: 'unhealthy', boot_ms: 20 },
    { os: 'app', version: 'silent', guest: 'silent', boot_ms: 20 },
    { os: 'app', version: 'failing', guest: 'signals-failure', boot_ms: 20 },
  ],
});

export const vmType = (name: string, ram: number, more: object = {}) => ({
  name,
  cloud_properties: { cpu: 1, ram, disk: 2048 },
  ...more,
});

export const cloudConfig = (more: object = {}) => ({
  azs: ZONES.map((name) => ({ name })),
  vm_types: [vmType('small', 512), vmType('4g', 4096), vmType('6g', 6144), vmType('12g', 12288)],
  disk_types: [{ name: 'default', disk_size: 1024 }],
  networks: [
    {
      name: 'default',
      subnets: ZONES.map((az, i) => ({
        az,
        range: `10.${i + 1}.0.0/16`,
        gateway: `10.${i + 1}.0.1`,
        static: [`10.${i + 1}.0.10-10.${i + 1}.0.19`],
      })),
    },
    {
      name: 'wide',
      subnets: [{ azs: ZONES, range: '10.9.0.0/24', gateway: '10.9.0.1', static: ['10.9.0.10-10.9.0.19'] }],
    },
    { name: 'narrow', subnets: [{ azs: ZONES, range: '10.8.0.0/29', gateway: '10.8.0.1' }] },
    { name: 'anywhere', type: 'dynamic' },
  ],
  affinity_groups: [
    { name: 'apart', type: 'host-anti-affinity', strict: true },
    { name: 'together', type: 'host-affinity', strict: true },
    { name: 'shy', type: 'host-anti-affinity', strict: false },
    { name: 'close', type: 'host-affinity', strict: false },
  ],
  ...more,
});

export const POOLED_CONFIG = cloudConfig({
  health: { host_timeout: '5s' },
  storage_pools: [{ name: 'ceph', type: 'rbd', pool: 'billet', azs: ['z1', 'z2'] }],
  disk_types: [1024, 2048].map((size) => ({ name: `pooled-${size}`, disk_size: size, storage_pool: 'ceph' })),
});

export const group = (more: object = {}) => ({
  name: 'web',
  instances: 1,
  azs: ['z1'],
  vm_type: 'small',
  stemcell: 'default',
  networks: [{ name: 'default' }],
  ...more,
});

export const manifestOf = (
  groups: object[],
  { version = '1', ...more }: { version?: string; name?: string; update?: object } = {},
) => ({ name: 'shop', stemcells: [{ alias: 'default', os: 'app', version }], instance_groups: groups, ...more });

/** A manifest of one group. */
export const manifest = (fields: object = {}, version = '1') => manifestOf([group(fields)], { version });

export const fileOf = (value: object, name = 'file.yml') => ({ name, text: JSON.stringify(value, null, 1) });
