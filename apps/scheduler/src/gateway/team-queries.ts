import { Forbidden } from '@billet/bus';
import {
  type CloudConfig,
  deploymentOfStream,
  maySend,
  NotFound,
  type Query,
  type QueryDraft,
  type QueryName,
  type Reply,
  type TaskView,
  type TeamQuery,
} from '@billet/contracts';
import type { TeamScope } from './team-scope';

/* How each query that a team may ask is kept to what is the team's. */

export type Ask = <Name extends QueryName>(name: Name, query: QueryDraft<Name>) => Promise<Reply<Name>>;
type Scoped<Name extends QueryName> = (query: Query<Name>, scope: TeamScope, ask: Ask) => Promise<Reply<Name>>;

type ListName =
  | 'deployments'
  | 'instances'
  | 'vms'
  | 'migrations'
  | 'endpoints'
  | 'budgets'
  | 'placements'
  | 'search'
  | 'schedules'
  | 'usage'
  | 'usageTotals'
  | 'recommendations'
  | 'deploymentTasks'
  | 'deploymentEvents';

/** A list over deployments. The reply is filtered too, since an older conductor would not know `among`. */
const listing =
  <Name extends ListName>(name: Name, deploymentOf: (item: Reply<Name>[number]) => string | null): Scoped<Name> =>
  async (query, scope, ask) => {
    if (query.deployment !== null) scope.requireDeployment(query.deployment);
    const among = (query.among ?? [...scope.deployments]).filter((one) => scope.has(one));
    const items: Reply<Name>[number][] = await ask(name, { ...query, among } as QueryDraft<Name>);
    return items.filter((item) => scope.has(deploymentOf(item))) as Reply<Name>;
  };

const own = ({ deployment }: { deployment: string | null }): string | null => deployment;

/** A query that names one deployment. */
const naming =
  <
    Name extends
      | 'history'
      | 'diff'
      | 'manifest'
      | 'healthSeries'
      | 'usageSeries'
      | 'explain'
      | 'scalePlan'
      | 'rollbackPlan'
      | 'tunnelOpen',
  >(
    name: Name,
  ): Scoped<Name> =>
  (query, scope, ask) => {
    scope.requireDeployment(query.deployment);
    return ask(name, query as QueryDraft<Name>);
  };

const isTeams = ({ proof }: TaskView, { team }: TeamScope): boolean => proof?.team === team.name;

/** How many of the fleet's newest tasks, and of the audit log's newest entries, are searched for the team's. */
const SEARCHED = 10_000;

function configFor(config: CloudConfig, scope: TeamScope): CloudConfig {
  const { team } = scope;
  const given = <T extends { name: string }>(all: T[], names: string[] | undefined): T[] =>
    all.filter(({ name }) => names?.includes(name) ?? true);
  return {
    ...config,
    networks: given(config.networks, team.networks),
    vmTypes: given(config.vmTypes, team.vmTypes),
    diskTypes: given(config.diskTypes, team.diskTypes),
    quotas: config.quotas.filter(({ deployment }) => scope.has(deployment)),
    teams: [team],
    backupStore: undefined,
  };
}

