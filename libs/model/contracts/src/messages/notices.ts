import { z } from 'zod';
import { migrationSettingsSchema } from '../specs/cloud-config';
import {
  claimRequestSchema,
  diskReturnSchema,
  grantSchema,
  growthSchema,
  handoverSchema,
  refusalSchema,
  releaseSchema,
  shapeSchema,
} from './claims';
import { diskOrdersSchema, diskReportSchema } from './disk-jobs';
import { namesSchema } from './dns';
import { drainStatusSchema, drainTermsSchema } from '../views/drains';
import { appliedSchema, endpointsSchema } from './endpoints';
import {
  fateSchema,
  hostFactsSchema,
  orderChangesSchema,
  ordersSchema,
  reportChangesSchema,
  reportSchema,
  sentVerdictSchema,
  stampSchema,
} from './hosts';
import { countSchema, hashSchema, labelSchema, nameSchema } from '../specs/names';
import { taskViewSchema } from '../views/views';
import { poolNameSchema } from './pools';
import { percentSchema, readingSchema } from './readings';
import { snapshotOutcomeSchema, snapshotRequestSchema } from './snapshots';

const host = nameSchema;
const deployment = nameSchema;

/**
 * Notices are one-way messages between services. One may be lost, so its sender repeats it for as long as it waits for
 * the effect.
 */
