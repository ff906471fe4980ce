import { z } from 'zod';
import {
  claimSchema,
  diskRefSchema,
  diskRequestSchema,
  diskReturnSchema,
  grantSchema,
  growthSchema,
  handoverSchema,
  refusalSchema,
  releaseSchema,
  shapeSchema,
} from '../messages/claims';
import { diskJobSchema } from '../messages/disk-jobs';
import { proofSchema } from '../messages/identity';
import { forwardSchema, hardwareSchema } from '../messages/migrations';
import { cephAddressesSchema, poolNameSchema, poolRoomSchema } from '../messages/pools';
import { snapshotSchema, snapshotTermsSchema } from '../messages/snapshots';
import { cloudConfigSchema, imageSchema, migrationSettingsSchema } from '../specs/cloud-config';
import { deploymentSpecSchema, healthCheckSchema, launchSchema, staticIpSchema } from '../specs/deployment-spec';
import { diskPolicySchema, drainTermsSchema, stragglerSchema, targetSchema } from '../views/drains';
import { failureSchema, instanceFailureSchema, obstacleSchema, sequelSchema } from '../views/failures';
import { accessWaySchema, fateSchema, hostFactsSchema, outageSchema, verdictSchema } from '../messages/hosts';
import { countSchema, hashSchema, labelSchema, nameSchema } from '../specs/names';

export const EVENT_SCHEMA_VERSION = 1;

export const envelopeSchema = z.object({
  schema: z.literal(EVENT_SCHEMA_VERSION),
  /** Milliseconds since 1970. */
  at: countSchema,
  task: z.string().nullable(),
  actor: z.string(),
  /** What led to the event: a command, a message from a service or a host, or the stream owner's own next step. */
  cause: z.string(),
  /** The instance that the event concerns, as GROUP/INDEX. */
  about: z.string().nullable(),
});
export type Envelope = z.infer<typeof envelopeSchema>;
export type Recorded<E> = E & Envelope;

const event = <Type extends string, Fields extends z.ZodRawShape>(
  type: Type,
  fields: Fields,
): z.ZodObject<{ type: z.ZodLiteral<Type> } & Fields> => z.object({ type: z.literal(type), ...fields });

const taskEvents = [
  event('TaskAccepted', {
    id: nameSchema,
    command: z.string(),
    /** The command's hash, which tells a repeat from another command with the same id. */
    digest: hashSchema,
    description: z.string(),
    /** The group that the task works on. Null means every group. */
    group: nameSchema.nullable(),
    force: z.boolean(),
    /** The instance that the task works on, if it is only one. */
    only: nameSchema.optional(),
    /** Present if a credential proved the event's actor. */
    proof: proofSchema.optional(),
    /** The hosts that the task works on. */
    hosts: z.array(nameSchema).optional(),
  }),
  /** The task will fail, once the work that it began is finished or undone. */
  event('TaskFaltered', { id: nameSchema, failure: failureSchema, sequel: sequelSchema.optional() }),
  event('TaskEnded', { id: nameSchema, failure: failureSchema.nullable(), sequel: sequelSchema.optional() }),
] as const;
export type TaskEvent = z.infer<(typeof taskEvents)[number]>;

export const whySchema = z.enum([
  'new',
  'update',
  'rollback',
  'disk',
  'address',
  'placement',
  'recreate',
  'heal',
  'evict',
  'drain',
  'start',
  'stop',
  'scale-in',
  'group-removed',
  'zone-removed',
  'rebalance',
  'withdrawn',
  'restart',
  'migrate',
]);
/** Why a VM comes or goes. */
export type Why = z.infer<typeof whySchema>;

export const holdSchema = z.enum(['none', 'stopped', 'detached']);
/** `stopped` keeps the VM, powered off. `detached` keeps only the instance, its addresses and its disk. */
export type Hold = z.infer<typeof holdSchema>;

export const fallbackSchema = z.enum(['old-first', 'old-first-or-later', 'move-disk']);
/**
 * How to retry a replacement that found no room. `old-first-or-later` is used when other replacements in flight may
 * have taken that room.
 */
export type Fallback = z.infer<typeof fallbackSchema>;

const specSourceSchema = z.enum(['current', 'released', 'proven']);
/** Where a VM's spec comes from: the newest revision, the last that passed its rollout, or its instance's last good VM. */
export type SpecSource = z.infer<typeof specSourceSchema>;

