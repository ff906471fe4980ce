import { type Bus, Malformed, Unanswered } from '@billet/bus';
import { type DeploymentView, groupBy, QUERIES, type Query, type Reply } from '@billet/contracts';
import {
  type Deployment,
  deploymentView,
  emptyDeployment,
  findInstance,
  instanceViews,
  migratableVms,
  placementsOf,
  revisionViews,
  scheduleViews,
  searchDeployment,
  vmViews,
} from '@billet/deployment';
import { BrokenStream } from '@billet/event-store';
import { BUS, eventsOf, Replicas, taskReply, tasksOf } from '@billet/service';
import { Inject, Injectable } from '@nestjs/common';
import { healthSeriesOf } from './health-series';
import { type DeploymentOwner, Deployments } from './deployments';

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
  | 'history'
  | 'deploymentTasks'
  | 'deploymentEvents';
type LookName = ListName | 'deploymentTask';
type Found<Name extends LookName> = Name extends ListName ? Reply<Name> : NonNullable<Reply<Name>>[];

const readAt = async <T>(owner: DeploymentOwner, at: number | null, look: (state: Deployment) => T): Promise<T> =>
  at === null ? owner.read(look) : look(await owner.stream.loadAt(at));

async function holderOf(owner: DeploymentOwner, instance: string | undefined): Promise<string | undefined> {
  if (instance === undefined) return undefined;
  const [name = '', id = ''] = instance.split('/');
  return owner.read(({ groups }) => {
    const group = groups.get(name);
    return group && findInstance(group, id)?.id;
  });
}

/** What each query reads from one deployment. */
const READERS: { [Name in LookName]: (owner: DeploymentOwner, query: Query<Name>) => Promise<Found<Name>> } = {
  deployments: (owner) => owner.read((state) => (state.exists ? [deploymentView(state)] : [])),
  instances: (owner, { at }) => readAt(owner, at, instanceViews),
  placements: (owner, { at }) => readAt(owner, at, (state) => [placementsOf(state)]),
  search: (owner, { at, text }) => readAt(owner, at, (state) => searchDeployment(state, text)),
  healthSeries: healthSeriesOf,
  vms: (owner) => owner.read(vmViews),
  endpoints: (owner) => owner.read((_, core) => core().backends(Date.now())),
  budgets: (owner) => owner.read((_, core) => core().budgets()),
  migrations: (owner) => owner.read((state, core) => (state.migrations.size > 0 ? core().migrations() : [])),
  migratableVms: (owner) => owner.read(migratableVms),
  schedules: (owner) => owner.read(scheduleViews),
  history: (owner) => owner.read(revisionViews),
  deploymentTasks: (owner, { limit }) => tasksOf(owner, limit),
  deploymentEvents: async (owner, query) => eventsOf(owner, query, await holderOf(owner, query.instance)),
  deploymentTask: async (owner, query) => {
    // A deployment that is reloading has no state to check, and may hold the task too.
    const reply = owner.currentState?.tasks.has(query.id) === false ? null : await taskReply(owner, query);
    return reply ? [reply] : [];
  },
};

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
  ) {}

  /** The answer from the one deployment, or else from all, in the order of their names. */
  async gather<Name extends LookName>(name: Name, query: Query<Name>, only: string | null): Promise<Found<Name>> {
    const names = await this.namesFor(name, query, only);
    const found = new Map<string, unknown[]>();
    const shares = groupBy(names, (one) => this.replicas.ownerOf(one) ?? this.replicas.id);
    await Promise.all(
      Array.from(shares, async ([replica, deployments]) => {
        const lists = await this.from({ replica, name, query, deployments });
        deployments.forEach((one, at) => found.set(one, lists[at] ?? []));
      }),
    );
    return names.flatMap((one) => found.get(one)) as Found<Name>;
  }

  here({ name, query, deployments }: Query<'replicaLook'>): Promise<Reply<'replicaLook'>> {
    if (!Object.hasOwn(READERS, name)) throw new Malformed('name: there is no such look.');
    const look = READERS[name as LookName] as (owner: DeploymentOwner, query: unknown) => Promise<unknown[]>;
    const checked = QUERIES[name as LookName].body.parse(query);
    // Only a list of all deployments goes on without one that is broken.
    const ofAll = checked.deployment === null && name !== 'deploymentTask';
    return Promise.all(
      deployments.map((one) =>
        look(this.deployments.open(one), checked).catch((error: unknown) => {
          if (!(ofAll && error instanceof BrokenStream)) throw error;
          return name === 'deployments' ? [unreadableView(one, error)] : [];
        }),
      ),
    );
  }

  private async namesFor(name: LookName, query: Query<LookName>, only: string | null): Promise<string[]> {
    if (only !== null) return this.deployments.known(only).then(() => [only]);
    if (name !== 'deploymentTask' || !('id' in query)) return this.deployments.names();
    const holder = await this.deployments.withTask(query.id);
    return holder === null ? [] : [holder];
  }

  private async from(look: Query<'replicaLook'>): Promise<Reply<'replicaLook'>> {
    if (look.replica === this.replicas.id) return this.here(look);
    return this.replicas.whileHere(look.replica, this.bus.ask('replicaLook', look)).catch((error: unknown) => {
      if (error instanceof Unanswered) return this.here(look);
      throw error;
    });
  }
}
