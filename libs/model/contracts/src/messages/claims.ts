import { z } from 'zod';
import { addressSchema } from '../specs/addresses';
import { pairsSchema, quotaResourceSchema, sizeSchema } from '../specs/cloud-config';
import { countSchema, ipSchema, labelSchema, nameSchema } from '../specs/names';
import { hardwareSchema } from './migrations';
import { poolNameSchema } from './pools';

/** What the VMs of one group have in common when they ask for a host. */
export const shapeSchema = z.object({
  group: nameSchema,
  size: sizeSchema,
  image: z.object({ format: labelSchema, architecture: labelSchema, hypervisor: labelSchema.nullable() }),
  networks: z.array(labelSchema),
  extraSpecs: pairsSchema,
  affinityGroups: z.array(labelSchema),
  /** Present if the host has to enforce ingress rules. */
  ingress: z.literal(true).optional(),
});
export type Shape = z.infer<typeof shapeSchema>;

/** For a disk in a storage pool, `host` is only the one that had it last. */
export const diskRefSchema = z.object({
  id: nameSchema,
  host: nameSchema,
  size: countSchema,
  pool: poolNameSchema.optional(),
});
export type DiskRef = z.infer<typeof diskRefSchema>;

export const inPool = (pool: string | undefined): Pick<DiskRef, 'pool'> => (pool === undefined ? {} : { pool });

export const diskRefOf = ({ id, host, size, pool }: DiskRef): DiskRef => ({ id, host, size, ...inPool(pool) });

/** The disk, if it is one that ties its instance to a host. */
export const ifLocal = <T extends Pick<DiskRef, 'pool'>>(disk: T | null | undefined): T | null =>
  disk && disk.pool === undefined ? disk : null;

export const diskRequestSchema = z.object({
  id: nameSchema,
  size: countSchema,
  /** The disk does not exist yet. */
  fresh: z.boolean(),
  /** For a fresh disk: the disk that it starts as a copy of. */
  copyOf: diskRefSchema.nullable(),
  /** For a fresh disk: the snapshot that it is restored from. */
  snapshot: nameSchema.optional(),
  pool: poolNameSchema.optional(),
});
export type DiskRequest = z.infer<typeof diskRequestSchema>;

export const isEmptyDisk = (disk: Omit<DiskRequest, 'id'> | null): boolean =>
  disk !== null && disk.fresh && disk.copyOf === null && disk.snapshot === undefined;

/** Makes a claim that of a migration: room for a running VM and its disk on a second host, with no addresses. */
const migrationClaimSchema = z.object({
  diskSize: countSchema,
  /** The pool that has the VM's disk, which is then not copied. */
  pool: poolNameSchema.optional(),
  hardware: hardwareSchema,
  /** The only host that will do. */
  to: nameSchema.optional(),
});

export const claimRequestSchema = z.object({
  /** The VM's id is its claim's id. */
  vm: nameSchema,
  instance: nameSchema,
  index: countSchema,
  az: labelSchema,
  /** Other zones to try, in order, if `az` has no room. */
  elsewhere: z.array(labelSchema).default([]),
  /** A VM that stops before this one starts, so its room, addresses and disk count as free. */
  after: nameSchema.nullable(),
  /** A VM that this one replaces, though both run for a while. */
  beside: nameSchema.nullable(),
  /** Hosts that already failed this instance. */
  avoid: z.array(nameSchema),
  /** The host that the instance is being evicted from. */
  leaves: nameSchema.optional(),
  /** A static IP is required. Any other IP is one that the instance had before, and is only preferred. */
  ips: z.array(z.object({ network: labelSchema, ip: ipSchema, static: z.boolean() })),
  disk: diskRequestSchema.nullable(),
  /** What the instance already holds and hands on to this VM. Limits apply only to what the VM takes beyond that. */
  keeps: z.object({ size: sizeSchema.nullable(), addresses: z.array(addressSchema) }).optional(),
  /** If present, `vm` is a migration's id, and `beside` is the VM that migrates. */
  migration: migrationClaimSchema.optional(),
});
export type ClaimRequest = z.infer<typeof claimRequestSchema>;

