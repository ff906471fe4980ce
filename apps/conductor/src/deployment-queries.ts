import { recommend, seriesOf, type Summary, usageTotals, usageView } from '@billet/usage';
import { Usage } from './usage/usage';
import { Workers } from '@billet/workers';
import pLimit from 'p-limit';
import { type Bus, Caller, Malformed, Unanswered } from '@billet/bus';
import {
  type CloudConfig,
  deploymentStream,
  type DeploymentView,
  type EventView,
  groupBy,
  narrows,
  QUERIES,
  type Query,
  type Reply,
  type RevisionView,
  type TaskView,
} from '@billet/contracts';
import {
  type Deployment,
  deploymentView,
  emptyDeployment,
  findInstance,
  type Group,
  migratableVms,
  revisionViews,
  scheduleViews,
  vmViews,
} from '@billet/deployment';
import { BrokenStream } from '@billet/event-store';
import { BUS, Replicas, taskReply, tasksOf } from '@billet/service';
import { Inject, Injectable } from '@nestjs/common';
import { type DeploymentOwner, Deployments } from './deployments';
import type { ConductorJobs } from './jobs/jobs';
import { LOOKS_AT } from './jobs/past';

type ListName =
  | 'deployments'
  | 'instances'
  | 'placements'
  | 'healthSeries'
  | 'search'
  | 'vms'
  | 'endpoints'
  | 'budgets'
  | 'migrations'
  | 'migratableVms'
  | 'schedules'
  | 'usage'
  | 'usageTotals'
  | 'usageSeries'
  | 'recommendations'
  | 'history'
  | 'deploymentTasks'
  | 'deploymentEvents';
type LookName = ListName | 'deploymentTask';
type Found<Name extends LookName> = Name extends ListName ? Reply<Name> : NonNullable<Reply<Name>>[];

/** What a reader needs for work that is too long for this thread. */
interface Helpers {
  readonly deployment: string;
  readonly workers: Workers<ConductorJobs>;
  readonly usage: Usage;
  /** The cloud config, which is asked for once for all deployments. */
  readonly config: () => Promise<CloudConfig | null>;
  /** Absent if the query is this service's own. */
  readonly caller?: Caller;
}

const lookAt =
  <Look extends keyof typeof LOOKS_AT>(look: Look) =>
  (
    owner: DeploymentOwner,
    { at, text = '' }: { at: number | null; text?: string },
    { deployment, workers, caller }: Helpers,
  ): Promise<Reply<Look>> =>
    (at === null
      ? owner.read((state) => LOOKS_AT[look](state, text))
      : workers.run('lookAt', { look, deployment, at, text }, { queue: 'preview', signal: caller?.left })) as Promise<
      Reply<Look>
    >;

async function historyOf(
  owner: DeploymentOwner,
  _: unknown,
  { deployment, workers, caller }: Helpers,
): Promise<RevisionView[]> {
  const whole = await owner.read(
    (state) => state.history.length === state.revision && state.forgottenTasks === 0 && revisionViews(state),
  );
  return whole || workers.run('history', deployment, { queue: 'history', signal: caller?.left });
}

async function holderOf(owner: DeploymentOwner, instance: string | undefined): Promise<string | undefined> {
  if (instance === undefined) return undefined;
  const [name = '', id = ''] = instance.split('/');
  return owner.read(({ groups }) => {
    const group = groups.get(name);
    return group && findInstance(group, id)?.id;
  });
}

async function withSummaries<T>(
  owner: DeploymentOwner,
  { deployment, usage }: Helpers,
  look: (state: Deployment, group: Group, summary: Summary) => T,
): Promise<T[]> {
  const names = await owner.read(({ spec }) => spec.groups.map(({ name }) => name));
  const summaries = await Promise.all(names.map((name) => usage.summaryOf(deployment, name)));
  return owner.read((state) =>
    summaries.flatMap((summary, at) => {
      const group = state.groups.get(names[at] ?? '');
      return group ? [look(state, group, summary)] : [];
    }),
  );
}

