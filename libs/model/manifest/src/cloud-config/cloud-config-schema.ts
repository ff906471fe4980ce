import { quotaSchema, teamSchema } from './teams';
import { backupStoreSchema, storagePoolSchema } from './storage';
import { ALGORITHMS, EMPTY_CLOUD_CONFIG, MIGRATION_DEFAULTS } from '@billet/contracts';
import { FILTERS } from '@billet/placement';
import { networkSchema } from './networks';
import {
  cores,
  duration,
  field,
  flag,
  integer,
  label,
  list,
  listOrOne,
  maybe,
  mebibytes,
  name,
  oneOf,
  or,
  pairs,
  ratio,
} from '../schema/fields';
import { section } from '../schema/sections';

const filterNames = FILTERS.map((filter) => filter.name);

/** Nova's class names, which end in "Filter", are taken too. */
const filter = field(`one of ${filterNames.join(', ')}`, (text) =>
  filterNames.find(
    (one) =>
      one.toLowerCase() ===
      text
        .trim()
        .toLowerCase()
        .replace(/[-_]|filter$/g, ''),
  ),
);

const sized = maybe(section({ size: maybe(mebibytes(1)) }, { ignored: 'any' }));

const cloudProperties = maybe(
  section(
    { cpu: maybe(cores), ram: maybe(mebibytes(1)), disk: maybe(mebibytes(1)), ephemeral_disk: sized, root_disk: sized },
    { ignored: 'any' },
  ),
);

const overcommit = maybe(section({ cpu: maybe(ratio), ram: maybe(ratio), disk: maybe(ratio) }));

export const cloudConfigFileSchema = section(
  {
    azs: list(section({ name: label }, { under: 'azs', ignored: ['cloud_properties', 'cpi'] })),
    vm_types: or(list(section({ name: label, cloud_properties: cloudProperties, extra_specs: or(pairs, []) })), []),
    vm_extensions: or(list(section({ name: label, cloud_properties: cloudProperties })), []),
    default_vm_size: maybe(section({ cpu: maybe(cores), ram: maybe(mebibytes(1)), disk: maybe(mebibytes(1)) })),
    disk_types: or(
      list(
        section(
          { name: label, disk_size: mebibytes(0), storage_pool: maybe(label) },
          { under: 'disk_types', ignored: ['cloud_properties'] },
        ),
      ),
      [],
    ),
    networks: list(networkSchema),
    aggregates: or(
      list(
        section({
          name: label,
          hosts: or(listOrOne(name), []),
          metadata: or(pairs, []),
          exclusive: or(flag, false),
          overcommit,
        }),
      ),
      [],
    ),
    affinity_groups: or(
      list(section({ name: label, type: oneOf(['host-affinity', 'host-anti-affinity']), strict: or(flag, true) })),
      [],
    ),
    scheduler: maybe(
      section({
        algorithm: maybe(oneOf(ALGORITHMS)),
        seed: maybe(integer(0, 2 ** 32)),
        filters: maybe(list(filter)),
        max_attempts: maybe(integer(1, 100)),
        overcommit,
        reserved: maybe(section({ cpu: maybe(integer(0, 4096)), ram: maybe(mebibytes(0)), disk: maybe(mebibytes(0)) })),
      }),
    ),
    health: maybe(section({ host_timeout: or(duration(2000), EMPTY_CLOUD_CONFIG.hostTimeoutMs) })),
    migration: maybe(
      section({
        live: or(flag, MIGRATION_DEFAULTS.live),
        max_pause: or(duration(10), MIGRATION_DEFAULTS.maxPauseMs),
        per_host: or(integer(1, 100), MIGRATION_DEFAULTS.perHost),
        timeout: or(duration(1000), MIGRATION_DEFAULTS.timeoutMs),
      }),
    ),
    storage_pools: or(list(storagePoolSchema), []),
    backup_store: maybe(backupStoreSchema),
    teams: or(list(teamSchema), []),
    quotas: or(list(quotaSchema), []),
  },
  { ignored: ['compilation'] },
);
