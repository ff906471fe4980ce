import { type Bus, Malformed, Unanswered } from '@billet/bus';
import { byName, type Consolidation, QUERIES, type Query, type Reply } from '@billet/contracts';
import { type EventStore, restoreStream } from '@billet/event-store';
import {
  ChoiceFinder,
  copyOfFleet,
  diskViews,
  fleetConfirmation,
  healingView,
  hostViews,
  type Mobility,
  planConsolidation,
  planRebalancing,
  poolViews,
} from '@billet/fleet';
import { describeObstacle } from '@billet/narration';
import { BUS, eventsOf, OnQuery, Replicas, STORE, taskReply, tasksOf } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import { FleetOwner } from './fleet-owner';

/** The queries that go to the leading scheduler, since only it knows how far a drain or a disk job has come. */
const LEADERS: {
  [Name in 'stragglers' | 'diskJobs' | 'fleetTasks' | 'fleetTask']: (
    fleet: FleetOwner,
    query: Query<Name>,
  ) => Promise<Reply<Name>>;
} = {
  stragglers: (owner, { id }) => owner.read((fleet, core) => core().drains.stragglers(fleet, id)),
  diskJobs: (owner, { deployment }) =>
    owner.read((_, core) =>
      core()
        .diskJobs.views()
        .filter((one) => deployment === null || one.deployment === deployment),
    ),
  fleetTasks: (owner, { limit }) => tasksOf(owner, limit),
  fleetTask: taskReply,
};

/** Says of each VM that has live migration on, and is to be replaced all the same, why that is. */
function withReasons(moves: Consolidation['moves'], { migratable }: Mobility): Consolidation['moves'] {
  const known = new Map(migratable.map((one) => [one.vm, one]));
  return moves.map((move) => {
    const vm = known.get(move.vm);
    if (!vm || move.copy !== undefined) return move;
    return {
      ...move,
      cannot_migrate: vm.obstacle ? describeObstacle(vm.obstacle) : `${move.from} takes no part in live migrations`,
    };
  });
}

@Controller()
export class QueriesController {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(FleetOwner) private readonly fleet: FleetOwner,
    @Inject(Replicas) private readonly replicas: Replicas,
    @Inject(STORE) private readonly store: EventStore,
  ) {}

  @OnQuery('catalog')
  catalog(): Promise<Reply<'catalog'>> {
    return this.fleet.read(({ config, images }) => ({ cloudConfig: config, images: [...images] }));
  }

  @OnQuery('hosts')
  async hosts({ at }: Query<'hosts'>): Promise<Reply<'hosts'>> {
    return at === null ? this.fleet.read(hostViews) : hostViews(await this.fleet.stream.loadAt(at));
  }

  @OnQuery('stragglers')
  stragglers(query: Query<'stragglers'>): Promise<Reply<'stragglers'>> {
    return this.fromLeader('stragglers', query);
  }

  @OnQuery('diskJobs')
  diskJobs(query: Query<'diskJobs'>): Promise<Reply<'diskJobs'>> {
    return this.fromLeader('diskJobs', query);
  }

  @OnQuery('consolidation')
  async consolidation({ spare }: Query<'consolidation'>): Promise<Reply<'consolidation'>> {
    const mobility = await this.mobility();
    return this.fleet.read((fleet) => {
      const plan = planConsolidation(fleet, mobility, spare);
      const moves = withReasons(plan.moves, mobility);
      return { ...plan, moves, confirmation: fleetConfirmation(fleet, { type: 'consolidate', ...plan }) };
    });
  }

  @OnQuery('rebalancing')
  async rebalancing(): Promise<Reply<'rebalancing'>> {
    const mobility = await this.mobility();
    return this.fleet.read((fleet) => {
      const plan = planRebalancing(fleet, mobility);
      const moves = withReasons(plan.moves, mobility);
      return { ...plan, moves, confirmation: fleetConfirmation(fleet, { type: 'rebalance', moves }) };
    });
  }

  @OnQuery('healing')
  healing(): Promise<Reply<'healing'>> {
    return this.fleet.read(healingView);
  }

  @OnQuery('disks')
  disks(): Promise<Reply<'disks'>> {
    return this.fleet.read(diskViews);
  }

  @OnQuery('pools')
  pools(): Promise<Reply<'pools'>> {
    return this.fleet.read(poolViews);
  }

  @OnQuery('fleetCopy')
  copy(): Promise<Reply<'fleetCopy'>> {
    return this.fleet.read(copyOfFleet);
  }

  @OnQuery('choices')
  async choices({ vms }: Query<'choices'>): Promise<Reply<'choices'>> {
    const finder = new ChoiceFinder(new Set(vms));
    await this.fleet.stream.each(0, (event) => {
      finder.take(event);
      return !finder.done;
    });
    return finder.found;
  }

  @OnQuery('fleetTasks')
  tasks(query: Query<'fleetTasks'>): Promise<Reply<'fleetTasks'>> {
    return this.fromLeader('fleetTasks', query);
  }

  @OnQuery('fleetTask')
  task(query: Query<'fleetTask'>): Promise<Reply<'fleetTask'>> {
    return this.fromLeader('fleetTask', query);
  }

  @OnQuery('fleetEvents')
  events(query: Query<'fleetEvents'>): Promise<Reply<'fleetEvents'>> {
    return eventsOf(this.fleet, query);
  }

  @OnQuery('heads')
  async heads(): Promise<Reply<'heads'>> {
    return [...(await this.store.heads(false))].sort(([a], [b]) => byName(a, b));
  }

  @OnQuery('restoreEvents')
  restores(query: Query<'restoreEvents'>): Promise<Reply<'restoreEvents'>> {
    return eventsOf({ stream: restoreStream(this.store) }, query);
  }

  @OnQuery('replicaLook')
  async look({ name, query }: Query<'replicaLook'>): Promise<Reply<'replicaLook'>> {
    if (!Object.hasOwn(LEADERS, name)) throw new Malformed('name: there is no such look.');
    const look = LEADERS[name as keyof typeof LEADERS] as (fleet: FleetOwner, query: unknown) => Promise<unknown>;
    return [[await look(this.fleet, QUERIES[name as keyof typeof LEADERS].body.parse(query))]];
  }

  private async mobility(): Promise<Mobility> {
    const [budgets, migratable] = await Promise.all([this.bus.ask('budgets', {}), this.bus.ask('migratableVms', {})]);
    return { immovable: budgets.filter(({ never }) => never), migratable };
  }

  private async fromLeader<Name extends keyof typeof LEADERS>(name: Name, query: Query<Name>): Promise<Reply<Name>> {
    const { leader: replica, leads } = this.replicas;
    try {
      if (replica !== undefined && !leads) {
        const asked = this.bus.ask('replicaLook', { replica, name, query, deployments: [] });
        return (await this.replicas.whileHere(replica, asked))[0]?.[0] as Reply<Name>;
      }
    } catch (error) {
      if (!(error instanceof Unanswered)) throw error;
    }
    return LEADERS[name](this.fleet, query);
  }
}
