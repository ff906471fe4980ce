import { z } from 'zod';
import { claimSchema, diskSchema, shapeSchema } from './claims';
import { catalogSchema, cloudConfigSchema } from '../specs/cloud-config';
import {
  changeCommandSchema,
  deploymentCommandSchema,
  drainRequestSchema,
  reattachSchema,
  removalCommandSchema,
  sourcesSchema,
} from './commands';
import { confirmationSchema } from '../views/confirmation';
import { diskPolicySchema, stragglerSchema, targetSchema } from '../views/drains';
import { eventFilterSchema, timeSchema } from '../events/event-filters';
import { accessWaySchema, fateSchema, hostFactsSchema, outageSchema } from './hosts';
import { LIMITS } from '../specs/limits';
import { countSchema, hashSchema, labelSchema, nameSchema } from '../specs/names';
import { inventorySchema, parkedViewSchema, restoreViewSchema, statusSchema } from '../views/operations';
import { cloudConfigPlanSchema, consolidationSchema, fleetPlanSchema, planSchema } from '../views/plans';
import { matchSchema, searchTextSchema } from '../views/search';
import { SIMULATION_QUERIES } from './simulation';
import {
  backendViewSchema,
  budgetViewSchema,
  choiceSchema,
  deploymentViewSchema,
  diskViewSchema,
  eventViewSchema,
  explanationSchema,
  healingViewSchema,
  healthSeriesSchema,
  hostViewSchema,
  instanceViewSchema,
  logLineSchema,
  placementsSchema,
  revisionViewSchema,
  taskViewSchema,
  vmViewSchema,
} from '../views/views';

const nothing = z.object({});
const host = nameSchema;
const deployment = nameSchema;
const replica = nameSchema;
const anyDeployment = deployment.nullable().default(null);
const base64 = z.string().max(Math.ceil(LIMITS.chunkBytes / 3) * 4);

const chunkReply = z.object({ data: base64 });
const digestReply = z.object({ sha256: hashSchema, bytes: countSchema });

/** Milliseconds since 1970. Null: now. */
const at = timeSchema.nullable().default(null);
const force = z.boolean().default(false);
const limit = countSchema.min(1).max(100_000).default(100);
const taskQuery = z.object({ id: nameSchema, after: countSchema.default(0) });
const taskReply = z
  .object({
    task: taskViewSchema,
    log: z.array(logLineSchema),
    /** Send it back as `after` to get only newer lines. */
    version: countSchema,
  })
  .nullable();
const eventsQuery = eventFilterSchema.extend({
  /** Start after this version. Null: give the newest. */
  after: countSchema.nullable().default(null),
  limit,
});

/** The fleet as it is, for a rehearsal. */
const fleetCopySchema = z.object({
  config: cloudConfigSchema.nullable(),
  hosts: z.array(
    z.object({
      facts: hostFactsSchema,
      silent: z.boolean(),
      failing: z.boolean(),
      fate: fateSchema.nullable().default(null),
      cordoned: z.boolean().default(false),
      drained: z.boolean().optional(),
    }),
  ),
  healing: z.boolean().default(true),
  /** Hosts on which VMs that were stopped in place stay stopped. */
  shelving: z.array(nameSchema).optional(),
  outage: outageSchema.nullish(),
  /** The drains and consolidations that are running. */
  drains: z
    .array(
      z.object({
        id: nameSchema,
        command: z.string(),
        description: z.string(),
        actor: z.string(),
        force: z.boolean(),
        hosts: z.array(nameSchema),
        disks: diskPolicySchema,
        until: countSchema.nullable(),
        targets: z.array(targetSchema),
      }),
    )
    .optional(),
  disks: z.array(diskSchema),
  claims: z.array(z.object({ deployment, shape: shapeSchema, parked: z.boolean(), claims: z.array(claimSchema) })),
});
export type FleetCopy = z.infer<typeof fleetCopySchema>;

