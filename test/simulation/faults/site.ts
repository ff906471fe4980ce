import { cloudConfig, host, vmType, ZONES } from '../../support/fixtures';

/* The fleet that every seed runs on, and its cloud config. */

export const DEPLOYMENTS = ['shop', 'blog'] as const;
export type DeploymentName = (typeof DEPLOYMENTS)[number];

export const HOSTS = ['z1-a', 'z1-b', 'z1-c', 'z2-a', 'z2-b', 'z3-a', 'z3-b'];

const image = (version: string, bootMs: number, guest = 'healthy') => ({
  os: 'app',
  version,
  boot_ms: bootMs,
  migrate_ms: 2 * bootMs,
  guest,
  http_paths: ['/', '/health'],
});

export const FLEET = {
  hosts: [
    ...HOSTS.map((name) => host(name, name.slice(0, 2), { ram: 4096 })),
    host('broken', 'z1', { ram: 8192, fail_create: 'no space left' }),
  ],
  images: [
    image('1', 500),
    image('2', 2000),
    image('slow', 8000),
    image('once', 3000, 'signals-once'),
    image('failing', 2000, 'signals-failure'),
    image('silent', 500, 'silent'),
  ],
};

/** What an operator changes in the cloud config. A setting that is absent is as it was at the start. */
export interface Settings {
  readonly quota?: number;
  readonly ratio?: number;
  readonly subnets?: 'moved' | 'reserved' | 'no longer static';
  readonly smallRam?: number;
  readonly live?: boolean;
}

export const configOf = ({ quota, ratio = 1.5, subnets, smallRam = 512, live }: Settings) =>
  cloudConfig({
    vm_types: [vmType('small', smallRam), vmType('medium', 1536)],
    networks: [
      {
        name: 'default',
        subnets: ZONES.map((az, i) => {
          const prefix = `10.${i + 1}.${subnets === 'moved' ? 1 : 0}`;
          const reserved = subnets === 'reserved' ? [`${prefix}.2-${prefix}.4`] : [];
          return { az, range: `${prefix}.0/24`, gateway: `${prefix}.1`, reserved };
        }),
      },
      {
        name: 'wide',
        subnets: [
          {
            azs: ZONES,
            range: '10.9.0.0/24',
            gateway: '10.9.0.1',
            static: [`10.9.0.${subnets === 'no longer static' ? 12 : 10}-10.9.0.49`],
          },
        ],
      },
    ],
    storage_pools: [{ name: 'ceph', type: 'rbd', pool: 'billet' }],
    disk_types: [1024, 2048].map((size) => ({ name: `pooled-${size}`, disk_size: size, storage_pool: 'ceph' })),
    ...(live && { migration: { live, timeout: '12s' } }),
    scheduler: { overcommit: { ram: ratio } },
    quotas: quota === undefined ? [] : DEPLOYMENTS.map((deployment) => ({ deployment, instances: quota })),
  });