/** What makes a revision a rollback. */
const restorationSchema = z.object({
  revision: countSchema,
  /** Each group's count in the restored revision. */
  counts: z.array(z.tuple([nameSchema, countSchema])),
  /** Disks that were orphaned since that revision, and can no longer be given back. */
  goneDisks: z.array(nameSchema),
});

const instance = nameSchema;
const vm = nameSchema;
const migration = nameSchema;
const deadline = countSchema;
/** Present if the event's actor used `--force` to override this floor, which would have kept the VM. */
const forced = z.object({ floor: countSchema, setting: z.string() }).optional();
/**
 * Present if the VM leaves its backend first. It is told to stop between these two times, once its open requests have
 * finished.
 */
const drain = z.object({ notBefore: deadline, until: deadline }).optional();

/**
 * True if running VMs keep their health check and load balancer setting until each is reconfigured. Stored formats 1
 * and 2 changed them all at once.
 */
const keepsSettings = z.boolean().optional();
/** For a VM that had failed under its old health check: the time by which it has to pass the new one. */
const passBy = deadline.optional();

/**
 * The healing switch belongs to the fleet. Each deployment records it too, so that a conductor knows it as soon as it
 * starts.
 */
const healingSwitched = event('HealingSwitched', { on: z.boolean() });

const deploymentEvents = [
  ...taskEvents,
  /** The fleet stream says who may reach the deployment. This repeats it, for the deployment's own views and checks. */
  event('TeamChanged', { team: nameSchema.nullable() }),
  event('RevisionDeclared', {
    revision: countSchema,
    /** The manifest's hash. Null means that the deployment is being deleted. */
    manifest: hashSchema.nullable(),
    spec: deploymentSpecSchema,
    /** Each group's count from now on. Formats 1 and 2 left it out. */
    counts: z.array(z.tuple([nameSchema, countSchema])).optional(),
    restores: restorationSchema.optional(),
    keepsSettings,
    /** The orphans that `--reattach` gives to whichever instance of that group and index would get an empty disk. */
    reattach: z
      .array(z.object({ group: nameSchema, index: countSchema, disk: diskRefSchema, az: labelSchema }))
      .optional(),
  }),
  event('RolloutPaused', {}),
  event('RolloutResumed', {}),
  /** Blue/green: traffic moves from all of the group's old VMs to all of their successors. */
  event('GroupSwapped', { group: nameSchema }),
  healingSwitched,
  event('BalancerJoined', { backend: nameSchema, balancer: nameSchema }),
  /** A null backend means every backend. */
  event('BalancerLeft', { backend: nameSchema.nullable(), balancer: nameSchema }),
  event('DeploymentDeleted', {}),
  event('GroupScaled', {
    group: nameSchema,
    count: countSchema,
    /** The autoscaler's reason: what it measured, in percent, over so many VMs. */
    load: z
      .object({ cpu: z.number().optional(), ram: z.number().optional(), target: z.number(), vms: countSchema })
      .optional(),
  }),
  event('DrainJoined', { hosts: z.array(nameSchema), terms: drainTermsSchema }),
  event('DrainLeft', { hosts: z.array(nameSchema) }),
  /** The host has come back in another zone, with whatever VMs and disks it has. */
  event('HostRezoned', { host: nameSchema, az: labelSchema }),
  /** The group's instances now match its count, zones and static IPs. */
  event('GroupSeated', {
    group: nameSchema,
    /** The indexes of the instances whose VMs a new revision has to change. Formats 1 and 2 left it out. */
    outdated: z.array(countSchema).optional(),
    /** True if a blue/green update changes those instances. */
    blueGreen: z.boolean().optional(),
  }),
  event('GroupRemoved', { group: nameSchema }),

  event('InstanceAdded', {
    instance,
    group: nameSchema,
    index: countSchema,
    az: labelSchema,
    staticIps: z.array(staticIpSchema),
    /** An instance in another zone, which goes once this one is healthy. */
    relieves: z.object({ instance, why: whySchema }).nullable(),
    /** An orphan that a rollback gives back. */
    reclaims: diskRefSchema.optional(),
  }),
  event('InstanceReseated', { instance, az: labelSchema, staticIps: z.array(staticIpSchema), why: whySchema }),
  event('InstanceMigrated', { instance, group: nameSchema, index: countSchema, keepsSettings }),
  event('InstanceRetired', { instance, why: whySchema }),
  /** The instance's removal is put off, and until then it is healed as usual. */
  event('InstanceOutgoing', { instance }),
  /** The instance's removal, which was put off, goes ahead. */
  event('InstanceDismissed', { instance }),
  event('InstanceReinstated', { instance }),
  event('InstancesHeld', { instances: z.array(instance), hold: holdSchema }),
  /** `freshDisks` are those of the instances that give up a lost disk for an empty one. */
  event('RecreateRequested', { instances: z.array(instance), freshDisks: z.array(instance).optional() }),
  /** `hard` means that the guests are not asked to shut down. */
  event('RestartRequested', { instances: z.array(instance), hard: z.boolean() }),
  /** The restart's task has ended or failed before this instance had its turn. */
  event('RestartCalledOff', { instance }),
  /** `copy` is true for an orphan in another zone, which is copied and stays an orphan. */
  event('DiskAttachRequested', { instance, disk: diskRefSchema, copy: z.boolean() }),
  /** The instance's next VM is to get a new disk with the snapshot's contents. `takenAt` is for the operator. */
  event('DiskRestoreRequested', { instance, snapshot: nameSchema, size: countSchema, takenAt: countSchema }),
  /** Each of the instances gets a snapshot as soon as its VM is not being changed. */
  event('SnapshotsWanted', { instances: z.array(instance), full: z.boolean() }),
  event('SnapshotRequested', { instance, snapshot: nameSchema, disk: nameSchema, terms: snapshotTermsSchema }),
  /** A null snapshot is one that was wanted, and could not even be requested. */
  event('SnapshotEnded', { instance, snapshot: nameSchema.nullable(), error: z.string().nullable() }),
  /** A rollback has left the disk as the undone update wrote it. The snapshot is from before that update. */
  event('DiskKept', { instance, snapshot: nameSchema }),
  /** The instance's replacement is withdrawn, and goes back into the gate's queue. */
  event('ReplacementDeferred', { instance, fallback: fallbackSchema.nullable() }),
  /** `tolerated` means that the rollout goes on without this instance. */
  event('InstanceFailed', {
    instance,
    failure: instanceFailureSchema,
    retryAt: deadline.nullable(),
    tolerated: z.boolean().optional(),
    /** True if the instance is still to get the orphan that was meant for it. */
    keepsAttach: z.boolean().optional(),
  }),
  event('InstanceRetried', { instance }),
  /** `migrate` means that only a live migration will do. */
  event('EvictionRequested', {
    instance,
    moveDisk: z.boolean(),
    migrate: z.object({ to: nameSchema.nullable() }).optional(),
  }),
  /** The instance could not be moved. Its VM stays where it is, and is healed and updated as usual. */
  event('EvictionBlocked', { instance, failure: instanceFailureSchema, retryAt: deadline.nullable() }),
  event('EvictionRetried', { instance }),
  event('DiskDetached', { instance, disk: nameSchema }),
  event('DiskReturned', { instance, disk: nameSchema, unused: z.boolean() }),
  event('InstanceRemoved', { instance }),

  event('VmRequested', {
    vm,
    instance,
    launch: hashSchema,
    /** Left out for `current`. */
    source: specSourceSchema.optional(),
    why: whySchema,
    /** The VM that this one replaces, and whether that one stops first. */
    replaces: z.object({ vm, oldFirst: z.boolean() }).nullable(),
    canary: z.boolean(),
    /** True for a blue/green successor, which gets no traffic until its group swaps. */
    green: z.boolean().optional(),
    /** The host that the instance is being evicted from. */
    leaves: nameSchema.optional(),
    disk: diskRequestSchema.nullable(),
  }),
  /** A restore has found a VM that is newer than its backup. The events of its placing and its start follow. */
  event('VmAdopted', { vm, instance, launch: launchSchema, disk: diskRequestSchema.nullable() }),
  /** `deadline`, here and in VmStartOrdered, is when the host has to have done the step. Formats 1 and 2 set none. */
  event('VmPlaced', { ...grantSchema.shape, deadline: deadline.optional() }),
  event('VmRefused', { vm, refusal: refusalSchema }),
  event('VmCreated', { vm }),
  event('VmCreateFailed', { vm, host: nameSchema, error: z.string(), timedOut: z.boolean().optional() }),
  event('VmStartOrdered', { vm, deadline: deadline.optional() }),
  event('VmStarted', {
    vm,
    boots: countSchema,
    forwards: z.array(forwardSchema),
    provenAt: deadline,
    deadline,
    hardware: hardwareSchema.optional(),
  }),
  event('VmCrashed', { vm, detail: z.string() }),
  event('VmForwarded', { vm, forwards: z.array(forwardSchema) }),
  /** `waitsFor` means that the VM lacks only a new signal. At the deadline it counts as healthy without one. */
  event('VmJudged', {
    ...verdictSchema.shape,
    deadline: deadline.nullable(),
    waitsFor: z.literal('signal').optional(),
  }),
  /** The VM's watch time is over, and no health-signal replica has given a verdict on it. */
  event('VmVerdictAwaited', { vm }),
  /** The VM's host runs this check beside the one in force, and the VM has to pass it by the deadline. */
  event('VmTrialBegan', { vm, why: whySchema, canary: z.boolean(), check: healthCheckSchema, deadline }),
  /**
   * The VM now has the health check and load balancer setting of that spec. With `watch`, it has to stay healthy until
   * that time.
   */
  event('VmReconfigured', {
    vm,
    source: specSourceSchema,
    watch: z.object({ why: whySchema, canary: z.boolean(), until: deadline }).optional(),
    passBy,
  }),
  event('VmReconfigureEnded', { vm, outcome: z.enum(['kept', 'undone']), passBy }),
  /** The running VM's host has until the deadline to put its changed ingress rules in force. A null hash means no rules. */
  event('VmIngressOrdered', { vm, hash: hashSchema.nullable(), deadline }),
  event('VmIngressEnded', { vm, confirmed: z.boolean() }),
  event('VmReviewed', { vm, rules: hashSchema, misplaced: z.string().nullable() }),
  /**
   * The VM is its instance's current VM from now on. If it is not proven, it has failed and is kept for an operator to
   * look at.
   */
  event('VmSeated', { vm, proven: z.boolean() }),
  event('VmPowerOffOrdered', {
    vm,
    why: whySchema.optional(),
    deadline,
    drain,
    forced,
    hard: z.literal(true).optional(),
  }),
  event('VmCleared', { vm, why: whySchema, deadline, drain, forced }),
  /** `late` means that the drain timed out, with requests still open or with a balancer that had not answered. */
  event('VmDrained', { vm, late: z.boolean(), deadline }),
  /** The task's actor may open one shell or console on the VM. */
  event('VmAccessed', { vm, way: accessWaySchema }),
  /** `barred`: the guest can no longer use its pooled disk. */
  event('VmLost', { vm, fate: fateSchema, barred: z.literal(true).optional() }),
  event('VmStopped', { vm, deadline }),
  event('VmGone', { vm }),
  /**
   * The VM's host did not confirm a step in time. The VM keeps its claim, and only work that needs it to be gone waits
   * for it.
   */
  event('VmStranded', { vm }),
  event('VmReleased', { vm, keepAddresses: z.boolean() }),
  /** The running VM's persistent disk is to have this size, once the scheduler has granted the room. */
  event('VmGrowthRequested', { vm, size: countSchema }),
  event('VmGrowthGranted', { vm, size: countSchema, deadline }),
  /** Unless the disk has `grown`, the VM is replaced to get its larger disk. */
  event('VmGrowthEnded', { vm, outcome: z.enum(['grown', 'refused', 'timeout']) }),

  /** The settings belong to the fleet. Each deployment records them too, as it does the healing switch. */
  event('MigrationConfigured', { settings: migrationSettingsSchema }),
  event('MigrationRequested', { migration, vm, why: whySchema, to: nameSchema.optional() }),
  event('MigrationRefused', { migration, refusal: refusalSchema }),
  /** `deadline` is when the target has to be ready, and `until` is when the whole migration times out. */
  event('MigrationPlaced', { migration, host: nameSchema, deadline, until: deadline }),
  /** Balancers send the VM's requests through the target's relay from now on. */
  event('MigrationRerouted', { migration, relay: forwardSchema, deadline }),
  event('MigrationCopyOrdered', { migration }),
  event('MigrationHandedOver', { migration, deadline }),
  /** Both hosts are told to give up. The guest may have moved all the same. */
  event('MigrationCalledOff', { migration, obstacle: obstacleSchema, deadline }),
  /** It is certain that the guest has not run on the target, and never will. */
  event('MigrationAbandoned', { migration, deadline }),
  /** The VM is on the target from now on. A null pause: the target was given up before it could say, or a restore found the VM there. */
  event('MigrationMoved', { migration, pauseMs: countSchema.nullable(), forwards: z.array(forwardSchema) }),
  /** The scheduler has stored the hand-over. The VM has until the deadline to be healthy on the target. */
  event('MigrationBooked', { migration, deadline }),
  /** The source is to remove its VM. Its copy of the disk is kept as an orphan, unless the VM is healthy. */
  event('MigrationJudged', { migration, healthy: z.boolean(), deadline }),
  /** A host has not confirmed a step in time. The migration waits for it, and no longer holds its instance up. */
  event('MigrationStalled', { migration }),
  /** The hosts have nothing more to do, and the migration's claim can be released. */
  event('MigrationCleared', { migration }),
  event('MigrationReleased', { migration }),
] as const;
export type DeploymentEvent = z.infer<(typeof deploymentEvents)[number]>;