/** What each query reads from one deployment. */
const READERS: {
  [Name in LookName]: (owner: DeploymentOwner, query: Query<Name>, helpers: Helpers) => Promise<Found<Name>>;
} = {
  deployments: (owner) => owner.read((state) => (state.exists ? [deploymentView(state)] : [])),
  instances: lookAt('instances'),
  placements: lookAt('placements'),
  search: lookAt('search'),
  healthSeries: (_, __, { deployment, workers, caller }) =>
    workers.run('healthSeries', deployment, { queue: 'history', signal: caller?.left }),
  vms: (owner) => owner.read(vmViews),
  endpoints: (owner) => owner.read((_, core) => core().backends(Date.now())),
  budgets: (owner) => owner.read((_, core) => core().budgets()),
  migrations: (owner) => owner.read((state, core) => (state.migrations.size > 0 ? core().migrations() : [])),
  migratableVms: (owner) => owner.read(migratableVms),
  schedules: (owner) => owner.read(scheduleViews),
  usage: (owner, _, { usage }) => owner.read((state) => usage.measuredIn(state).map(usageView)),
  usageTotals: (owner, _, { usage }) => owner.read((state) => usageTotals(state, usage.readingOf)),
  usageSeries: (owner, { span }, helpers) =>
    withSummaries(owner, helpers, (_, { name }, summary) => seriesOf(name, summary, span, Date.now())),
  recommendations: async (owner, { minHistoryMs }, helpers) => {
    const terms = { config: await helpers.config(), minHistoryMs, now: Date.now() };
    return withSummaries(owner, helpers, (state, group, summary) => recommend(state, group, summary, terms));
  },
  history: historyOf,
  deploymentTasks: (owner, { limit }) => tasksOf(owner, limit),
  deploymentEvents: async (owner, query, { deployment, caller }) =>
    owner.history.events(
      { stream: deploymentStream(deployment), query, holder: await holderOf(owner, query.instance) },
      caller?.left,
    ),
  deploymentTask: async (owner, query) => {
    const reply = await taskReply(owner, query);
    return reply ? [reply] : [];
  },
};

/** Deployments that are replayed at once for one query. More would only fill the workers' queue. */
const REPLAYS_AT_ONCE = 2;
/** How long to wait for another replica that has to replay. */
const REPLAY_MS = 120_000;
/** Deleted deployments that are asked at once for their last tasks or events. */
const DELETED_AT_ONCE = 20;

const timeIn = (query: object): number | null => ('at' in query ? (query.at as number | null) : null);
const replays = (query: object): boolean => timeIn(query) !== null || narrows(query);
const timeOf = (one: TaskView | EventView): number => Date.parse('time' in one ? one.time : one.started_at);

/** The row of a deployment that cannot be read. It stays in the list, so that nothing takes it for one that is gone. */
const unreadableView = (name: string, { message }: BrokenStream): DeploymentView => ({
  ...deploymentView(emptyDeployment(name)),
  rollout: 'halted',
  unreadable: message,
});

/**
 * Answers queries by asking each deployment's own replica. What a replica leaves unanswered is read from the store
 * here.
 */
