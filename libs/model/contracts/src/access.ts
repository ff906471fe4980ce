import { type Command } from './commands/commands';
import { DEPLOYMENT_COMMANDS } from './commands/deployment-commands';
import type { Identity } from './messages/identity';
import { QUERIES, type QueryName } from './queries/queries';

/*
 * Who may use which command or query. Each query's record names its least role, and every command is an operator's. A
 * team has only what is listed here, and only on what is its own. NATS permissions, the gateway, the HTTP API and the
 * dashboard all follow this.
 */

export const TEAM_QUERIES = [
  ...([
    'deployments',
    'instances',
    'vms',
    'migrations',
    'endpoints',
    'budgets',
    'placements',
    'search',
    'schedules',
  ] as const),
  ...([
    'history',
    'diff',
    'manifest',
    'healthSeries',
    'explain',
    'deploymentTasks',
    'deploymentTask',
    'deploymentEvents',
  ] as const),
  ...(['plan', 'changePlan', 'scalePlan', 'rollbackPlan', 'fleetPlan'] as const),
  ...(['usage', 'usageTotals', 'usageSeries', 'recommendations'] as const),
  ...(['catalog', 'teams', 'heads', 'auditLog', 'fleetTasks', 'fleetTask'] as const),
  ...(['disks', 'snapshots', 'diskJobs', 'exportChunk', 'console', 'tunnelOpen', 'tunnelRead', 'tunnelWrite'] as const),
] satisfies QueryName[];
export type TeamQuery = (typeof TEAM_QUERIES)[number];

/** A balancer serves other teams too, so only a fleet's operator says that one is gone. */
const FLEETS_OWN: readonly Command['type'][] = ['set-team', 'forget-balancer'];

const TEAM_COMMANDS: readonly Command['type'][] = [
  ...DEPLOYMENT_COMMANDS.map(({ type }) => type).filter((type) => !FLEETS_OWN.includes(type)),
  ...(['delete-disk', 'snapshot-disk', 'delete-snapshot', 'export-disk', 'cancel-disk-job'] as const),
];

type Standing = Pick<Identity, 'role' | 'team'>;

export const isTeamQuery = (name: QueryName): name is TeamQuery => TEAM_QUERIES.some((one) => one === name);

export const mayAsk = ({ role, team }: Standing, name: QueryName): boolean =>
  [role, 'viewer'].includes(QUERIES[name].role) && (team === null || isTeamQuery(name));

export const maySend = ({ role, team }: Standing, type: Command['type']): boolean =>
  role === 'operator' && (team === null || TEAM_COMMANDS.includes(type));

/** All that a team is told of a deployment that is not its own, when it deploys one of that name. */
export const nameIsTaken = (name: string): string =>
  `The name ${name} is taken. Deployments' names are unique across the fleet.`;