/**
 * `asOf` is the deployment's stream version when it asked. Any request with an earlier version is ignored from then on.
 */
const asked = { deployment: nameSchema, asOf: countSchema };

const fleetEvents = [
  ...taskEvents,
  event('CloudConfigUpdated', { config: cloudConfigSchema }),
  /** A null team means that only fleet-wide credentials reach the deployment. */
  event('DeploymentAssigned', { deployment: nameSchema, team: nameSchema.nullable() }),
  event('ImageRegistered', { image: imageSchema }),
  event('ImageDeleted', { image: imageSchema }),
  event('HostsHeard', { hosts: z.array(z.object({ facts: hostFactsSchema, order: countSchema })) }),
  event('HostsFellSilent', { hosts: z.array(z.object({ name: nameSchema, order: countSchema })) }),
  event('HostsWrittenOff', { hosts: z.array(nameSchema), fate: fateSchema }),
  event('FenceFailed', { host: nameSchema, error: z.string() }),
  healingSwitched,
  event('OutageNoticed', { outage: outageSchema }),
  event('OutageEnded', {}),
  event('HostsCordoned', { hosts: z.array(nameSchema) }),
  event('HostsUncordoned', { hosts: z.array(nameSchema) }),
  /** A drain cordons its task's hosts, and lasts as long as that task. */
  event('DrainBegan', {
    id: nameSchema,
    disks: diskPolicySchema,
    until: deadline.nullable(),
    targets: z.array(targetSchema),
    live: z.literal(true).optional(),
  }),
  event('DrainHeldUp', { id: nameSchema, stragglers: z.array(stragglerSchema) }),
  event('DrainAdvanced', { id: nameSchema, instances: z.array(z.string()), left: countSchema }),
  /** Nothing runs on these hosts any more. `disks` are the persistent disks that are still on them. */
  event('HostsDrained', { hosts: z.array(nameSchema), disks: z.array(nameSchema) }),
  event('HostForgiven', { host: nameSchema }),
  event('ClaimsGranted', { ...asked, shape: shapeSchema, claims: z.array(claimSchema) }),
  event('ClaimsAmended', { ...asked, shape: shapeSchema, vms: z.array(vm) }),
  event('ClaimsReleased', { ...asked, releases: z.array(releaseSchema) }),
  event('ClaimsHandedOver', { ...asked, ...handoverSchema.shape, instance: z.string(), from: nameSchema }),
  event('DiskGrown', { ...asked, ...growthSchema.shape }),
  event('DisksReturned', { ...asked, disks: z.array(diskReturnSchema) }),
  /** Disks that a restore found on hosts. They become orphans of no known instance. */
  event('DisksFound', { disks: z.array(diskRefSchema) }),
  event('DiskDeletionOrdered', { disk: nameSchema }),
  event('DiskDeleted', { disk: nameSchema }),
  /** `askedBy` is present if a deployment waits for the outcome. Otherwise the event's task does. */
  event('DiskJobBegan', { job: diskJobSchema, host: nameSchema, deadline, askedBy: z.object(asked).optional() }),
  event('ScratchClaimed', { job: nameSchema, size: countSchema }),
  event('DiskJobFailed', { job: nameSchema, error: z.string() }),
  event('DiskExported', { job: nameSchema }),
  event('DiskImported', { job: nameSchema, disk: diskRefSchema }),
  event('SnapshotTaken', { snapshot: snapshotSchema }),
  /** They are no longer listed. Their files go once no other snapshot is made of them. */
  event('SnapshotsDeleted', { snapshots: z.array(nameSchema), why: z.enum(['command', 'keep']) }),
  event('SnapshotErased', { snapshot: nameSchema }),
  /** The backup store has snapshots that were not listed, or lacks some that were. */
  event('SnapshotsFound', { snapshots: z.array(snapshotSchema) }),
  event('SnapshotsMissed', { snapshots: z.array(nameSchema) }),

  event('PoolMeasured', { pool: poolNameSchema, room: poolRoomSchema }),
  event('BarOrdered', { host: nameSchema, addresses: cephAddressesSchema }),
  /** Ceph takes no more requests from the host. */
  event('HostBarred', { host: nameSchema }),
  event('BarLiftOrdered', { host: nameSchema }),
  event('BarLifted', { host: nameSchema }),
  /** The bar could not be set, or not be lifted. That is tried again. */
  event('BarFailed', { host: nameSchema, error: z.string() }),
] as const;
export type FleetEvent = z.infer<(typeof fleetEvents)[number]>;

