import { z } from 'zod';
import { confirmationSchema } from '../views/confirmation';
import { diskPolicySchema, targetSchema } from '../views/drains';
import { accessWaySchema } from './hosts';
import { LIMITS } from '../specs/limits';
import { countSchema, hashSchema, labelSchema, nameSchema } from '../specs/names';

const fileSchema = z.object({ name: z.string().max(4096), text: z.string() });
export type SourceFile = z.infer<typeof fileSchema>;

/** A YAML document with the ops files and variables that complete it. */
export const sourcesSchema = z.object({
  file: fileSchema,
  ops: z.array(fileSchema).max(1000).default([]),
  /** Single variables that apply where nothing else gives them. */
  defaults: z.array(fileSchema).max(10_000).default([]),
  /** YAML maps of variables. A later file wins. */
  varFiles: z.array(fileSchema).max(1000).default([]),
  /** Single variables, each value in YAML. They win over the files. */
  vars: z.array(fileSchema).max(10_000).default([]),
});
export type Sources = z.infer<typeof sourcesSchema>;

const common = {
  /** Chosen by the sender. It names the task, and makes sending again safe. */
  id: nameSchema,
  actor: labelSchema.default('unknown'),
};
const onDeployment = { ...common, deployment: nameSchema };
/** Ignore the floor, for as long as the task runs. */
const force = z.boolean().default(false);
/** An id or an index. Null: the whole group. */
const instance = nameSchema.nullable().default(null);

/**
 * The confirmation from a plan of this command, which is then refused if it would do more than that plan showed. Like
 * every field added since 0.2.0 it has no default, since a command's digest must not change.
 */
const confirmation = confirmationSchema.optional();
const planned = { ...onDeployment, confirmation };

export const reattachSchema = z
  .boolean()
  .optional()
  .describe('An instance that would get an empty disk takes back the orphan that its group and index last had.');

/** The commands on a deployment, other than a deploy, that can stop a VM or let go of a disk. */
export const changeCommandSchema = z.discriminatedUnion('type', [
  z.strictObject({
    ...planned,
    type: z.literal('scale'),
    group: nameSchema,
    count: countSchema.max(LIMITS.instancesPerDeployment),
    force,
  }),
  z.strictObject({ ...planned, type: z.literal('delete-deployment') }),
  z.strictObject({
    ...planned,
    type: z.literal('rollback'),
    /** Null: the last that succeeded. */
    revision: countSchema.nullable().default(null),
    force,
  }),
  z.strictObject({
    ...planned,
    type: z.literal('evict'),
    group: nameSchema,
    instance: nameSchema,
    moveDisks: z.boolean().default(false),
    force,
  }),
  z.strictObject({ ...planned, type: z.literal('resize'), group: nameSchema, vmType: labelSchema, force }),
  z.strictObject({ ...planned, type: z.literal('resume'), force }),
  z.strictObject({
    ...planned,
    type: z.literal('stop'),
    group: nameSchema,
    instance,
    hard: z.boolean().default(false),
    force,
  }),
  z.strictObject({ ...planned, type: z.literal('start'), group: nameSchema, instance }),
  z.strictObject({
    ...planned,
    type: z.literal('recreate'),
    group: nameSchema,
    instance,
    force,
    /** Give an instance whose disk is lost an empty one. */
    freshDisk: z.boolean().optional(),
  }),
  z.strictObject({
    ...planned,
    type: z.literal('attach-disk'),
    group: nameSchema,
    instance: nameSchema,
    disk: nameSchema,
    force,
  }),
]);
export type ChangeCommand = z.infer<typeof changeCommandSchema>;