export const NOTICES = {
  ask: {
    subject: 'billet.claims.ask',
    body: z.object({
      deployment,
      asOf: countSchema,
      task: z.string().nullable(),
      /** Grant all of the requests or none. */
      together: z.boolean(),
      requests: z.array(z.object({ shape: shapeSchema, vms: z.array(claimRequestSchema) })),
      reviews: z.array(z.object({ shape: shapeSchema, rules: hashSchema, vms: z.array(nameSchema) })),
      releases: z.array(releaseSchema),
      disks: z.array(diskReturnSchema),
      handovers: z.array(handoverSchema).optional(),
      growths: z.array(growthSchema).optional(),
      snapshots: z.array(snapshotRequestSchema).optional(),
    }),
  },
  answer: {
    subject: 'billet.claims.answer.{deployment}',
    body: z.object({
      deployment,
      granted: z.array(grantSchema),
      refused: z.array(z.object({ vm: nameSchema, refusal: refusalSchema })),
      reviewed: z.array(z.object({ vm: nameSchema, rules: hashSchema, misplaced: z.string().nullable() })),
      released: z.array(releaseSchema),
      disks: z.array(z.object({ disk: nameSchema, instance: nameSchema, asOf: countSchema })),
      /** The ids of migrations. */
      handedOver: z.array(nameSchema).optional(),
      grown: z.array(growthSchema.extend({ granted: z.boolean() })).optional(),
      snapshotted: z.array(snapshotOutcomeSchema).optional(),
    }),
  },
  /** Room may have appeared: what was refused is worth asking for again. */
  room: { subject: 'billet.claims.room', body: z.object({}) },
  /** What the fleet wants every deployment to know. `version` is the fleet stream's. */
  bulletin: {
    subject: 'billet.claims.bulletin',
    body: z.object({
      version: countSchema,
      healing: z.boolean(),
      migration: migrationSettingsSchema.optional(),
      /** Written-off hosts that still hold claims. */
      writtenOff: z.array(z.object({ name: host, fate: fateSchema, barred: z.literal(true).optional() })),
      /** Hosts that have been in another zone than the one that they are in now. */
      rezoned: z.array(z.object({ name: host, az: labelSchema })).optional(),
      /** If two drains name a host, the later one counts. `deployments` are those that have to report on the drain. */
      drains: z.array(drainTermsSchema.extend({ hosts: z.array(host), deployments: z.array(deployment) })),
    }),
  },
  /** The leading scheduler has work to do in the backup store, or in Ceph. Its state says what. */
  chores: { subject: 'billet.claims.chores', body: z.object({}) },
  drainStatus: { subject: 'billet.claims.drain-status', body: drainStatusSchema },

  endpoints: { subject: 'billet.endpoints.{deployment}', body: endpointsSchema },
  /** A balancer has started, and waits for every deployment's endpoints. Its proxy has servers of `deployments`. */
  balancerHello: {
    subject: 'billet.balancer.{balancer}.hello',
    body: z.object({ balancer: nameSchema, deployments: z.array(z.string()).optional() }),
  },
  applied: { subject: 'billet.balancer.{balancer}.applied', body: appliedSchema },

  /** These three notices go to every agent. */
  names: { subject: 'billet.agents.names.{deployment}', body: namesSchema },
  keptImages: { subject: 'billet.agents.images', body: z.object({ sums: z.array(hashSchema) }) },
  reportsWanted: { subject: 'billet.agents.reports-wanted', body: z.object({}) },

  orders: { subject: 'billet.host.{host}.orders', body: ordersSchema },
  /** It has a subject of its own, since an older agent would take it for the whole set, and delete the rest. */
  orderChanges: { subject: 'billet.host.{host}.order-changes', body: orderChangesSchema },
  diskOrders: { subject: 'billet.host.{host}.disk-orders', body: diskOrdersSchema },
  deleteDisk: {
    subject: 'billet.host.{host}.delete-disk',
    body: z.object({ host, disk: nameSchema, pool: poolNameSchema.optional() }),
  },
  /** The bar that keeps the host out of the storage pools. Null once there is none. */
  bar: {
    subject: 'billet.host.{host}.bar',
    body: z.object({ host, stamp: stampSchema, since: countSchema.nullable() }),
  },

  /** The agent has started, and waits for fresh orders. */
  hello: { subject: 'billet.agent.{host}.hello', body: z.object({ host, deployments: z.array(deployment) }) },
  report: { subject: 'billet.agent.{host}.report', body: reportSchema },
  reportChanges: { subject: 'billet.agent.{host}.report-changes', body: reportChangesSchema },
  heartbeat: {
    subject: 'billet.agent.{host}.heartbeat',
    body: z
      .object({ host, facts: hostFactsSchema, leaving: z.boolean() })
      .refine((beat) => beat.facts.name === beat.host, 'A host speaks only for itself.'),
  },
  /** For the autoscaler: each metered VM's use of CPU and memory over the last `overMs`, in percent. */
  load: {
    subject: 'billet.agent.{host}.load',
    body: z.object({
      host,
      deployment,
      overMs: countSchema,
      vms: z.array(z.object({ vm: nameSchema, cpu: percentSchema, ram: percentSchema.optional() })),
    }),
  },
  /** What a host's VMs use. It leads to no decision, and so to no event. */
  readings: { subject: 'billet.agent.{host}.readings', body: z.object({ host, vms: z.array(readingSchema) }) },
  /** The host has an image, whole and verified, which other hosts can be given from there. */
  imageHeld: { subject: 'billet.agent.{host}.image-held', body: z.object({ host, sha256: hashSchema }) },
  diskReport: { subject: 'billet.agent.{host}.disk-report', body: diskReportSchema },
  /** No QEMU on the barred host has a pool open. `vms` are the pooled VMs that it has orders for. */
  poolsClosed: {
    subject: 'billet.agent.{host}.pools-closed',
    body: z.object({ host, since: countSchema, vms: z.array(nameSchema) }),
  },
  diskDeleted: { subject: 'billet.agent.{host}.disk-deleted', body: z.object({ host, disk: nameSchema }) },

  verdicts: {
    subject: 'billet.health.vms.{deployment}',
    body: z.object({ deployment, verdicts: z.array(sentVerdictSchema) }),
  },
  /** The order of the verdict that the conductor holds for each VM. */
  verdictsRecorded: {
    subject: 'billet.health.recorded',
    body: z.object({
      deployment,
      vms: z.array(z.object({ vm: nameSchema, order: countSchema })),
      /** VMs whose watch time ended at `deadline`. Each is to be judged afresh by its host's next report. */
      wanted: z.array(z.object({ vm: nameSchema, host, deadline: countSchema })).optional(),
    }),
  },
  hostVerdicts: {
    subject: 'billet.health.hosts',
    body: z.object({
      heard: z.array(z.object({ facts: hostFactsSchema, order: countSchema })),
      silent: z.array(z.object({ name: host, order: countSchema })),
    }),
  },
  /** Hosts that the scheduler knows, with the order of the verdict that it holds for each. */
  roll: {
    subject: 'billet.health.roll',
    body: z.object({ hostTimeoutMs: countSchema, hosts: z.array(z.object({ name: host, order: countSchema })) }),
  },

  /** A replica has come or gone, so the others check the leases at once. */
  replicasChanged: { subject: 'billet.replicas.{service}', body: z.object({ service: nameSchema }) },

  /** A scheduler or a health-signal has taken work over, and may have missed what conductors are waiting on. */
  resendWanted: { subject: 'billet.claims.resend-wanted', body: z.object({}) },
  task: { subject: 'billet.task.{id}', body: taskViewSchema },
} as const;

export type NoticeKind = keyof typeof NOTICES;
export type Body<Kind extends NoticeKind> = z.infer<(typeof NOTICES)[Kind]['body']>;
export type Notice<Kinds extends NoticeKind = NoticeKind> = {
  [Kind in Kinds]: { readonly kind: Kind; readonly body: Body<Kind> };
}[Kinds];
