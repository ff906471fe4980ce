import { z } from 'zod';
import { poolNameSchema } from '../messages/pools';
import { networkSchema } from './addresses';
import { imageSchema, pairsSchema, quotaSchema, sizeSchema } from './cloud-config';
import { ingressSchema } from './ingress';
import { countSchema, hashSchema, ipSchema, labelSchema, nameSchema } from './names';

export const amountSchema = z.object({ value: z.number(), percent: z.boolean() });
/** A count or a percentage. */
export type Amount = z.infer<typeof amountSchema>;
export const amountText = ({ value, percent }: Amount): string => `${value}${percent ? '%' : ''}`;

export const healthCheckSchema = z.object({
  port: countSchema,
  /** The HTTP path to get. Null means that the check only opens a connection. */
  path: z.string().nullable(),
  intervalMs: countSchema,
  timeoutMs: countSchema,
  unhealthyAfter: countSchema,
  healthyAfter: countSchema.default(1),
  /** For this long after the VM starts, a missed check does not count. */
  graceMs: countSchema.default(0),
});
export type HealthCheck = z.infer<typeof healthCheckSchema>;

const balancingSchema = z.object({
  backend: nameSchema,
  port: countSchema,
  /** The least and the most time between leaving the backend and being told to stop. */
  drainDelayMs: countSchema,
  drainTimeoutMs: countSchema,
});
export type Balancing = z.infer<typeof balancingSchema>;

/** An HTTP endpoint in the guest that its host calls. */
export const hookSchema = z.object({ port: countSchema, path: z.string(), timeoutMs: countSchema });
export type DrainHook = z.infer<typeof hookSchema>;

/** The part of a launch spec that may hold secrets. It is stored apart from events, which name it by hash. */
export const guestDataSchema = z.object({ userData: z.string(), jobs: z.array(z.unknown()) });
export type GuestData = z.infer<typeof guestDataSchema>;

export const launchSchema = z.object({
  /**
   * The hash of the image, size, networks, guest data and watchdog, which need a new VM. The other fields can change under a
   * running VM.
   */
  hash: hashSchema,
  image: imageSchema,
  size: sizeSchema,
  networks: z.array(labelSchema),
  guestData: hashSchema,
  vmType: labelSchema.nullable(),
  check: healthCheckSchema.nullable(),
  ports: z.array(countSchema),
  stopTimeoutMs: countSchema,
  balancing: balancingSchema.nullable().default(null),
  drainHook: hookSchema.nullable().default(null),
  /** Left out when false, so that a spec from before the setting still equals today's. */
  watchdog: z.literal(true).optional(),
  /** Absent if anyone may connect. */
  ingress: ingressSchema.optional(),
});
export type Launch = z.infer<typeof launchSchema>;

const watchSchema = z.object({ lowMs: countSchema, highMs: countSchema });
export type Watch = z.infer<typeof watchSchema>;

const updateSchema = z.object({
  canaries: amountSchema,
  maxInFlight: amountSchema,
  canaryWatch: watchSchema,
  updateWatch: watchSchema,
  serial: z.boolean(),
  minInService: amountSchema.nullable(),
  moveDisks: z.boolean(),
  strategy: z.enum(['rolling', 'blue-green']).default('rolling'),
  /** How long a new VM has to signal success. Null: no signal is awaited. */
  signalMs: countSchema.nullable().default(null),
  minSuccessfulPercent: z.number().default(100),
  onFailure: z.enum(['rollback', 'pause']).default('rollback'),
});
export type UpdateSettings = z.infer<typeof updateSchema>;

export const staticIpSchema = z.object({ network: labelSchema, ip: ipSchema });
export type StaticIp = z.infer<typeof staticIpSchema>;

/** One instance's static IPs, one on each network, and the zones that they all allow. */
const staticIpSlotSchema = z.object({ ips: z.array(staticIpSchema), azs: z.array(labelSchema) });
export type StaticIpSlot = z.infer<typeof staticIpSlotSchema>;

const autoscaleSchema = z.object({
  min: countSchema,
  max: countSchema,
  /** The CPU use to aim for, in percent of a VM's vCPUs. */
  targetCpu: z.number().optional(),
  /** The same for its memory. A group has one target, or both. */
  targetRam: z.number().optional(),
  shrinkAfterMs: countSchema,
});
export type Autoscale = z.infer<typeof autoscaleSchema>;

const snapshotPolicySchema = z.object({
  schedule: z.object({ everyMs: countSchema, keep: countSchema }).nullable(),
  beforeUpdate: z.boolean(),
  hook: hookSchema.nullable(),
});

export const groupSpecSchema = z.object({
  name: nameSchema,
  instances: countSchema,
  azs: z.array(labelSchema),
  launch: launchSchema,
  /** The size of each instance's persistent disk, in MiB. 0 means none. */
  persistentDisk: countSchema,
  diskType: labelSchema.nullable(),
  /** The storage pool of that type, if it has one. */
  diskPool: poolNameSchema.optional(),
  /** Left out when false, so that a spec from before the setting still equals today's. */
  protectDisks: z.literal(true).optional(),
  /** Absent if the group has neither `snapshots` nor a `snapshot_hook`. */
  snapshots: snapshotPolicySchema.optional(),
  /** Empty unless the group has static IPs. */
  seats: z.array(staticIpSlotSchema),
  update: updateSchema,
  budget: z.object({ kind: z.enum(['min_available', 'max_unavailable']), amount: amountSchema }).nullable(),
  surge: z.boolean(),
  /** Absent if the group follows the cloud config. */
  liveMigration: z.boolean().optional(),
  autoscale: autoscaleSchema.nullable().default(null),
  heal: z.enum(['always', 'never', 'after-fence']),
  extraSpecs: pairsSchema,
  affinityGroups: z.array(labelSchema),
  /**
   * The hash of every setting that decides where the group's VMs may be. When it changes, their placement is reviewed.
   */
  rules: hashSchema,
  migratedFrom: z.array(z.object({ name: nameSchema, az: labelSchema.nullable() })),
});
export type GroupSpec = z.infer<typeof groupSpecSchema>;

/**
 * A manifest, resolved against the cloud config and the images as they were when it was deployed. It holds no secrets.
 */
export const deploymentSpecSchema = z.object({
  name: nameSchema,
  groups: z.array(groupSpecSchema),
  networks: z.array(networkSchema),
  maxAttempts: countSchema,
  quota: quotaSchema,
});
export type DeploymentSpec = z.infer<typeof deploymentSpecSchema>;