export const TEAM_SCOPES: { [Name in TeamQuery]: Scoped<Name> } = {
  deployments: listing('deployments', ({ name }) => name),
  instances: listing('instances', own),
  vms: listing('vms', own),
  migrations: listing('migrations', own),
  endpoints: listing('endpoints', own),
  budgets: listing('budgets', own),
  placements: listing('placements', own),
  search: listing('search', own),
  schedules: listing('schedules', own),
  deploymentTasks: listing('deploymentTasks', own),
  deploymentEvents: listing('deploymentEvents', ({ stream }) => deploymentOfStream(stream)),

  usage: listing('usage', own),
  usageTotals: listing('usageTotals', own),
  recommendations: listing('recommendations', own),
  usageSeries: naming('usageSeries'),
  history: naming('history'),
  diff: naming('diff'),
  manifest: naming('manifest'),
  healthSeries: naming('healthSeries'),
  explain: naming('explain'),
  scalePlan: naming('scalePlan'),
  rollbackPlan: naming('rollbackPlan'),
  tunnelOpen: naming('tunnelOpen'),
  // A tunnel's id is random, and is told only to whoever opened it.
  tunnelRead: (query, _, ask) => ask('tunnelRead', query),
  tunnelWrite: (query, _, ask) => ask('tunnelWrite', query),

  async deploymentTask(query, scope, ask) {
    if (query.deployment !== null) scope.requireDeployment(query.deployment);
    const reply = await ask('deploymentTask', query);
    return scope.has(reply?.task.deployment) ? reply : null;
  },
  async fleetTask(query, scope, ask) {
    const reply = await ask('fleetTask', query);
    return reply && isTeams(reply.task, scope) ? reply : null;
  },
  fleetTasks: async ({ limit }, scope, ask) =>
    (await ask('fleetTasks', { limit: Math.max(limit, SEARCHED) }))
      .filter((task) => isTeams(task, scope))
      .slice(-limit),
  auditLog: async ({ limit }, scope, ask) =>
    (await ask('auditLog', { limit: Math.max(limit, SEARCHED) }))
      .filter(({ team, deployment }) => (team === null ? scope.has(deployment) : team === scope.team.name))
      .slice(-limit),

  async plan(query, scope, ask) {
    scope.requireOwnTeam(query.team);
    const plan = await ask('plan', { ...query, team: scope.team.name, onlyOwn: true });
    await scope.requireName(plan.deployment);
    return plan;
  },
  async changePlan({ command }, scope, ask) {
    await scope.requireCommand(command);
    return ask('changePlan', { command });
  },
  async fleetPlan({ command }, scope, ask) {
    if (!maySend({ role: 'operator', team: scope.team.name }, command.type))
      throw new Forbidden(`These credentials do not allow that: a team may not plan ${command.type}.`);
    await scope.requireCommand({ ...command, id: '' });
    // What else goes on in the fleet is other teams' work too.
    return { ...(await ask('fleetPlan', { command })), in_progress: [] };
  },

  async catalog(query, scope, ask) {
    const { cloudConfig, images } = await ask('catalog', query);
    return { cloudConfig: cloudConfig && configFor(cloudConfig, scope), images };
  },
  teams: async (query, { team }, ask) => (await ask('teams', query)).filter(({ name }) => name === team.name),
  heads: async (query, scope, ask) =>
    (await ask('heads', query)).filter(([stream]) => scope.has(deploymentOfStream(stream))),
  disks: async (query, scope, ask) => (await ask('disks', query)).filter(({ deployment }) => scope.has(deployment)),
  snapshots: async (query, scope, ask) =>
    (await ask('snapshots', query)).filter(({ deployment }) => scope.has(deployment)),
  async diskJobs(query, scope, ask) {
    const jobs = await ask('diskJobs', query);
    return scope.look((fleet) => jobs.filter(({ id, deployment }) => scope.has(deployment) || scope.hasJob(fleet, id)));
  },
  async exportChunk(query, scope, ask) {
    if ((await scope.look(({ tasks }) => tasks.get(query.task)?.proof?.team)) !== scope.team.name)
      throw new NotFound(`There is no task ${query.task}.`);
    return ask('exportChunk', query);
  },
  async console(query, scope, ask) {
    const { host, vm } = query;
    // A VM that failed has no claim any more, and is known by the task that it failed.
    const failedATask = async (): Promise<boolean> =>
      (await TEAM_SCOPES.deploymentTasks({ deployment: null, limit: 1000, newest: true }, scope, ask)).some(
        ({ failure }) => failure?.code === 'unhealthy' && failure.vm === vm,
      );
    if (!scope.has(await scope.look(({ claims }) => claims.get(vm)?.deployment)) && !(await failedATask()))
      throw new NotFound(`${host} has no VM ${vm}.`);
    return ask('console', query);
  },
};
