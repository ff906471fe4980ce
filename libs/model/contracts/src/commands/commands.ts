import { z } from 'zod';
import { bug } from '../support/support';
import type { PlanQuery, TaskKind } from './define-command';
import { DEPLOYMENT_COMMANDS } from './deployment-commands';
import { FLEET_COMMANDS } from './fleet-commands';

/* What follows from the records of the commands: their unions, their queues and their wording. */

export const COMMANDS = [...DEPLOYMENT_COMMANDS, ...FLEET_COMMANDS];
type AnyRecord = (typeof COMMANDS)[number];

type UnionOf<One extends AnyRecord> = z.ZodDiscriminatedUnion<[One['schema'], ...One['schema'][]], 'type'>;

const unionOf = <One extends AnyRecord>(records: readonly One[]): UnionOf<One> =>
  z.discriminatedUnion('type', records.map(({ schema }) => schema) as [One['schema'], ...One['schema'][]]);

const plannedBy = <Plan extends PlanQuery>(plan: Plan): Extract<AnyRecord, { plan: Plan }>[] =>
  COMMANDS.filter((record): record is Extract<AnyRecord, { plan: Plan }> => record.plan === plan);

export const deploymentCommandSchema = unionOf(DEPLOYMENT_COMMANDS);
export type DeploymentCommand = z.infer<typeof deploymentCommandSchema>;

export const fleetCommandSchema = unionOf(FLEET_COMMANDS);
export type FleetCommand = z.infer<typeof fleetCommandSchema>;

/** The commands on a deployment, other than a deploy, that can stop a VM or let go of a disk. */
export const changeCommandSchema = unionOf(plannedBy('changePlan'));
export type ChangeCommand = z.infer<typeof changeCommandSchema>;

/** The commands on hosts and disks that can stop a VM or let go of a disk, other than a consolidation. */
export const removalCommandSchema = unionOf(plannedBy('fleetPlan'));

export type Command = DeploymentCommand | FleetCommand;
/** A command as its sender writes it, with defaults left out. */
export type CommandDraft = z.input<typeof deploymentCommandSchema> | z.input<typeof fleetCommandSchema>;

/** The queues of commands. JetStream keeps each command until its service has stored a task for it. */
export const COMMAND_QUEUES = {
  conductor: { subject: 'billet.command.deployment.{deployment}', body: deploymentCommandSchema },
  scheduler: { subject: 'billet.command.fleet', body: fleetCommandSchema },
} as const;
export type QueueName = keyof typeof COMMAND_QUEUES;

const BY_TYPE = new Map<string, AnyRecord>(COMMANDS.map((record) => [record.type, record]));

/** Undefined for a task that Billet starts by itself, since no command has its type. */
export const taskKindOf = (type: string): TaskKind | undefined => BY_TYPE.get(type)?.task;

export function describeCommand(command: Command): string {
  const { describe } = BY_TYPE.get(command.type) ?? bug(`no command ${command.type}`);
  // The record was found by the command's type, which TypeScript cannot follow.
  return describe(command as never);
}
