import { z } from 'zod';
import { DEPLOYMENT_PATH, GROUP_PATH } from '../messages/http';
import { hardwareSchema } from '../messages/migrations';
import { countSchema, nameSchema } from '../specs/names';
import { obstacleSchema } from '../views/failures';
import { migrationViewSchema } from '../views/migrations';
import { matchSchema, searchTextSchema } from '../views/search';
import {
  backendViewSchema,
  budgetViewSchema,
  deploymentViewSchema,
  eventViewSchema,
  explanationSchema,
  healthSeriesSchema,
  instanceViewSchema,
  type InstanceView,
  placementsSchema,
  revisionViewSchema,
  taskViewSchema,
  vmViewSchema,
} from '../views/views';
import {
  anyDeployment,
  at,
  defineQuery,
  eventsQuery,
  limit,
  taskQuery,
  taskReply,
  whichDeployments,
} from './define-query';

const deployment = nameSchema;

/** With no deployment named: `limit` is for all of them together, and not for each. */
const newest = z.boolean().optional();
const byInstance = (one: InstanceView): (string | number)[] => [one.deployment, one.group, one.index, one.name];

/** The queries about deployments, which conductors answer. */
export const DEPLOYMENT_QUERIES = {
  deployments: defineQuery({
    summary: 'List deployments',
    role: 'viewer',
    subject: 'billet.query.deployments',
    body: z.object(whichDeployments),
    reply: z.array(deploymentViewSchema),
    http: [{ at: 'GET /deployments', order: ({ name }) => [name] }],
  }),
  instances: defineQuery({
    summary: 'List instances, now or at a time',
    role: 'viewer',
    subject: 'billet.query.instances',
    body: z.object({ ...whichDeployments, at }),
    reply: z.array(instanceViewSchema),
    http: [
      { at: 'GET /instances', order: byInstance },
      { at: `GET ${DEPLOYMENT_PATH}/instances`, order: byInstance },
    ],
  }),
  vms: defineQuery({
    summary: 'List VMs',
    role: 'viewer',
    subject: 'billet.query.vms',
    body: z.object(whichDeployments),
    reply: z.array(vmViewSchema),
    http: [{ at: 'GET /vms', order: (one) => [one.deployment, one.id] }],
  }),
  migrations: defineQuery({
    summary: 'List the live migrations that are under way',
    role: 'viewer',
    subject: 'billet.query.migrations',
    body: z.object(whichDeployments),
    reply: z.array(migrationViewSchema),
    http: [{ at: 'GET /migrations', order: (one) => [one.deployment, one.id] }],
  }),
  migratableVms: defineQuery({
    summary: 'For each VM that has live migration on: its hardware if it can migrate, or else why not',
    role: 'viewer',
    subject: 'billet.query.migratable-vms',
    body: z.object(whichDeployments),
    reply: z.array(
      z.object({ vm: nameSchema, hardware: hardwareSchema.optional(), obstacle: obstacleSchema.optional() }),
    ),
  }),
  endpoints: defineQuery({
    summary: 'List what load balancers send traffic to',
    role: 'viewer',
    subject: 'billet.query.endpoints',
    body: z.object(whichDeployments),
    reply: z.array(backendViewSchema),
    http: [{ at: 'GET /endpoints', order: (one) => [one.deployment, one.backend] }],
  }),
  budgets: defineQuery({
    summary: "List each group's floor",
    role: 'viewer',
    subject: 'billet.query.budgets',
    body: z.object(whichDeployments),
    reply: z.array(budgetViewSchema),
    http: [{ at: 'GET /budgets', order: (one) => [one.deployment, one.group] }],
  }),
  history: defineQuery({
    summary: "List a deployment's revisions",
    role: 'viewer',
    subject: 'billet.query.history',
    body: z.object({ deployment }),
    reply: z.array(revisionViewSchema),
    http: [{ at: `GET ${DEPLOYMENT_PATH}/revisions`, order: ({ revision }) => [revision] }],
  }),
  diff: defineQuery({
    summary: 'Show what changed since the revision before, or since `from`, with secrets masked',
    role: 'viewer',
    subject: 'billet.query.diff',
    body: z.object({ deployment, revision: countSchema, from: countSchema.optional() }),
    reply: z.array(z.string()),
    http: [{ at: `GET ${DEPLOYMENT_PATH}/revisions/{revision}/diff` }],
  }),
  manifest: defineQuery({
    summary: 'Give the manifest of a revision, by default the newest, with its secrets',
    role: 'operator',
    subject: 'billet.query.manifest',
    body: z.object({ deployment, revision: countSchema.nullable().default(null) }),
    reply: z.object({ text: z.string() }),
  }),
  placements: defineQuery({
    summary: "Give a deployment's VMs in brief, now or at a time",
    role: 'viewer',
    subject: 'billet.query.placements',
    body: z.object({ ...whichDeployments, at }),
    reply: z.array(placementsSchema),
    http: [{ at: `GET ${DEPLOYMENT_PATH}/placements` }],
  }),
  healthSeries: defineQuery({
    summary: "Give each group's healthy count and floor over time",
    role: 'viewer',
    subject: 'billet.query.health-series',
    body: z.object({ deployment }),
    reply: z.array(healthSeriesSchema),
    http: [{ at: `GET ${DEPLOYMENT_PATH}/health` }],
  }),
  search: defineQuery({
    summary: 'Search among deployments, with their groups, instances and tasks',
    role: 'viewer',
    subject: 'billet.query.search',
    body: z.object({ text: searchTextSchema, ...whichDeployments, at }),
    reply: z.array(matchSchema),
  }),
  explain: defineQuery({
    summary: 'Say why instances are where they are, or nowhere',
    role: 'viewer',
    subject: 'billet.query.explain',
    body: z.object({ deployment, group: nameSchema, instance: nameSchema.nullable().default(null) }),
    reply: z.array(explanationSchema),
    http: [{ at: `GET ${GROUP_PATH}/explanations` }],
  }),
  deploymentTasks: defineQuery({
    summary: "List deployments' tasks",
    role: 'viewer',
    subject: 'billet.query.deployment-tasks',
    body: z.object({ ...whichDeployments, limit, newest }),
    reply: z.array(taskViewSchema),
  }),
  deploymentTask: defineQuery({
    summary: "Give a deployment's task and its log",
    role: 'viewer',
    subject: 'billet.query.deployment-task',
    body: taskQuery.extend({ deployment: anyDeployment }),
    reply: taskReply,
  }),
  deploymentEvents: defineQuery({
    summary: "List deployments' events",
    role: 'viewer',
    subject: 'billet.query.deployment-events',
    body: eventsQuery.extend({ ...whichDeployments, newest }),
    reply: z.array(eventViewSchema),
  }),
};