@Injectable()
export class DeploymentQueries {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(Replicas) private readonly replicas: Replicas,
    @Inject(Deployments) private readonly deployments: Deployments,
    @Inject(Workers) private readonly workers: Workers<ConductorJobs>,
    @Inject(Usage) private readonly usage: Usage,
  ) {}

  /** The answer from the one deployment, or else from all, in the order of their names. */
  async gather<Name extends LookName>(
    name: Name,
    query: Query<Name>,
    only: string | null,
    caller?: Caller,
  ): Promise<Found<Name>> {
    if (only === null && 'newest' in query && query.newest)
      return (await this.newest(name as 'deploymentTasks', query, caller)) as Found<Name>;
    return this.gatherFrom(await this.namesFor(name, query, only), name, query, caller);
  }

  private async gatherFrom<Name extends LookName>(
    names: string[],
    name: Name,
    query: Query<Name>,
    caller?: Caller,
  ): Promise<Found<Name>> {
    const found = new Map<string, unknown[]>();
    const shares = groupBy(names, (one) => this.replicas.ownerOf(one) ?? this.replicas.id);
    await Promise.all(
      Array.from(shares, async ([replica, deployments]) => {
        const lists = await this.from({ replica, name, query, deployments }, caller);
        deployments.forEach((one, at) => found.set(one, lists[at] ?? []));
      }),
    );
    return names.flatMap((one) => found.get(one)) as Found<Name>;
  }

  here({ name, query, deployments }: Query<'replicaLook'>, caller?: Caller): Promise<Reply<'replicaLook'>> {
    if (!Object.hasOwn(READERS, name)) throw new Malformed('name: there is no such look.');
    const look = READERS[name as LookName] as (
      owner: DeploymentOwner,
      query: unknown,
      helpers: Helpers,
    ) => Promise<unknown[]>;
    const checked = QUERIES[name as LookName].body.parse(query);
    // Only a list of all deployments goes on without one that is broken.
    const ofAll = checked.deployment === null && name !== 'deploymentTask';
    let catalog: Promise<Reply<'catalog'>> | undefined;
    const config: Helpers['config'] = async () => (await (catalog ??= this.bus.ask('catalog', {}))).cloudConfig;
    const { workers, usage } = this;
    return pLimit(replays(checked) ? REPLAYS_AT_ONCE : Infinity).map(deployments, (deployment) =>
      look(this.deployments.open(deployment), checked, { deployment, workers, usage, config, caller }).catch(
        (error: unknown) => {
          if (!(ofAll && error instanceof BrokenStream)) throw error;
          return name === 'deployments' ? [unreadableView(deployment, error)] : [];
        },
      ),
    );
  }

  /** The newest tasks or events of all deployments. Deleted ones are read only as far back as they can have any of those. */
  private async newest<Name extends 'deploymentTasks' | 'deploymentEvents'>(
    name: Name,
    query: Query<Name>,
    caller?: Caller,
  ): Promise<(TaskView | EventView)[]> {
    const { live, deleted } = await this.deployments.list(query.among);
    deleted.sort((a, b) => b.until - a.until);
    let found: (TaskView | EventView)[] = [];
    for (let names = live; ; names = deleted.splice(0, DELETED_AT_ONCE).map((one) => one.name)) {
      const more = (await this.gatherFrom(names, name, query, caller)) as (TaskView | EventView)[];
      found = found
        .concat(more)
        .sort((a, b) => timeOf(a) - timeOf(b))
        .slice(-query.limit);
      const [next, oldest] = [deleted[0], found.at(-query.limit)];
      if (!next || (oldest && next.until < timeOf(oldest))) return found;
    }
  }

  private async namesFor(name: LookName, query: Query<LookName>, only: string | null): Promise<string[]> {
    if (only !== null) return this.deployments.known(only).then(() => [only]);
    if (name === 'deploymentTask' && 'id' in query) {
      const holder = await this.deployments.withTask(query.id);
      return holder === null ? [] : [holder];
    }
    const { live, deleted } = await this.deployments.list('among' in query ? query.among : undefined);
    if (name === 'deploymentTasks' || name === 'deploymentEvents')
      return [...live, ...deleted.map((one) => one.name)].sort();
    const at = timeIn(query) ?? Infinity;
    return [...live, ...deleted.flatMap((one) => (one.from <= at && at <= one.until ? one.name : []))].sort();
  }

  private async from(look: Query<'replicaLook'>, caller?: Caller): Promise<Reply<'replicaLook'>> {
    if (look.replica === this.replicas.id) return this.here(look, caller);
    const asked = replays(look.query as object)
      ? this.bus.ask('replicaLook', look, REPLAY_MS, caller?.left)
      : this.bus.ask('replicaLook', look);
    return this.replicas.whileHere(look.replica, asked).catch((error: unknown) => {
      if (error instanceof Unanswered) return this.here(look, caller);
      throw error;
    });
  }
}