const restoreEvents = [
  event('BackupRestored', { epoch: countSchema, backupAt: countSchema }),
  /** `found` are the disks on the hosts that the backup does not know. */
  event('RestoreConfirmed', { found: z.array(diskRefSchema) }),
  /** Every service reads this stream as it starts, so one that is too old to decrypt refuses to. `key` is the key's id. */
  event('StoreEncrypted', { key: nameSchema }),
] as const;
export type RestoreEvent = z.infer<(typeof restoreEvents)[number]>;

const auditEvents = [
  /** Something that was done or refused, and that has no task. `doneAt` is present if that was before it was recorded. */
  event('ActionAudited', {
    id: nameSchema,
    command: z.string(),
    deployment: nameSchema.nullable(),
    team: nameSchema.nullable(),
    proof: proofSchema.optional(),
    outcome: z.enum(['done', 'refused']),
    detail: z.string(),
    doneAt: countSchema.optional(),
  }),
] as const;
export type AuditEvent = z.infer<(typeof auditEvents)[number]>;

export type BilletEvent = DeploymentEvent | FleetEvent | RestoreEvent | AuditEvent;
export type EventOf<Type extends BilletEvent['type']> = Extract<BilletEvent, { type: Type }>;

/** Reads a stored event as today's type. A field added later gets a default here, which upcasts older events. */
export type EventReader<E> = (stored: unknown) => Recorded<E>;