/** Request and reply. Only those under `billet.admin` and `billet.upload` change anything. */
export const QUERIES = {
  deployments: {
    subject: 'billet.query.deployments',
    body: z.object({ deployment: anyDeployment }),
    reply: z.array(deploymentViewSchema),
  },
  instances: {
    subject: 'billet.query.instances',
    body: z.object({ deployment: anyDeployment, at }),
    reply: z.array(instanceViewSchema),
  },
  vms: { subject: 'billet.query.vms', body: z.object({ deployment: anyDeployment }), reply: z.array(vmViewSchema) },
  endpoints: {
    subject: 'billet.query.endpoints',
    body: z.object({ deployment: anyDeployment }),
    reply: z.array(backendViewSchema),
  },
  budgets: {
    subject: 'billet.query.budgets',
    body: z.object({ deployment: anyDeployment }),
    reply: z.array(budgetViewSchema),
  },
  drainPlan: { subject: 'billet.query.drain-plan', body: drainRequestSchema, reply: fleetPlanSchema },
  history: { subject: 'billet.query.history', body: z.object({ deployment }), reply: z.array(revisionViewSchema) },
  plan: {
    subject: 'billet.query.plan',
    body: z.object({ manifest: sourcesSchema, force, reattach: reattachSchema }),
    reply: planSchema,
  },
  /** The plan of a command, given as it would be posted. A deploy's is `plan`, which a viewer may not ask for. */
  changePlan: {
    subject: 'billet.query.change-plan',
    body: z.object({ command: changeCommandSchema }),
    reply: planSchema,
  },
  /** The same for a drain, a `forget-host` or a `delete-disk`. */
  fleetPlan: {
    subject: 'billet.query.fleet-plan',
    body: z.object({ command: removalCommandSchema }),
    reply: fleetPlanSchema,
  },
  scalePlan: {
    subject: 'billet.query.scale-plan',
    body: z.object({ deployment, group: nameSchema, count: countSchema.max(LIMITS.instancesPerDeployment), force }),
    reply: planSchema,
  },
  rollbackPlan: {
    subject: 'billet.query.rollback-plan',
    body: z.object({ deployment, revision: countSchema.nullable().default(null), force }),
    reply: planSchema,
  },
  /** Against the revision before it. With `from`, against that one, and with the counts, images and sizes that differ. */
  diff: {
    subject: 'billet.query.diff',
    body: z.object({ deployment, revision: countSchema, from: countSchema.optional() }),
    reply: z.array(z.string()),
  },
  /** With its secrets, so it is not for a viewer. A null revision: the newest. */
  manifest: {
    subject: 'billet.query.manifest',
    body: z.object({ deployment, revision: countSchema.nullable().default(null) }),
    reply: z.object({ text: z.string() }),
  },
  cloudConfigPlan: {
    subject: 'billet.query.cloud-config-plan',
    body: z.object({ config: sourcesSchema }),
    reply: cloudConfigPlanSchema,
  },
  placements: {
    subject: 'billet.query.placements',
    body: z.object({ deployment: anyDeployment, at }),
    reply: z.array(placementsSchema),
  },
  healthSeries: {
    subject: 'billet.query.health-series',
    body: z.object({ deployment }),
    reply: z.array(healthSeriesSchema),
  },
  /** Among deployments, with their groups, instances and tasks. */
  search: {
    subject: 'billet.query.search',
    body: z.object({ text: searchTextSchema, deployment: anyDeployment, at }),
    reply: z.array(matchSchema),
  },
  explain: {
    subject: 'billet.query.explain',
    body: z.object({ deployment, group: nameSchema, instance: nameSchema.nullable().default(null) }),
    reply: z.array(explanationSchema),
  },
  deploymentTasks: {
    subject: 'billet.query.deployment-tasks',
    body: z.object({ deployment: anyDeployment, limit }),
    reply: z.array(taskViewSchema),
  },
  deploymentTask: {
    subject: 'billet.query.deployment-task',
    body: taskQuery.extend({ deployment: anyDeployment }),
    reply: taskReply,
  },
  deploymentEvents: {
    subject: 'billet.query.deployment-events',
    body: eventsQuery.extend({ deployment: anyDeployment }),
    reply: z.array(eventViewSchema),
  },

  catalog: { subject: 'billet.query.catalog', body: nothing, reply: catalogSchema },
  hosts: { subject: 'billet.query.hosts', body: z.object({ at }), reply: z.array(hostViewSchema) },
  /** What a drain that is running has left to do. */
  stragglers: {
    subject: 'billet.query.stragglers',
    body: z.object({ id: nameSchema }),
    reply: z.array(stragglerSchema),
  },
  /** `spare`: how many of the hosts that could be freed to keep in each zone. */
  consolidation: {
    subject: 'billet.query.consolidation',
    body: z.object({ spare: countSchema.default(0) }),
    reply: consolidationSchema,
  },
  healing: { subject: 'billet.query.healing', body: nothing, reply: healingViewSchema },
  disks: { subject: 'billet.query.disks', body: nothing, reply: z.array(diskViewSchema) },
  choices: {
    subject: 'billet.query.choices',
    body: z.object({ vms: z.array(nameSchema).max(LIMITS.batch) }),
    reply: z.array(z.object({ vm: nameSchema, choice: choiceSchema })),
  },
  fleetCopy: { subject: 'billet.query.fleet-copy', body: nothing, reply: fleetCopySchema },
  fleetTasks: { subject: 'billet.query.fleet-tasks', body: z.object({ limit }), reply: z.array(taskViewSchema) },
  fleetTask: { subject: 'billet.query.fleet-task', body: taskQuery, reply: taskReply },
  fleetEvents: { subject: 'billet.query.fleet-events', body: eventsQuery, reply: z.array(eventViewSchema) },
  /** Each stream, with the version of its last event. */
  heads: { subject: 'billet.query.heads', body: nothing, reply: z.array(z.tuple([z.string(), countSchema])) },
  restoreEvents: { subject: 'billet.query.restore-events', body: eventsQuery, reply: z.array(eventViewSchema) },
  uploadChunk: {
    subject: 'billet.upload.image',
    body: z.object({ sha256: hashSchema, index: countSchema.max(LIMITS.imageBytes / LIMITS.chunkBytes), data: base64 }),
    reply: nothing,
  },

  /** A piece of an image or of guest data, for an agent. Null: past the end. */
  fetchChunk: {
    subject: 'billet.agent.{host}.fetch',
    body: z.object({ host, kind: z.enum(['image', 'spec']), hash: hashSchema, index: countSchema }),
    reply: z.object({ data: base64.nullable() }),
  },
  console: {
    subject: 'billet.host.{host}.console',
    body: z.object({ host, vm: nameSchema }),
    reply: z.object({ text: z.string() }),
  },
  /** What a recent `access` task allows on this host. */
  accessGrant: {
    subject: 'billet.agent.{host}.access',
    body: z.object({ host, deployment, task: nameSchema }),
    reply: z.object({ vm: nameSchema, way: accessWaySchema, actor: z.string() }),
  },
  tunnelOpen: {
    subject: 'billet.host.{host}.tunnel-open',
    body: z.object({
      host,
      deployment,
      task: nameSchema,
      publicKey: z
        .string()
        .regex(/^ssh-ed25519 [A-Za-z0-9+/]{68}$/)
        .nullable()
        .default(null),
    }),
    reply: z.object({ tunnel: nameSchema, login: z.object({ user: z.string(), certificate: z.string() }).nullable() }),
  },
  /** Empty after some seconds with nothing to read. Null once the tunnel has ended, and to end it. */
  tunnelRead: {
    subject: 'billet.host.{host}.tunnel-read',
    body: z.object({ host, tunnel: nameSchema }),
    reply: z.object({ data: base64.nullable() }),
  },
  tunnelWrite: {
    subject: 'billet.host.{host}.tunnel-write',
    body: z.object({ host, tunnel: nameSchema, data: base64.nullable() }),
    reply: nothing,
  },
  /** A piece of a disk that no VM has open. */
  diskChunk: {
    subject: 'billet.host.{host}.disk-chunk',
    body: z.object({ host, disk: nameSchema, index: countSchema }),
    reply: chunkReply,
  },
  diskDigest: {
    subject: 'billet.host.{host}.disk-digest',
    body: z.object({ host, disk: nameSchema }),
    reply: digestReply,
  },
  /** The same two, through the scheduler, for the host that the disk is moving to. No agent may ask another itself. */
  pullChunk: {
    subject: 'billet.agent.{host}.pull-chunk',
    body: z.object({ host, from: host, disk: nameSchema, index: countSchema }),
    reply: chunkReply.nullable(),
  },
  pullDigest: {
    subject: 'billet.agent.{host}.pull-digest',
    body: z.object({ host, from: host, disk: nameSchema }),
    reply: z.union([digestReply, z.enum(['summing', 'absent'])]),
  },
  inventory: { subject: 'billet.host.{host}.inventory', body: z.object({ host }), reply: inventorySchema },

  /** Every process answers. `examine`: with the findings of its checks. */
  status: { subject: 'billet.status', body: z.object({ examine: z.boolean().default(false) }), reply: statusSchema },
  parked: { subject: 'billet.query.parked', body: z.object({ limit }), reply: z.array(parkedViewSchema) },
  settleParked: {
    subject: 'billet.admin.settle-parked',
    body: z.object({ number: countSchema.min(1), action: z.enum(['retry', 'discard']) }),
    reply: parkedViewSchema,
  },
  restore: {
    subject: 'billet.query.restore',
    body: z.object({ compare: z.boolean().default(true) }),
    reply: restoreViewSchema,
  },
  /** Clears what is in the way, and ends the freeze once nothing is. Ask until `frozen` is false. */
  confirmRestore: {
    subject: 'billet.admin.confirm-restore',
    body: z.object({
      epoch: countSchema,
      actor: labelSchema.default('unknown'),
      confirmation: confirmationSchema.optional(),
    }),
    reply: restoreViewSchema,
  },
  ...SIMULATION_QUERIES,

  replicaPing: {
    subject: 'billet.replica.{replica}.ping',
    body: z.object({ replica }),
    reply: z.object({ sees_store: z.boolean().optional() }),
  },
  /** From the conductor that took it to the one that has its deployment. */
  replicaCommand: {
    subject: 'billet.replica.{replica}.command',
    body: z.object({ replica, command: deploymentCommandSchema }),
    reply: nothing,
  },
  /** Another query, for the replica that has the answer in memory. The reply has a list for each deployment. */
  replicaLook: {
    subject: 'billet.replica.{replica}.look',
    body: z.object({ replica, name: z.string(), query: z.unknown(), deployments: z.array(deployment) }),
    reply: z.array(z.array(z.unknown())),
  },
} as const;

export type QueryName = keyof typeof QUERIES;
export type QueryDraft<Name extends QueryName> = z.input<(typeof QUERIES)[Name]['body']>;
export type Query<Name extends QueryName> = z.infer<(typeof QUERIES)[Name]['body']>;
export type Reply<Name extends QueryName> = z.infer<(typeof QUERIES)[Name]['reply']>;

/** A question or a command that is turned down as things stand. */
export class Refused extends Error {}

/** What it names does not exist. */
export class NotFound extends Refused {}
