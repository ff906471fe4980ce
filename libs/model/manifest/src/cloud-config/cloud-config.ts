import {
  type CloudConfig,
  EMPTY_CLOUD_CONFIG,
  type MigrationSettings,
  type Problem,
  type Size,
} from '@billet/contracts';
import { extraSpecFault } from '@billet/placement';
import type { z } from 'zod';
import { cloudConfigFileSchema } from './cloud-config-schema';
import type { Document } from '../document/document';
import { networkOf } from './networks';
import { given } from '../schema/fields';
import { Reader } from '../schema/reader';
import { lookUp, requireUnique } from '../schema/references';
import { warnOfUnset } from '../deployment/unset';
import { storagePoolsOf } from './storage';
import { checkTeams, deploymentQuotasOf, teamsOf } from './teams';

type Written = z.infer<typeof cloudConfigFileSchema>;

/** A VM has one root disk, so where a cloud gives it a root and an ephemeral disk, it gets room for both. */
function sizeOf(properties: Written['vm_types'][number]['cloud_properties']): Partial<Size> {
  const split = (properties?.root_disk?.size ?? 0) + (properties?.ephemeral_disk?.size ?? 0);
  return given({
    cpu: properties?.cpu,
    ram: properties?.ram,
    disk: properties?.disk ?? (split > 0 ? split : undefined),
  });
}

function migrationOf(written: NonNullable<Written['migration']>): MigrationSettings {
  const { live, max_pause: maxPauseMs, per_host: perHost, timeout: timeoutMs } = written;
  return { live, maxPauseMs, perHost, timeoutMs };
}

function check(reader: Reader, written: Written): void {
  for (const key of [
    'azs',
    'vm_types',
    'vm_extensions',
    'disk_types',
    'networks',
    'aggregates',
    'affinity_groups',
  ] as const) {
    requireUnique(
      reader,
      written[key].map(({ name }) => name),
      (position) => [key, position, 'name'],
    );
  }
  checkTeams(reader, written);
  requireUnique(reader, written.scheduler?.filters ?? [], (position) => ['scheduler', 'filters', position]);
  written.vm_types.forEach(({ extra_specs: specs }, position) => {
    for (const [key, requirement] of specs) {
      const fault = extraSpecFault(key, requirement);
      if (fault !== null) reader.fail(['vm_types', position, 'extra_specs', key], `cannot be matched: ${fault}`);
    }
  });
  written.aggregates.forEach(({ exclusive, metadata }, position) => {
    if (exclusive && metadata.length === 0)
      reader.fail(['aggregates', position], 'is exclusive and has no metadata, so no VM type could ask for it');
  });
}

export function readCloudConfig(document: Document): { config: CloudConfig; warnings: Problem[] } {
  const reader = new Reader(document);
  const written = reader.read(cloudConfigFileSchema);
  check(reader, written);
  const azs = written.azs.map(({ name }) => name);
  const networks = written.networks.map((network, position) => networkOf(reader, ['networks', position], network, azs));
  const storagePools = storagePoolsOf(reader, written.storage_pools, azs);
  written.disk_types.forEach(({ storage_pool: pool }, position) => {
    if (pool !== undefined)
      lookUp(reader, ['disk_types', position, 'storage_pool'], pool, 'storage pool', storagePools);
  });
  reader.stopIfFailed();
  warnOfUnset(reader, document.unset);

  const defaults = EMPTY_CLOUD_CONFIG;
  const { max_attempts: maxAttempts, overcommit, reserved, ...scheduler } = given(written.scheduler);
  const config: CloudConfig = {
    azs,
    vmTypes: written.vm_types.map((type) => ({
      name: type.name,
      size: sizeOf(type.cloud_properties),
      extraSpecs: type.extra_specs,
    })),
    vmExtensions: written.vm_extensions.map(({ name, cloud_properties: properties }) => ({
      name,
      size: sizeOf(properties),
    })),
    defaultSize: { ...defaults.defaultSize, ...given(written.default_vm_size) },
    diskTypes: written.disk_types.map(({ name, disk_size: size, storage_pool: storagePool }) => ({
      name,
      size,
      ...given({ storagePool }),
    })),
    networks,
    aggregates: written.aggregates.map((aggregate) => ({ ...aggregate, overcommit: given(aggregate.overcommit) })),
    affinityGroups: written.affinity_groups,
    quotas: deploymentQuotasOf(written),
    scheduler: {
      ...defaults.scheduler,
      ...given({ ...scheduler, maxAttempts }),
      overcommit: { ...defaults.scheduler.overcommit, ...given(overcommit) },
      reserved: { ...defaults.scheduler.reserved, ...given(reserved) },
    },
    hostTimeoutMs: written.health?.host_timeout ?? defaults.hostTimeoutMs,
    ...(written.migration && { migration: migrationOf(written.migration) }),
    ...(written.teams.length > 0 && { teams: teamsOf(written) }),
    ...(storagePools.length > 0 && { storagePools }),
    ...(written.backup_store && { backupStore: { ...given(written.backup_store), url: written.backup_store.url } }),
  };
  return { config, warnings: reader.warnings };
}
