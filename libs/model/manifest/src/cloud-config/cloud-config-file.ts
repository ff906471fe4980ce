import {
  canonical,
  cidrOf,
  type CloudConfig,
  EMPTY_CLOUD_CONFIG,
  ipNumber,
  type IpRange,
  ipText,
  type MigrationSettings,
  type Network,
  type Subnet,
} from '@billet/contracts';
import ms from 'ms';
import { stringify } from 'yaml';

/* A cloud config, written back as a file. Only what Billet acts on is stored, so the file holds no secrets. */

/** Leaves out the fields that are empty, or that have their default value. */
function said(fields: Record<string, unknown>, defaults: Record<string, unknown> = {}): Record<string, unknown> {
  const isEmpty = (value: unknown): boolean =>
    value == null ||
    (value instanceof Map ? value.size === 0 : typeof value === 'object' && Object.keys(value).length === 0);
  const isDefault = (key: string, value: unknown): boolean =>
    key in defaults && canonical(value) === canonical(defaults[key]);
  return Object.fromEntries(Object.entries(fields).filter(([key, value]) => !isEmpty(value) && !isDefault(key, value)));
}

const rangeText = ([first, last]: IpRange): string =>
  first === last ? ipText(first) : `${ipText(first)}-${ipText(last)}`;

const without = (ranges: readonly IpRange[], ip: number): IpRange[] =>
  ranges
    .flatMap(([first, last]): IpRange[] => [
      [first, Math.min(last, ip - 1)],
      [Math.max(first, ip + 1), last],
    ])
    .filter(([first, last]) => first <= last);

function subnetOf(subnet: Subnet): object {
  const { azs, range, gateway, dns, bridge } = subnet;
  // The network, broadcast and gateway addresses are left out. Reading reserves them again, and written out they would
  // clash with a static range that spans them.
  const implied = [...range, ...(gateway === null ? [] : [ipNumber(gateway)])];
  const reserved = implied.reduce(without, subnet.reserved).map(rangeText);
  return said({ azs, range: cidrOf(subnet), gateway, dns, bridge, reserved, static: subnet.static.map(rangeText) });
}

const networkOf = ({ name, type, azs, subnets }: Network): object =>
  said({ name, type, subnets: type === 'manual' ? subnets.map(subnetOf) : azs.length > 0 ? [{ azs }] : [] });

/** A duration in words, or in milliseconds where `ms` would round it. */
const durationText = (time: number): string => (ms(ms(time) as ms.StringValue) === time ? ms(time) : `${time}ms`);

const migrationOf = ({ live, maxPauseMs, perHost, timeoutMs }: MigrationSettings): object => ({
  live,
  max_pause: durationText(maxPauseMs),
  per_host: perHost,
  timeout: durationText(timeoutMs),
});

export function cloudConfigFile(config: CloudConfig): string {
  const defaults = EMPTY_CLOUD_CONFIG;
  const { maxAttempts, overcommit, reserved, ...scheduler } = config.scheduler;
  const file = {
    azs: config.azs.map((name) => ({ name })),
    networks: config.networks.map(networkOf),
    ...said({
      vm_types: config.vmTypes.map(({ name, size, extraSpecs }) =>
        said({ name, cloud_properties: size, extra_specs: new Map(extraSpecs) }),
      ),
      vm_extensions: config.vmExtensions.map(({ name, size }) => said({ name, cloud_properties: size })),
      default_vm_size: said(config.defaultSize, defaults.defaultSize),
      disk_types: config.diskTypes.map(({ name, size, storagePool }) =>
        said({ name, disk_size: size, storage_pool: storagePool }),
      ),
      storage_pools: config.storagePools?.map(({ name, pool, azs }) => ({ name, type: 'rbd', pool, azs })),
      aggregates: config.aggregates.map((one) =>
        said({ ...one, metadata: new Map(one.metadata) }, { exclusive: false }),
      ),
      affinity_groups: config.affinityGroups,
      scheduler: said(
        {
          ...scheduler,
          max_attempts: maxAttempts,
          overcommit: said(overcommit, defaults.scheduler.overcommit),
          reserved: said(reserved, defaults.scheduler.reserved),
        },
        { ...defaults.scheduler, max_attempts: defaults.scheduler.maxAttempts },
      ),
      health:
        config.hostTimeoutMs === defaults.hostTimeoutMs ? null : { host_timeout: durationText(config.hostTimeoutMs) },
      migration: config.migration && migrationOf(config.migration),
      backup_store: config.backupStore,
      // An empty list allows nothing, so it is kept.
      teams: config.teams?.map(({ name, networks, vmTypes, diskTypes, backends }) => ({
        name,
        networks,
        vm_types: vmTypes,
        disk_types: diskTypes,
        backends,
      })),
      quotas: [
        ...config.quotas.map(({ deployment, ...limits }) => ({ deployment, ...limits })),
        ...(config.teams ?? []).flatMap(({ name, quota }) => (quota ? { team: name, ...quota } : [])),
      ],
    }),
  };
  return stringify(file, { compat: 'yaml-1.1', indentSeq: false, lineWidth: 0, aliasDuplicateObjects: false });
}
