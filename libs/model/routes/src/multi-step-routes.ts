import {
  auditEntrySchema,
  cloudConfigSchema,
  countSchema,
  DEPLOYMENT_PATH,
  deploymentViewSchema,
  eventFilterSchema,
  eventViewSchema,
  findingSchema,
  hashSchema,
  type HttpBinding,
  imageSchema,
  INSTANCE_PATH,
  isTeamQuery,
  labelSchema,
  logLineSchema,
  matchSchema,
  type MethodAndPath,
  nameSchema,
  searchTextSchema,
  sourcesSchema,
  taskViewSchema,
  timeSchema,
} from '@billet/contracts';
import { z } from 'zod';
import { fleetMapSchema, PAGE, sessionSchema } from './bodies';
import { type MultiStep, type Route, split } from './route';

const deployment = nameSchema;
const anyDeployment = deployment.nullable().default(null);
const limit = countSchema.min(1).max(PAGE.largest).default(PAGE.usual);
const forOperators = { role: 'operator' } as const;

type ItemOf<List> = List extends readonly (infer Item)[] ? Item : never;
type Options<Output> = Partial<Pick<Route, 'role' | 'teams' | 'yaml' | 'givesYaml' | 'binary'>> &
  Pick<HttpBinding<ItemOf<Output>>, 'order'>;

/** A GET is a viewer's unless `options` says otherwise, and any other method is an operator's. */
const multiStep = <Output extends z.ZodType>(
  at: MethodAndPath,
  name: MultiStep,
  summary: string,
  input: z.ZodRawShape,
  output: Output,
  options: Options<z.infer<Output>> = {},
): Route => ({
  ...split(at),
  summary,
  role: at.startsWith('GET') ? 'viewer' : 'operator',
  teams: true,
  input: z.strictObject(input),
  output,
  action: { kind: 'multi-step', name },
  ...options,
});

/** The routes that the api service answers with several messages on the bus, or with none. */
export const MULTI_STEP_ROUTES: readonly Route[] = [
  multiStep(`GET ${DEPLOYMENT_PATH}`, 'deployment', 'Show a deployment', { deployment }, deploymentViewSchema),
  multiStep(
    'POST /interpolations',
    'interpolate',
    'Apply ops and variables to a file',
    { manifest: sourcesSchema },
    z.unknown(),
    { yaml: 'manifest' },
  ),
  multiStep(
    `GET ${DEPLOYMENT_PATH}/manifest`,
    'manifest',
    'Give the deployed manifest, or that of a revision',
    { deployment, revision: countSchema.nullable().default(null) },
    z.looseObject({ name: z.string() }),
    { ...forOperators, givesYaml: true },
  ),
  multiStep(
    `GET ${INSTANCE_PATH}/logs`,
    'logs',
    "Give the end of a guest's console",
    { deployment, group: nameSchema, instance: nameSchema },
    z.object({ text: z.string() }),
    forOperators,
  ),
  multiStep(
    'GET /fleet',
    'fleet',
    'Give every host and VM in brief, now or at a time',
    { at: z.int().nullable().default(null) },
    fleetMapSchema,
    { teams: isTeamQuery('hosts') },
  ),
  multiStep('GET /cloud-config', 'cloudConfig', 'Show the cloud config', {}, cloudConfigSchema.nullable(), {
    givesYaml: true,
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
    { binary: true, teams: isTeamQuery('uploadChunk') },
  ),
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
  multiStep(
    'GET /discovery/ansible',
    'inventory',
    "Give the instances as Ansible's dynamic inventory",
    { deployment: anyDeployment },
    z.record(z.string(), z.unknown()),
  ),
  multiStep(
    'GET /discovery/prometheus',
    'prometheusTargets',
    "Give the instances as targets, for Prometheus's HTTP service discovery",
    { deployment: anyDeployment, group: nameSchema.optional(), port: countSchema.min(1).max(65_535).default(9100) },
    z.array(z.object({ targets: z.array(z.string()), labels: z.record(z.string(), z.string()) })),
  ),
  multiStep('GET /doctor', 'doctor', 'Have every process check itself', {}, z.array(findingSchema), {
    teams: isTeamQuery('status'),
  }),
  multiStep(
    'GET /audit',
    'audit',
    'List who did what: the newest entries that match, oldest first',
    {
      deployment: anyDeployment,
      actor: labelSchema.optional(),
      team: nameSchema.optional(),
      since: timeSchema.optional(),
      until: timeSchema.optional(),
      limit,
    },
    z.array(auditEntrySchema),
  ),
];
