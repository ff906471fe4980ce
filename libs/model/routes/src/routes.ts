import {
  cloudConfigSchema,
  countSchema,
  deploymentViewSchema,
  eventFilterSchema,
  eventViewSchema,
  findingSchema,
  hashSchema,
  imageSchema,
  labelSchema,
  logLineSchema,
  matchSchema,
  nameSchema,
  searchTextSchema,
  sourcesSchema,
  taskViewSchema,
  timeSchema,
} from '@billet/contracts';
import { z } from 'zod';
import { fleetMapSchema, PAGE, sessionSchema } from './bodies';
import { command, multiStep, planned, query, type Route } from './route';

const deployment = nameSchema;
const anyDeployment = deployment.nullable().default(null);
const limit = countSchema.min(1).max(PAGE.largest).default(PAGE.usual);
const D = '/deployments/{deployment}';
const G = `${D}/groups/{group}` as const;
const I = `${G}/instances/{instance}` as const;
const forOperators = { role: 'operator' } as const;

const deployments: Route[] = [
  query('GET /deployments', 'deployments', 'List deployments', { order: ({ name }) => [name] }),
  command('POST /deployments', 'deploy', 'Deploy a manifest', { yaml: 'manifest' }),
  multiStep(`GET ${D}`, 'deployment', 'Show a deployment', { deployment }, deploymentViewSchema),
  command(`PUT ${D}`, 'deploy', "Deploy a manifest, which has to be this deployment's", { yaml: 'manifest' }),
  command(`DELETE ${D}`, 'delete-deployment', 'Delete its VMs, and orphan its disks'),
  ...planned(`POST ${D}/delete`, 'delete-deployment', 'The same, with a body for a long confirmation'),
  query('POST /plans', 'plan', 'Show what a deploy would do', { yaml: 'manifest' }),
  multiStep(
    'POST /interpolations',
    'interpolate',
    'Apply ops and variables to a file',
    { manifest: sourcesSchema },
    z.unknown(),
    { yaml: 'manifest' },
  ),
  query(`GET ${D}/revisions`, 'history', 'List its revisions', { order: ({ revision }) => [revision] }),
  query(
    `GET ${D}/revisions/{revision}/diff`,
    'diff',
    'Show what changed since the revision before, or since `from`, with secrets masked',
  ),
  multiStep(
    `GET ${D}/manifest`,
    'manifest',
    'Give the deployed manifest, or that of a revision',
    { deployment, revision: countSchema.nullable().default(null) },
    z.unknown(),
    { ...forOperators, givesYaml: true },
  ),
  query(`GET ${D}/placements`, 'placements', 'Give its VMs in brief, now or at a time'),
  query(`GET ${D}/health`, 'healthSeries', "Give each group's healthy count and floor over time"),
  ...planned(`POST ${D}/rollback`, 'rollback', 'Return to an earlier revision'),
  command(`POST ${D}/pause`, 'pause', 'Hold a rollout'),
  ...planned(`POST ${D}/resume`, 'resume', 'Go on with a rollout'),
  command(`POST ${D}/cancel`, 'cancel', 'End a rollout where it stands'),
  command(`DELETE ${D}/balancers/{balancer}`, 'forget-balancer', 'Stop waiting for a balancer that is gone'),
];

const instances: Route[] = [
  ...(['GET /instances', `GET ${D}/instances`] as const).map((where) =>
    query(where, 'instances', 'List instances, now or at a time', {
      order: (one) => [one.deployment, one.group, one.index, one.name],
    }),
  ),
  query('GET /vms', 'vms', 'List VMs', { order: (one) => [one.deployment, one.id] }),
  query('GET /budgets', 'budgets', "List each group's floor", { order: (one) => [one.deployment, one.group] }),
  query('GET /endpoints', 'endpoints', 'List what load balancers send traffic to', {
    order: (one) => [one.deployment, one.backend],
  }),
  query(`GET ${G}/explanations`, 'explain', 'Say why instances are where they are, or nowhere'),
  ...planned(`POST ${G}/scale`, 'scale', "Change a group's count"),
  ...planned(`POST ${G}/resize`, 'resize', "Change a group's VM type"),
  ...planned(`POST ${G}/stop`, 'stop', 'Power off a group, or one instance of it'),
  ...planned(`POST ${G}/start`, 'start', 'Start what was stopped'),
  ...planned(`POST ${G}/recreate`, 'recreate', 'Replace VMs with new ones like them'),
  ...planned(`POST ${I}/evict`, 'evict', 'Move an instance to another host, if its budget allows that now'),
  ...planned(`POST ${I}/attach-disk`, 'attach-disk', 'Give an instance an orphaned disk'),
  multiStep(
    `GET ${I}/logs`,
    'logs',
    "Give the end of a guest's console",
    { deployment, group: nameSchema, instance: nameSchema },
    z.object({ text: z.string() }),
    forOperators,
  ),
  command(`POST ${I}/access`, 'access', 'Get leave to open one shell or console'),
  query('POST /hosts/{host}/tunnels', 'tunnelOpen', 'Open it, with the task of that leave'),
  query('POST /hosts/{host}/tunnels/{tunnel}/read', 'tunnelRead', 'Read from it'),
  query('POST /hosts/{host}/tunnels/{tunnel}/write', 'tunnelWrite', 'Write to it, or close it'),
  query(
    'GET /hosts/{host}/vms/{vm}/console',
    'console',
    'Give the console of a VM, also of one that failed and is gone',
    forOperators,
  ),
];

