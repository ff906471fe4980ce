import type { Caller } from '@billet/bus';
import { Workers } from '@billet/workers';
import { Ctx, Payload } from '@nestjs/microservices';
import { type Bus, Malformed, Unanswered } from '@billet/bus';
import { AUDIT_STREAM, byName, FLEET_STREAM, QUERIES, type Query, type Reply, RESTORE_STREAM } from '@billet/contracts';
import type { EventStore } from '@billet/event-store';
import { copyOfFleet, diskViews, healingView, hostViews, type Mobility, poolViews, teamViews } from '@billet/fleet';
import { BUS, OnQuery, Replicas, STORE, taskReply, tasksOf } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import { FENCE_COMMAND } from './fence.controller';
import { FleetOwner } from './fleet-owner';
import type { SchedulerJobs } from './jobs/jobs';

/** The queries that go to the leading scheduler, since only it commits, and knows how far a drain or a disk job has come. */
const LEADERS: {
  [Name in 'stragglers' | 'diskJobs' | 'fleetTasks' | 'fleetTask' | 'assignTeam']: (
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
  assignTeam: (owner, body) => owner.submit({ kind: 'team', body }, () => ({})),
};

@Controller()
export class QueriesController {
  constructor(
    @Inject(FENCE_COMMAND) private readonly fenceCommand: string | null,
    @Inject(BUS) private readonly bus: Bus,
    @Inject(FleetOwner) private readonly fleet: FleetOwner,
    @Inject(Replicas) private readonly replicas: Replicas,
    @Inject(STORE) private readonly store: EventStore,
    @Inject(Workers) private readonly workers: Workers<SchedulerJobs>,
  ) {}

  @OnQuery('catalog')
  catalog(): Promise<Reply<'catalog'>> {
    return this.fleet.read(({ config, images }) => ({ cloudConfig: config, images: [...images] }));
  }

  @OnQuery('hosts')
  hosts(@Payload() { at }: Query<'hosts'>, @Ctx() caller: Caller): Promise<Reply<'hosts'>> {
    return at === null
      ? this.fleet.read(hostViews)
      : this.workers.run('hostsAt', at, { queue: 'preview', signal: caller.left });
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
  async consolidation(
    @Payload() { spare }: Query<'consolidation'>,
    @Ctx() { left: signal }: Caller,
  ): Promise<Reply<'consolidation'>> {
    return this.workers.run('consolidation', { mobility: await this.mobility(), spare }, { queue: 'preview', signal });
  }

  @OnQuery('rebalancing')
  async rebalancing(@Ctx() { left: signal }: Caller): Promise<Reply<'rebalancing'>> {
    return this.workers.run('rebalancing', await this.mobility(), { queue: 'preview', signal });
  }

  @OnQuery('healing')
  async healing(): Promise<Reply<'healing'>> {
    return { ...(await this.fleet.read(healingView)), ...(this.fenceCommand !== null && { fences: true }) };
  }

  @OnQuery('disks')
  disks(): Promise<Reply<'disks'>> {
    return this.fleet.read(diskViews);
  }

  @OnQuery('teams')
  teams(): Promise<Reply<'teams'>> {
    return this.fleet.read(teamViews);
  }

  @OnQuery('assignTeam')
  assignTeam(query: Query<'assignTeam'>): Promise<Reply<'assignTeam'>> {
    return this.fromLeader('assignTeam', query);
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
  async choices(@Payload() { vms }: Query<'choices'>, @Ctx() { left: signal }: Caller): Promise<Reply<'choices'>> {
    const placed = await this.fleet.read(({ claims }) =>
      vms.flatMap((vm) => {
        const claim = claims.get(vm);
        return claim ? { vm, at: claim.placedAt } : [];
      }),
    );
    return placed.length === 0 ? [] : this.workers.run('choices', placed, { queue: 'preview', signal });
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
  events(@Payload() query: Query<'fleetEvents'>, @Ctx() caller: Caller): Promise<Reply<'fleetEvents'>> {
    return this.fleet.history.events({ stream: FLEET_STREAM, query }, caller.left);
  }

  @OnQuery('heads')
  async heads(): Promise<Reply<'heads'>> {
    return [...(await this.store.heads(false))]
      .filter(([stream]) => stream !== AUDIT_STREAM)
      .sort(([a], [b]) => byName(a, b));
  }

  @OnQuery('restoreEvents')
  restores(query: Query<'restoreEvents'>): Promise<Reply<'restoreEvents'>> {
    return this.fleet.history.events({ stream: RESTORE_STREAM, query });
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
