import { z } from 'zod';
import { claimSchema, shapeSchema } from '../messages/claims';
import { cephAddressesSchema } from '../messages/pools';
import { simulatedFaultSchema } from '../messages/simulation';
import { catalogSchema } from '../specs/cloud-config';
import { LIMITS } from '../specs/limits';
import { countSchema, hashSchema, labelSchema, nameSchema } from '../specs/names';
import { stragglerSchema } from '../views/drains';
import {
  choiceSchema,
  diskViewSchema,
  eventViewSchema,
  healingViewSchema,
  hostViewSchema,
  poolViewSchema,
  taskViewSchema,
  teamViewSchema,
} from '../views/views';
import { at, base64, defineQuery, eventsQuery, limit, nothing, taskQuery, taskReply } from './define-query';
import { fleetCopySchema } from './fleet-copy';

/** The queries about hosts, disks and images, which the scheduler answers. */
export const FLEET_QUERIES = {
  catalog: defineQuery({
    summary: 'Give the cloud config and the images',
    role: 'viewer',
    subject: 'billet.query.catalog',
    body: nothing,
    reply: catalogSchema,
  }),
  hosts: defineQuery({
    summary: 'List hosts, now or at a time',
    role: 'viewer',
    subject: 'billet.query.hosts',
    body: z.object({ at }),
    reply: z.array(hostViewSchema),
    http: [{ at: 'GET /hosts', order: ({ name }) => [name] }],
  }),
  stragglers: defineQuery({
    summary: 'List what a drain has left',
    role: 'viewer',
    subject: 'billet.query.stragglers',
    body: z.object({ id: nameSchema }),
    reply: z.array(stragglerSchema),
    http: [{ at: 'GET /drains/{id}/stragglers' }],
  }),
  healing: defineQuery({
    summary: 'Show whether healing is on',
    role: 'viewer',
    subject: 'billet.query.healing',
    body: nothing,
    reply: healingViewSchema,
    http: [{ at: 'GET /healing' }],
  }),
  disks: defineQuery({
    summary: 'List persistent disks',
    role: 'viewer',
    subject: 'billet.query.disks',
    body: nothing,
    reply: z.array(diskViewSchema),
    http: [{ at: 'GET /disks', order: ({ id }) => [id] }],
  }),
  pools: defineQuery({
    summary: 'List storage pools',
    role: 'viewer',
    subject: 'billet.query.pools',
    body: nothing,
    reply: z.array(poolViewSchema),
    http: [{ at: 'GET /pools' }],
  }),
  teams: defineQuery({
    summary: 'List teams, with what each uses of its quota',
    role: 'viewer',
    subject: 'billet.query.teams',
    body: nothing,
    reply: z.array(teamViewSchema),
    http: [{ at: 'GET /teams', order: ({ name }) => [name] }],
  }),
  assignTeam: defineQuery({
    summary: "Store a deployment's team",
    role: 'service',
    subject: 'billet.claims.assign-team',
    body: z.object({ deployment: nameSchema, team: nameSchema.nullable(), task: nameSchema, actor: labelSchema }),
    reply: nothing,
  }),
  settleRestore: defineQuery({
    summary: 'Store the claims of the VMs that a restore adopts, and bar the hosts that are silent',
    role: 'service',
    subject: 'billet.claims.settle-restore',
    body: z.object({
      claims: z.array(z.object({ deployment: nameSchema, shape: shapeSchema, claim: claimSchema })),
      answering: z.array(z.object({ host: nameSchema, addresses: cephAddressesSchema })),
    }),
    reply: z.object({}),
  }),
  choices: defineQuery({
    summary: 'Say why the scheduler chose the hosts of these VMs',
    role: 'operator',
    subject: 'billet.query.choices',
    body: z.object({ vms: z.array(nameSchema).max(LIMITS.batch) }),
    reply: z.array(z.object({ vm: nameSchema, choice: choiceSchema })),
  }),
  fleetCopy: defineQuery({
    summary: "Give the fleet's state, for a rehearsal",
    role: 'operator',
    subject: 'billet.query.fleet-copy',
    body: nothing,
    reply: fleetCopySchema,
  }),
  fleetTasks: defineQuery({
    summary: "List the fleet's tasks",
    role: 'viewer',
    subject: 'billet.query.fleet-tasks',
    body: z.object({ limit }),
    reply: z.array(taskViewSchema),
  }),
  fleetTask: defineQuery({
    summary: 'Give a task of the fleet and its log',
    role: 'viewer',
    subject: 'billet.query.fleet-task',
    body: taskQuery,
    reply: taskReply,
  }),
  fleetEvents: defineQuery({
    summary: "List the fleet's events",
    role: 'viewer',
    subject: 'billet.query.fleet-events',
    body: eventsQuery,
    reply: z.array(eventViewSchema),
  }),
  uploadChunk: defineQuery({
    summary: 'Store a piece of an image',
    role: 'operator',
    subject: 'billet.upload.image',
    body: z.object({ sha256: hashSchema, index: countSchema.max(LIMITS.imageBytes / LIMITS.chunkBytes), data: base64 }),
    reply: nothing,
  }),
  /** The reply comes once the fault has happened on the host, which may be before Billet has noticed. */
  simulate: defineQuery({
    summary: 'On a simulated fleet, do a fault to a VM or a host',
    role: 'operator',
    subject: 'billet.admin.simulate',
    body: simulatedFaultSchema,
    reply: simulatedFaultSchema,
    http: [{ at: 'POST /simulate' }],
  }),
};
