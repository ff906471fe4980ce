import { z } from 'zod';
import { accessWaySchema } from '../messages/hosts';
import { DEPLOYMENT_PATH, GROUP_PATH, INSTANCE_PATH } from '../messages/http';
import { LIMITS } from '../specs/limits';
import { countSchema, labelSchema, nameSchema } from '../specs/names';
import { sourcesSchema } from '../specs/sources';
import { confirmationField as confirmation, defineCommand, forceField as force } from './define-command';

const deployment = nameSchema;
const group = nameSchema;
/** An id or an index. */
const instance = nameSchema;
/** Null: the whole group. */
const anyInstance = nameSchema.nullable().default(null);

export const reattachSchema = z
  .boolean()
  .optional()
  .describe('An instance that would get an empty disk takes back the orphan that its group and index last had.');

export const teamField = nameSchema.optional().describe('The team that the deployment is to belong to from now on.');

const onInstances = (command: { type: string; group: string; instance: string | null }): string =>
  `${command.type} ${command.group}${command.instance === null ? '' : `/${command.instance}`}`;

const onRollout = (command: { type: string; deployment: string }): string =>
  `${command.type} the rollout of ${command.deployment}`;

/** The commands that a conductor takes. */
export const DEPLOYMENT_COMMANDS = [
  defineCommand('deploy', {
    summary: 'Deploy a manifest',
    fields: {
      deployment,
      confirmation,
      manifest: sourcesSchema,
      /** Refuse unless the deployment is still at this revision. */
      ifRevision: countSchema.nullable().default(null),
      /** Rehearse first, and refuse, with nothing changed, if the rehearsal fails. */
      rehearse: z.boolean().default(false),
      force,
      reattach: reattachSchema,
      team: teamField,
    },
    http: [
      { at: 'POST /deployments', yaml: 'manifest' },
      {
        at: `PUT ${DEPLOYMENT_PATH}`,
        yaml: 'manifest',
        summary: "Deploy a manifest, which has to be this deployment's",
      },
    ],
    task: 'rollout',
    plan: 'plan',
    describe: (command) => `deploy ${command.deployment}`,
  }),
  defineCommand('scale', {
    summary: "Change a group's count",
    fields: { deployment, confirmation, group, count: countSchema.max(LIMITS.instancesPerDeployment), force },
    http: [{ at: `POST ${GROUP_PATH}/scale` }],
    task: 'lasting',
    plan: 'changePlan',
    describe: (command) => `scale ${command.group} to ${command.count}`,
  }),
  defineCommand('delete-deployment', {
    summary: 'Delete its VMs, and orphan its disks',
    fields: { deployment, confirmation },
    http: [
      { at: `DELETE ${DEPLOYMENT_PATH}` },
      { at: `POST ${DEPLOYMENT_PATH}/delete`, summary: 'The same, with a body for a long confirmation' },
    ],
    task: 'lasting',
    plan: 'changePlan',
    describe: (command) => `delete ${command.deployment}`,
  }),
  defineCommand('rollback', {
    summary: 'Return to an earlier revision',
    fields: {
      deployment,
      confirmation,
      /** Null: the last that succeeded. */
      revision: countSchema.nullable().default(null),
      force,
    },
    http: [{ at: `POST ${DEPLOYMENT_PATH}/rollback` }],
    task: 'rollout',
    plan: 'changePlan',
    describe: (command) =>
      `roll ${command.deployment} back${command.revision === null ? '' : ` to revision ${command.revision}`}`,
  }),
  defineCommand('evict', {
    summary: 'Move an instance to another host, if its budget allows that now',
    fields: { deployment, confirmation, group, instance, moveDisks: z.boolean().default(false), force },
    http: [{ at: `POST ${INSTANCE_PATH}/evict` }],
    task: 'lasting',
    plan: 'changePlan',
    describe: onInstances,
  }),
  defineCommand('migrate', {
    summary: 'Move a running VM to another host, without restarting it',
    fields: { deployment, confirmation, group, instance, to: nameSchema.optional() },
    http: [{ at: `POST ${INSTANCE_PATH}/migrate` }],
    task: 'lasting',
    plan: 'changePlan',
    describe: (command) => `${onInstances(command)}${command.to === undefined ? '' : ` to ${command.to}`}`,
  }),
  defineCommand('cancel-migration', {
    summary: "Call off an instance's live migration, unless the guest has been handed over",
    fields: { deployment, group, instance },
    http: [{ at: `POST ${INSTANCE_PATH}/cancel-migration` }],
    task: 'lasting',
    plan: null,
    describe: (command) => `cancel the migration of ${command.group}/${command.instance}`,
  }),
  defineCommand('resize', {
    summary: "Change a group's VM type",
    fields: { deployment, confirmation, group, vmType: labelSchema, force },
    http: [{ at: `POST ${GROUP_PATH}/resize` }],
    task: 'rollout',
    plan: 'changePlan',
    describe: (command) => `resize ${command.group} to ${command.vmType}`,
  }),
  defineCommand('resume', {
    summary: 'Go on with a rollout',
    fields: { deployment, confirmation, force },
    http: [{ at: `POST ${DEPLOYMENT_PATH}/resume` }],
    task: 'rollout',
    plan: 'changePlan',
    describe: onRollout,
  }),
  defineCommand('stop', {
    summary: 'Power off a group, or one instance of it',
    fields: { deployment, confirmation, group, instance: anyInstance, hard: z.boolean().default(false), force },
    http: [{ at: `POST ${GROUP_PATH}/stop` }],
    task: 'lasting',
    plan: 'changePlan',
    describe: onInstances,
  }),
  defineCommand('start', {
    summary: 'Start what was stopped',
    fields: { deployment, confirmation, group, instance: anyInstance },
    http: [{ at: `POST ${GROUP_PATH}/start` }],
    task: 'lasting',
    plan: 'changePlan',
    describe: onInstances,
  }),
  defineCommand('restart', {
    summary: 'Boot VMs again, each with its own root disk',
    fields: { deployment, confirmation, group, instance: anyInstance, hard: z.boolean().default(false), force },
    http: [{ at: `POST ${GROUP_PATH}/restart` }],
    task: 'lasting',
    plan: 'changePlan',
    describe: onInstances,
  }),
  defineCommand('recreate', {
    summary: 'Replace VMs with new ones like them',
    fields: {
      deployment,
      confirmation,
      group,
      instance: anyInstance,
      force,
      /** Give an instance whose disk is lost an empty one. */
      freshDisk: z.boolean().optional(),
    },
    http: [{ at: `POST ${GROUP_PATH}/recreate` }],
    task: 'lasting',
    plan: 'changePlan',
    describe: onInstances,
  }),
  defineCommand('attach-disk', {
    summary: 'Give an instance an orphaned disk',
    fields: { deployment, confirmation, group, instance, disk: nameSchema, force },
    http: [{ at: `POST ${INSTANCE_PATH}/attach-disk` }],
    task: 'lasting',
    plan: 'changePlan',
    describe: (command) => `attach ${command.disk} to ${command.group}/${command.instance}`,
  }),
  defineCommand('take-snapshot', {
    summary: 'Take a snapshot of the persistent disks of a group, or of one instance of it',
    fields: { deployment, group, instance: anyInstance, full: z.boolean().default(false) },
    http: [{ at: `POST ${GROUP_PATH}/take-snapshot` }],
    task: 'lasting',
    plan: null,
    describe: (command) => onInstances({ ...command, type: 'take a snapshot of' }),
  }),
  defineCommand('restore-disk', {
    summary: "Give an instance a new disk with a snapshot's contents",
    fields: { deployment, confirmation, group, instance, snapshot: nameSchema, force },
    http: [{ at: `POST ${INSTANCE_PATH}/restore-disk` }],
    task: 'lasting',
    plan: 'changePlan',
    describe: (command) => `restore ${command.group}/${command.instance} from ${command.snapshot}`,
  }),
  defineCommand('access', {
    summary: 'Get leave to open one shell or console',
    fields: { deployment, group, instance, way: accessWaySchema },
    http: [{ at: `POST ${INSTANCE_PATH}/access` }],
    task: 'instant',
    plan: null,
    describe: (command) => `${command.way} ${command.group}/${command.instance}`,
  }),
  defineCommand('pause', {
    summary: 'Hold a rollout',
    fields: { deployment },
    http: [{ at: `POST ${DEPLOYMENT_PATH}/pause` }],
    task: 'instant',
    plan: null,
    describe: onRollout,
  }),
  defineCommand('cancel', {
    summary: 'End a rollout where it stands',
    fields: { deployment },
    http: [{ at: `POST ${DEPLOYMENT_PATH}/cancel` }],
    task: 'lasting',
    plan: null,
    describe: onRollout,
  }),
  defineCommand('set-team', {
    summary: 'Hand a deployment to a team, with its disks, snapshots and history, or with null take it back',
    fields: { deployment, team: nameSchema.nullable() },
    http: [{ at: `PUT ${DEPLOYMENT_PATH}/team` }],
    task: 'instant',
    plan: null,
    describe: ({ deployment: name, team }) =>
      team === null ? `take ${name} from its team` : `hand ${name} to team ${team}`,
  }),
  defineCommand('forget-balancer', {
    summary: 'Stop waiting for a balancer that is gone',
    fields: { deployment, balancer: nameSchema },
    http: [{ at: `DELETE ${DEPLOYMENT_PATH}/balancers/{balancer}` }],
    task: 'instant',
    plan: null,
    describe: (command) => `forget balancer ${command.balancer}`,
  }),
] as const;