const fleet: Route[] = [
  multiStep(
    'GET /fleet',
    'fleet',
    'Give every host and VM in brief, now or at a time',
    { at: z.int().nullable().default(null) },
    fleetMapSchema,
  ),
  query('GET /hosts', 'hosts', 'List hosts, now or at a time', { order: ({ name }) => [name] }),
  command('DELETE /hosts/{host}', 'forget-host', 'Give up a silent host for good'),
  ...planned('POST /hosts/{host}/forget', 'forget-host', 'The same, with a body for a long confirmation'),
  command('POST /cordon', 'cordon', 'Place no new VMs on hosts'),
  command('POST /uncordon', 'uncordon', 'Use them again'),
  ...planned('POST /drains', 'drain', 'Cordon hosts and empty them'),
  query('GET /drains/{id}/stragglers', 'stragglers', 'List what a drain has left'),
  query('GET /consolidations/plan', 'consolidation', 'Show which hosts could be emptied'),
  command('POST /consolidations', 'consolidate', 'Carry out such a plan'),
  query('POST /simulate', 'simulate', 'On a simulated fleet, do a fault to a VM or a host'),
  query('GET /healing', 'healing', 'Show whether healing is on'),
  command('PUT /healing', 'healing', 'Switch healing'),
  multiStep('GET /cloud-config', 'cloudConfig', 'Show the cloud config', {}, cloudConfigSchema.nullable(), {
    givesYaml: true,
  }),
  command('PUT /cloud-config', 'update-cloud-config', 'Set the cloud config', { yaml: 'config' }),
  query('POST /cloud-config/plan', 'cloudConfigPlan', 'Show what it would change, and which deployments that reaches', {
    yaml: 'config',
  }),
  multiStep('GET /images', 'images', 'List images', {}, z.array(imageSchema), {
    order: ({ os, version }) => [os, version],
  }),
  multiStep(
    'PUT /images/{os}/{version}',
    'uploadImage',
    'Add a qcow2 or raw disk image',
    { os: labelSchema, version: labelSchema, architecture: labelSchema.optional(), sha256: hashSchema.optional() },
    taskViewSchema,
    { binary: true },
  ),
  command('DELETE /images/{os}/{version}', 'delete-image', 'Delete an image that nothing needs'),
  query('GET /disks', 'disks', 'List persistent disks', { order: ({ id }) => [id] }),
  command('DELETE /disks/{disk}', 'delete-disk', 'Delete an orphaned disk for good'),
  ...planned('POST /disks/{disk}/delete', 'delete-disk', 'The same, with a body'),
];

const operations: Route[] = [
  multiStep('GET /session', 'session', 'Say whose the token is', {}, sessionSchema),
  multiStep(
    'GET /search',
    'search',
    'Find anything by any of its names, the exact matches first',
    { text: searchTextSchema, at: timeSchema.nullable().default(null) },
    z.array(matchSchema),
  ),
  multiStep(
    'GET /tasks',
    'tasks',
    'List tasks, the newest first',
    { deployment: anyDeployment },
    z.array(taskViewSchema),
    { order: ({ started_at: started, id }) => [-Date.parse(started), id] },
  ),
  multiStep(
    'GET /tasks/{id}',
    'task',
    'Give a task and its log. Send `version` back as `after` for only the newer lines',
    { id: nameSchema, after: countSchema.default(0), deployment: anyDeployment },
    z.object({ task: taskViewSchema, log: z.array(logLineSchema), version: countSchema }),
  ),
  multiStep(
    'GET /events',
    'events',
    "List one stream's events: a deployment's, or else the fleet's",
    { deployment: anyDeployment, after: countSchema.default(0), limit, ...eventFilterSchema.shape },
    z.array(eventViewSchema),
  ),
  multiStep(
    'GET /events/latest',
    'latestEvents',
    "List the newest events, oldest first: a deployment's, or else those of all streams",
    { deployment: anyDeployment, limit, ...eventFilterSchema.shape },
    z.array(eventViewSchema),
  ),
  multiStep(
    'GET /events/stream',
    'eventStream',
    'Follow events as they are stored. Last-Event-ID, or `from`, resumes',
    {
      deployment: anyDeployment,
      from: z.string().optional(),
      brief: z
        .boolean()
        .default(false)
        .describe(
          'Only which streams have grown: each message is a list as GET /streams gives, and the first has all.',
        ),
    },
    eventViewSchema,
  ),
  query('GET /streams', 'heads', 'List the streams, each with the version of its last event'),
  multiStep('GET /doctor', 'doctor', 'Have every process check itself', {}, z.array(findingSchema)),
  query('GET /parked', 'parked', 'List the newest parked commands', forOperators),
  query('POST /parked/{number}', 'settleParked', 'Retry or discard one'),
  query('GET /restore', 'restore', 'Show how the hosts differ from a restored backup'),
  query('POST /restore/confirm', 'confirmRestore', 'End the freeze. Repeat it until `frozen` is false'),
];

export const ROUTES_BY_TOPIC = { deployments, instances, fleet, operations };
export const ROUTES: readonly Route[] = Object.values(ROUTES_BY_TOPIC).flat();
