import { z } from 'zod';
import { poolNameSchema } from '../messages/pools';
import { networkSchema } from './addresses';
import { countSchema, hashSchema, labelSchema, nameSchema } from './names';

/** Cores, and MiB of memory and root disk. */
export const sizeSchema = z.object({ cpu: countSchema, ram: countSchema, disk: countSchema });
export type Size = z.infer<typeof sizeSchema>;
export const RESOURCES = ['cpu', 'ram', 'disk'] as const;
export type Resource = (typeof RESOURCES)[number];

export const imageSchema = z.object({
  os: labelSchema,
  version: labelSchema,
  sha256: hashSchema,
  bytes: countSchema,
  /** MiB that the guest sees, which is the smallest root disk that it can have. */
  virtualSize: countSchema,
  format: labelSchema,
  architecture: labelSchema,
  hypervisor: labelSchema.nullable(),
});
export type Image = z.infer<typeof imageSchema>;
export const imageName = (image: Pick<Image, 'os' | 'version'>): string => `${image.os}/${image.version}`;

/** A map as a list of pairs, because its keys are users' text and could be `__proto__`. */
export const pairsSchema = z.array(z.tuple([z.string(), z.string()]));
export type Pairs = z.infer<typeof pairsSchema>;

const ratiosSchema = z.object({ cpu: z.number(), ram: z.number(), disk: z.number() });

export const affinityGroupSchema = z.object({
  name: labelSchema,
  type: z.enum(['host-affinity', 'host-anti-affinity']),
  strict: z.boolean(),
});
export type AffinityGroup = z.infer<typeof affinityGroupSchema>;

const aggregateSchema = z.object({
  name: labelSchema,
  hosts: z.array(z.string()),
  metadata: pairsSchema,
  exclusive: z.boolean(),
  overcommit: ratiosSchema.partial(),
});
export type Aggregate = z.infer<typeof aggregateSchema>;

export const quotaSchema = z.object({ instances: countSchema, cpu: countSchema, ram: countSchema }).partial();
export type Quota = z.infer<typeof quotaSchema>;
/** `disk` is the MiB of all of a team's persistent disks, orphans included. */
export const teamQuotaSchema = quotaSchema.extend({ disk: countSchema.optional() });
export type TeamQuota = z.infer<typeof teamQuotaSchema>;
export const quotaResourceSchema = teamQuotaSchema.keyof();

const granted = z.array(labelSchema).optional();
/** What a team's deployments may use. A list that is absent allows all. */
const teamSchema = z.object({
  name: nameSchema,
  networks: granted,
  vmTypes: granted,
  diskTypes: granted,
  backends: granted,
  quota: teamQuotaSchema.optional(),
});
export type Team = z.infer<typeof teamSchema>;

export const ALGORITHMS = ['spread', 'pack', 'first-fit', 'random'] as const;
export type Algorithm = (typeof ALGORITHMS)[number];

export const migrationSettingsSchema = z.object({
  live: z.boolean(),
  maxPauseMs: countSchema,
  /** How many migrations one host may be the source or the target of at once. */
  perHost: countSchema,
  timeoutMs: countSchema,
});
export type MigrationSettings = z.infer<typeof migrationSettingsSchema>;

export const MIGRATION_DEFAULTS: MigrationSettings = { live: false, maxPauseMs: 300, perHost: 2, timeoutMs: 1_800_000 };

/** `url` is s3://BUCKET/PREFIX, or a folder's absolute path. `endpoint` is for an S3 server other than Amazon's. */
const backupStoreSchema = z.object({ url: z.string(), endpoint: z.string().optional(), region: z.string().optional() });
export type BackupStoreSettings = z.infer<typeof backupStoreSchema>;

/** `pool` is its name in Ceph, and `azs` are the zones whose hosts may use it. */
const storagePoolSchema = z.object({ name: labelSchema, pool: poolNameSchema, azs: z.array(labelSchema) });
export type StoragePool = z.infer<typeof storagePoolSchema>;

/** A cloud config after checking. It keeps only what Billet acts on, so it holds no secrets. */
export const cloudConfigSchema = z.object({
  azs: z.array(labelSchema),
  vmTypes: z.array(z.object({ name: labelSchema, size: sizeSchema.partial(), extraSpecs: pairsSchema })),
  vmExtensions: z.array(z.object({ name: labelSchema, size: sizeSchema.partial() })),
  defaultSize: sizeSchema,
  diskTypes: z.array(z.object({ name: labelSchema, size: countSchema, storagePool: labelSchema.optional() })),
  networks: z.array(networkSchema),
  aggregates: z.array(aggregateSchema),
  affinityGroups: z.array(affinityGroupSchema),
  quotas: z.array(quotaSchema.extend({ deployment: z.string() })),
  scheduler: z.object({
    algorithm: z.enum(ALGORITHMS),
    seed: countSchema,
    filters: z.array(z.string()),
    maxAttempts: countSchema,
    overcommit: ratiosSchema,
    reserved: sizeSchema,
  }),
  hostTimeoutMs: countSchema,
  /** Left out if the file has no such section, so that an earlier version's config still equals today's. */
  migration: migrationSettingsSchema.optional(),
  backupStore: backupStoreSchema.optional(),
  storagePools: z.array(storagePoolSchema).optional(),
  teams: z.array(teamSchema).optional(),
});
export type CloudConfig = z.infer<typeof cloudConfigSchema>;

/** What applies until a cloud config says otherwise. */
export const EMPTY_CLOUD_CONFIG: CloudConfig = {
  azs: [],
  vmTypes: [],
  vmExtensions: [],
  defaultSize: { cpu: 1, ram: 1024, disk: 10_240 },
  diskTypes: [],
  networks: [],
  aggregates: [],
  affinityGroups: [],
  quotas: [],
  scheduler: {
    algorithm: 'spread',
    seed: 0,
    filters: [],
    maxAttempts: 3,
    overcommit: { cpu: 4, ram: 1, disk: 1 },
    reserved: { cpu: 0, ram: 0, disk: 0 },
  },
  hostTimeoutMs: 30_000,
};

/** What a manifest is checked against: the cloud config, and the images in the order of their upload. */
export const catalogSchema = z.object({ cloudConfig: cloudConfigSchema.nullable(), images: z.array(imageSchema) });
export type Catalog = z.infer<typeof catalogSchema>;

export const teamIn = (config: CloudConfig | null, name: string | null | undefined): Team | undefined =>
  config?.teams?.find((team) => team.name === name);
