import { type Bus, Malformed, Unanswered } from '@billet/bus';
import { groupBy, QUERIES, type Query, type Reply } from '@billet/contracts';
import { deploymentView, instanceViews, placementsOf, revisionViews, vmViews } from '@billet/deployment';
import { BUS, eventsOf, Replicas, taskReply, tasksOf } from '@billet/service';
import { Inject, Injectable } from '@nestjs/common';
import { healthSeriesOf } from './chronicles';
import { type DeploymentOwner, Deployments } from './deployments';

type ListName =
  | 'deployments'
  | 'instances'
  | 'placements'
  | 'healthSeries'
  | 'vms'
  | 'endpoints'
  | 'budgets'
  | 'history'
  | 'deploymentTasks'
  | 'deploymentEvents';
type LookName = ListName | 'deploymentTask';
type Found<Name extends LookName> = Name extends ListName ? Reply<Name> : NonNullable<Reply<Name>>[];

/** What each query takes from one deployment. */
const LOOKS: { [Name in LookName]: (owner: DeploymentOwner, query: Query<Name>) => Promise<Found<Name>> } = {
  deployments: (owner) => owner.read((state) => (state.exists ? [deploymentView(state)] : [])),
  instances: async (owner, { at }) =>
    at === null ? owner.read(instanceViews) : instanceViews(await owner.stream.loadAt(at)),
  placements: async (owner, { at }) => [
    at === null ? await owner.read(placementsOf) : placementsOf(await owner.stream.loadAt(at)),
  ],
  healthSeries: healthSeriesOf,
  vms: (owner) => owner.read(vmViews),
  endpoints: (owner) => owner.read((_, core) => core().backends(Date.now())),
  budgets: (owner) => owner.read((_, core) => core().budgets()),
  history: (owner) => owner.read(revisionViews),
  deploymentTasks: (owner, { limit }) => tasksOf(owner, limit),
  deploymentEvents: eventsOf,
  deploymentTask: async (owner, query) => {
    // One that is reloading may hold the task too.
    const reply = owner.glimpse?.tasks.has(query.id) === false ? null : await taskReply(owner, query);
    return reply ? [reply] : [];
  },
};

/** Asks each deployment's own replica. What one of them leaves unanswered is read from the store here. */
@Injectable()
export class Looks {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(Replicas) private readonly replicas: Replicas,
    @Inject(Deployments) private readonly deployments: Deployments,
  ) {}

  /** From the one deployment, or else from all, in the order of their names. */
  async gather<Name extends LookName>(name: Name, query: Query<Name>, only: string | null): Promise<Found<Name>> {
    if (only !== null) await this.deployments.known(only);
    const names = only === null ? await this.deployments.names() : [only];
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
    if (!Object.hasOwn(LOOKS, name)) throw new Malformed('name: there is no such look.');
    const look = LOOKS[name as LookName] as (owner: DeploymentOwner, query: unknown) => Promise<unknown[]>;
    const checked = QUERIES[name as LookName].body.parse(query);
    return Promise.all(deployments.map((one) => look(this.deployments.open(one), checked)));
  }

  private async from(look: Query<'replicaLook'>): Promise<Reply<'replicaLook'>> {
    if (look.replica === this.replicas.id) return this.here(look);
    return this.replicas.whileHere(look.replica, this.bus.ask('replicaLook', look)).catch((error: unknown) => {
      if (error instanceof Unanswered) return this.here(look);
      throw error;
    });
  }
}
