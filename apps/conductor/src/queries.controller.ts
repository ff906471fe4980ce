import type { Bus } from '@billet/bus';
import { bug, type Query, type Reply } from '@billet/contracts';
import { accessGrant, deploymentView, instanceViews, revisionViews, vmViews } from '@billet/deployment';
import { BUS, eventsOf, OnQuery, taskReply, tasksOf } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import { type DeploymentOwner, Deployments } from './deployments';
import { explain } from './explanations';
import { Planner } from './planner';

@Controller()
export class QueriesController {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(Deployments) private readonly deployments: Deployments,
    @Inject(Planner) private readonly planner: Planner,
  ) {}

  @OnQuery('deployments')
  list(): Promise<Reply<'deployments'>> {
    return this.gather(null, (owner) => owner.read((state) => (state.exists ? [deploymentView(state)] : [])));
  }

  @OnQuery('instances')
  instances({ deployment, at }: Query<'instances'>): Promise<Reply<'instances'>> {
    return this.gather(deployment, async (owner) =>
      at === null ? owner.read(instanceViews) : instanceViews(await owner.stream.loadAt(at)),
    );
  }

  @OnQuery('vms')
  vms({ deployment }: Query<'vms'>): Promise<Reply<'vms'>> {
    return this.gather(deployment, (owner) => owner.read(vmViews));
  }

  @OnQuery('endpoints')
  endpoints({ deployment }: Query<'endpoints'>): Promise<Reply<'endpoints'>> {
    return this.gather(deployment, (owner) => owner.read((_, core) => core.backends(Date.now())));
  }

  @OnQuery('budgets')
  budgets({ deployment }: Query<'budgets'>): Promise<Reply<'budgets'>> {
    return this.gather(deployment, (owner) => owner.read((_, core) => core.budgets()));
  }

  @OnQuery('drainPlan')
  drainPlan(request: Query<'drainPlan'>): Promise<Reply<'drainPlan'>> {
    return this.planner.planDrain(request);
  }

  @OnQuery('accessGrant')
  async access(query: Query<'accessGrant'>): Promise<Reply<'accessGrant'>> {
    return (await this.deployments.existing(query.deployment)).read((state) => accessGrant(state, query, Date.now()));
  }

  @OnQuery('history')
  history({ deployment }: Query<'history'>): Promise<Reply<'history'>> {
    return this.gather(deployment, (owner) => owner.read(revisionViews));
  }

  @OnQuery('plan')
  plan({ manifest, force }: Query<'plan'>): Promise<Reply<'plan'>> {
    return this.planner.plan(manifest, force);
  }

  @OnQuery('explain')
  explain(query: Query<'explain'>): Promise<Reply<'explain'>> {
    return explain(this.bus, this.deployments.select(query.deployment)[0] ?? bug('no owner'), query);
  }

  @OnQuery('deploymentTasks')
  tasks({ deployment, limit }: Query<'deploymentTasks'>): Promise<Reply<'deploymentTasks'>> {
    return this.gather(deployment, (owner) => tasksOf(owner, limit));
  }

  @OnQuery('deploymentTask')
  async task(query: Query<'deploymentTask'>): Promise<Reply<'deploymentTask'>> {
    // One that is reloading may hold the task too.
    for (const owner of this.deployments.all()) {
      const reply = owner.glimpse?.tasks.has(query.id) === false ? null : await taskReply(owner, query);
      if (reply) return reply;
    }
    return null;
  }

  @OnQuery('deploymentEvents')
  events(query: Query<'deploymentEvents'>): Promise<Reply<'deploymentEvents'>> {
    return this.gather(query.deployment, (owner) => eventsOf(owner, query));
  }

  private async gather<T>(name: string | null, ask: (owner: DeploymentOwner) => Promise<T[]>): Promise<T[]> {
    return (await Promise.all(this.deployments.select(name).map(ask))).flat();
  }
}
