import { z } from 'zod';
import { deploymentCommandSchema } from '../commands/commands';
import { credentialChangeSchema } from '../messages/credentials';
import { identitySchema } from '../messages/identity';
import { LIMITS } from '../specs/limits';
import { countSchema, labelSchema, nameSchema } from '../specs/names';
import { auditEntrySchema } from '../views/audit';
import { confirmationSchema } from '../views/confirmation';
import { parkedViewSchema, restoreViewSchema, statusSchema } from '../views/operations';
import { eventViewSchema } from '../views/views';
import { defineQuery, eventsQuery, limit, nothing } from './define-query';

const deployment = nameSchema;
const replica = nameSchema;

/** The queries about Billet's own processes, queues and store. */
export const CLUSTER_QUERIES = {
  status: defineQuery({
    summary: 'Have every process answer, with the findings of its checks if `examine` is set',
    role: 'viewer',
    subject: 'billet.status',
    body: z.object({ examine: z.boolean().default(false) }),
    reply: statusSchema,
  }),
  heads: defineQuery({
    summary: 'List the streams, each with the version of its last event',
    role: 'viewer',
    subject: 'billet.query.heads',
    body: nothing,
    reply: z.array(z.tuple([z.string(), countSchema])),
    http: [{ at: 'GET /streams' }],
  }),
  parked: defineQuery({
    summary: 'List the newest parked commands',
    role: 'operator',
    subject: 'billet.query.parked',
    body: z.object({ limit }),
    reply: z.array(parkedViewSchema),
    http: [{ at: 'GET /parked' }],
  }),
  settleParked: defineQuery({
    summary: 'Retry or discard a parked command',
    role: 'operator',
    subject: 'billet.admin.settle-parked',
    body: z.object({ number: countSchema.min(1), action: z.enum(['retry', 'discard']) }),
    reply: parkedViewSchema,
    http: [{ at: 'POST /parked/{number}' }],
  }),
  restore: defineQuery({
    summary: 'Show how the hosts differ from a restored backup',
    role: 'viewer',
    subject: 'billet.query.restore',
    body: z.object({ compare: z.boolean().default(true) }),
    reply: restoreViewSchema,
    http: [{ at: 'GET /restore' }],
  }),
  restoreEvents: defineQuery({
    summary: 'List the events of restores',
    role: 'viewer',
    subject: 'billet.query.restore-events',
    body: eventsQuery,
    reply: z.array(eventViewSchema),
  }),
  confirmRestore: defineQuery({
    summary: 'End the freeze. Repeat it until `frozen` is false',
    role: 'operator',
    subject: 'billet.admin.confirm-restore',
    body: z.object({
      epoch: countSchema,
      actor: labelSchema.default('unknown'),
      confirmation: confirmationSchema.optional(),
    }),
    reply: restoreViewSchema,
    http: [{ at: 'POST /restore/confirm' }],
  }),
  auditLog: defineQuery({
    summary: 'List the newest entries of the audit log that have no task, oldest first',
    role: 'viewer',
    subject: 'billet.query.audit-log',
    body: z.object({ limit }),
    reply: z.array(auditEntrySchema),
  }),
  credentialChanges: defineQuery({
    summary: 'Write changes of credentials to the audit log',
    role: 'operator',
    subject: 'billet.admin.credential-changes',
    body: z.object({ changes: z.array(credentialChangeSchema).max(LIMITS.batch) }),
    reply: nothing,
  }),
  auditRefusal: defineQuery({
    summary: 'Write a command that the api has refused to the audit log',
    role: 'service',
    subject: 'billet.claims.audit-refusal',
    body: z.object({
      id: nameSchema,
      type: nameSchema,
      deployment: deployment.optional(),
      sender: identitySchema,
      reason: z.string(),
    }),
    reply: nothing,
  }),
  replicaPing: defineQuery({
    summary: 'Say whether a replica is alive',
    role: 'service',
    subject: 'billet.replica.{replica}.ping',
    body: z.object({ replica }),
    reply: z.object({ sees_store: z.boolean().optional() }),
  }),
  replicaPulse: defineQuery({
    summary: "Say whether a replica's process runs, however busy it is",
    role: 'service',
    subject: 'billet.replica.{replica}.pulse',
    body: z.object({ replica }),
    reply: nothing,
  }),
  replicaCommand: defineQuery({
    summary: 'Pass a command to the replica that leads its deployment',
    role: 'service',
    subject: 'billet.replica.{replica}.command',
    body: z.object({ replica, command: deploymentCommandSchema, sender: identitySchema.optional() }),
    reply: nothing,
  }),
  /** The reply has a list for each deployment. */
  replicaLook: defineQuery({
    summary: 'Pass a query to the replica that leads these deployments',
    role: 'service',
    subject: 'billet.replica.{replica}.look',
    body: z.object({ replica, name: z.string(), query: z.unknown(), deployments: z.array(deployment) }),
    reply: z.array(z.array(z.unknown())),
  }),
};