function readerOf<E>(events: readonly z.ZodObject<{ type: z.ZodLiteral<string> }>[]): EventReader<E> {
  const schemas = new Map(events.map((one) => [one.shape.type.value, one.extend(envelopeSchema.shape)]));
  const headSchema = z.object({ type: z.string(), schema: z.int() });
  return (stored) => {
    const head = headSchema.parse(stored);
    const schema = schemas.get(head.type);
    if (schema && head.schema <= EVENT_SCHEMA_VERSION) return schema.parse(stored) as unknown as Recorded<E>;
    throw new Error(
      `The store holds a ${head.type} event of schema ${head.schema}, from a newer Billet. Upgrade this one.`,
    );
  };
}

export const readDeploymentEvent = readerOf<DeploymentEvent>(deploymentEvents);
export const readFleetEvent = readerOf<FleetEvent>(fleetEvents);
export const readRestoreEvent = readerOf<RestoreEvent>(restoreEvents);

export const readAuditEvent = readerOf<AuditEvent>(auditEvents);

export const AUDIT_STREAM = 'audit';
export const FLEET_STREAM = 'fleet';
export const RESTORE_STREAM = 'restores';
export const DEPLOYMENT_STREAMS = 'deployment/';
export type StreamName =
  typeof AUDIT_STREAM | typeof FLEET_STREAM | typeof RESTORE_STREAM | `${typeof DEPLOYMENT_STREAMS}${string}`;
export const deploymentStream = (name: string): StreamName => `${DEPLOYMENT_STREAMS}${name}`;
/** The deployment whose stream this is, if it is a deployment's. */
export const deploymentOfStream = (stream: string): string | null =>
  stream.startsWith(DEPLOYMENT_STREAMS) ? stream.slice(DEPLOYMENT_STREAMS.length) : null;

const READERS = new Map<string, EventReader<BilletEvent>>([
  [FLEET_STREAM, readFleetEvent],
  [RESTORE_STREAM, readRestoreEvent],
  [AUDIT_STREAM, readAuditEvent],
]);
export const readerFor = (stream: string): EventReader<BilletEvent> => READERS.get(stream) ?? readDeploymentEvent;