const placeSchema = z.object({ vm: nameSchema, host: nameSchema, addresses: z.array(addressSchema) });

/** `az` is given where the request let the scheduler choose. */
export const grantSchema = placeSchema.extend({ az: labelSchema.optional() });
export type Grant = z.infer<typeof grantSchema>;

export const claimSchema = claimRequestSchema
  .omit({ az: true, elsewhere: true, ips: true, keeps: true })
  .extend(placeSchema.shape);
export type GrantedClaim = z.infer<typeof claimSchema>;

export const diskSchema = diskRefSchema.extend({
  deployment: nameSchema,
  group: nameSchema,
  instance: nameSchema,
  orphanedAt: countSchema.nullable(),
  deleting: z.boolean(),
});
export type Disk = z.infer<typeof diskSchema>;

export const funnelSchema = z.array(
  z.object({ filter: z.string(), removed: countSchema, nearest: z.array(z.string()) }),
);
export type Funnel = z.infer<typeof funnelSchema>;

export const overQuotaSchema = z.object({
  resource: quotaResourceSchema,
  limit: countSchema,
  needed: countSchema,
  /** Present if the quota is a team's, and not the deployment's own. */
  team: nameSchema.optional(),
});
export type OverQuota = z.infer<typeof overQuotaSchema>;

export const refusalSchema = z.discriminatedUnion('code', [
  z.object({
    code: z.literal('no-host'),
    az: labelSchema,
    hosts: countSchema,
    funnel: funnelSchema,
    /** VMs of the same all-or-nothing batch that did fit, and whose room the figures count as used. */
    fitted: countSchema,
    /** What would let this one VM be placed. A plan has remedies for the whole request. */
    remedy: z.string().nullable(),
  }),
  z.object({ code: z.literal('subnet-full'), network: labelSchema, az: labelSchema, subnets: z.array(z.string()) }),
  z.object({ code: z.literal('address-taken'), ip: ipSchema, holder: z.string() }),
  z.object({ code: z.literal('address-not-offered'), ip: ipSchema, network: labelSchema }),
  z.object({ code: z.literal('disk-unavailable'), disk: nameSchema, why: z.string() }),
  z.object({
    code: z.literal('pool-full'),
    pool: poolNameSchema,
    needed: countSchema,
    free: countSchema,
    limit: countSchema,
  }),
  z.object({ code: z.literal('strict-group'), group: labelSchema, host: nameSchema }),
  z.object({ code: z.literal('room-being-made'), host: nameSchema }),
  z.object({ code: z.literal('quota'), ...overQuotaSchema.shape }),
]);
export type Refusal = z.infer<typeof refusalSchema>;

export const releaseSchema = z.object({
  vm: nameSchema,
  /** True if the host could not create the VM. */
  failed: z.boolean(),
  /** Give back the room, and keep the addresses for a stopped instance. */
  keepAddresses: z.boolean(),
  /** For a migration's claim: the name under which its host keeps its copy of the VM's disk. */
  orphan: nameSchema.optional(),
});
export type Release = z.infer<typeof releaseSchema>;

export const diskReturnSchema = z.object({
  disk: nameSchema,
  instance: nameSchema,
  /** True if no VM ever had the disk, so that there is no file to keep. */
  unused: z.boolean(),
});
export type DiskReturn = z.infer<typeof diskReturnSchema>;

/** A guest has moved, so its claim and its migration's claim change hosts. */
export const handoverSchema = z.object({
  migration: nameSchema,
  vm: nameSchema,
  to: nameSchema,
  pauseMs: countSchema.nullable(),
});
export type Handover = z.infer<typeof handoverSchema>;

/** A request for more room for the persistent disk of a running VM. */
export const growthSchema = z.object({ vm: nameSchema, size: countSchema });
export type Growth = z.infer<typeof growthSchema>;