export const deploymentCommandSchema = z.discriminatedUnion('type', [
  z.strictObject({
    ...planned,
    type: z.literal('deploy'),
    manifest: sourcesSchema,
    /** Refuse unless the deployment is still at this revision. */
    ifRevision: countSchema.nullable().default(null),
    /** Rehearse first, and refuse, with nothing changed, if the rehearsal fails. */
    rehearse: z.boolean().default(false),
    force,
    reattach: reattachSchema,
  }),
  ...changeCommandSchema.options,
  z.strictObject({
    ...onDeployment,
    type: z.literal('access'),
    group: nameSchema,
    instance: nameSchema,
    way: accessWaySchema,
  }),
  z.strictObject({ ...onDeployment, type: z.literal('pause') }),
  z.strictObject({ ...onDeployment, type: z.literal('cancel') }),
  z.strictObject({ ...onDeployment, type: z.literal('forget-balancer'), balancer: nameSchema }),
]);
export type DeploymentCommand = z.infer<typeof deploymentCommandSchema>;

/** These hosts, and all of those in `zone` and in `zones`. */
const someHosts = {
  hosts: z.array(nameSchema).max(LIMITS.hosts).default([]),
  zone: labelSchema.nullable().default(null),
  zones: z.array(labelSchema).max(LIMITS.hosts).optional(),
};
const timeoutMs = countSchema.min(1).nullable().default(null);

export const drainRequestSchema = z.object({ ...someHosts, disks: diskPolicySchema.default('block'), force });

/** The commands on hosts and disks that can stop a VM or let go of a disk, other than a consolidation. */
export const removalCommandSchema = z.discriminatedUnion('type', [
  z.strictObject({ ...common, type: z.literal('drain'), ...drainRequestSchema.shape, timeoutMs, confirmation }),
  z.strictObject({ ...common, type: z.literal('forget-host'), host: nameSchema, confirmation }),
  z.strictObject({ ...common, type: z.literal('delete-disk'), disk: nameSchema, confirmation }),
]);

export const fleetCommandSchema = z.discriminatedUnion('type', [
  z.strictObject({ ...common, type: z.literal('update-cloud-config'), config: sourcesSchema }),
  z.strictObject({
    ...common,
    type: z.literal('register-image'),
    os: labelSchema,
    version: labelSchema,
    sha256: hashSchema,
    bytes: countSchema.min(1).max(LIMITS.imageBytes),
    architecture: labelSchema.default('x86_64'),
    hypervisor: labelSchema.nullable().default(null),
  }),
  z.strictObject({ ...common, type: z.literal('delete-image'), os: labelSchema, version: labelSchema }),
  /** `force`, with `on`: heal the hosts that are silent now, however many they are. */
  z.strictObject({ ...common, type: z.literal('healing'), on: z.boolean(), force }),
  z.strictObject({ ...common, type: z.literal('cordon'), ...someHosts }),
  z.strictObject({ ...common, type: z.literal('uncordon'), ...someHosts }),
  ...removalCommandSchema.options,
  /** The hosts and moves of a plan from the `consolidation` query. */
  z.strictObject({
    ...common,
    type: z.literal('consolidate'),
    hosts: someHosts.hosts,
    moves: z.array(targetSchema),
    timeoutMs,
    confirmation,
  }),
]);
export type FleetCommand = z.infer<typeof fleetCommandSchema>;

export type Command = DeploymentCommand | FleetCommand;
/** A command as its sender writes it, with defaults left out. */
export type CommandDraft = z.input<typeof deploymentCommandSchema> | z.input<typeof fleetCommandSchema>;

/** A fault in a file that a user wrote. */
export const problemSchema = z.object({ file: z.string(), line: countSchema.nullable(), message: z.string() });
export type Problem = z.infer<typeof problemSchema>;
export const problemText = ({ file, line, message }: Problem): string =>
  `${file}${line === null ? '' : `:${line}`}: ${message}`;

/** Faults in what a user sent. Nothing has been changed when this is thrown. */
export class BadInput extends Error {
  constructor(readonly problems: readonly Problem[]) {
    super(problems.map(problemText).join('\n'));
  }
}
