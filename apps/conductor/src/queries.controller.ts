import type { Caller, Encoded } from '@billet/bus';
import { Ctx, Payload } from '@nestjs/microservices';
import type { Bus } from '@billet/bus';
import { bestMatches, type Query, type Reply } from '@billet/contracts';
import { accessGrant } from '@billet/deployment';
import { BUS, OnQuery } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import { Deployments } from './deployments';
import { Documents } from './documents';
import { explain } from './explanations';
import { DeploymentQueries } from './deployment-queries';
import { headOfPlan, Planner } from './planner';

@Controller()
export class QueriesController {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(Deployments) private readonly deployments: Deployments,
    @Inject(Documents) private readonly documents: Documents,
    @Inject(DeploymentQueries) private readonly queries: DeploymentQueries,
    @Inject(Planner) private readonly planner: Planner,
  ) {}

  @OnQuery('deployments')
  list(query: Query<'deployments'>): Promise<Reply<'deployments'>> {
    return this.queries.gather('deployments', query, query.deployment);
  }

  @OnQuery('instances')
  instances(@Payload() query: Query<'instances'>, @Ctx() caller: Caller): Promise<Reply<'instances'>> {
    return this.queries.gather('instances', query, query.deployment, caller);
  }

  @OnQuery('vms')
  vms(query: Query<'vms'>): Promise<Reply<'vms'>> {
    return this.queries.gather('vms', query, query.deployment);
  }

  @OnQuery('endpoints')
  endpoints(query: Query<'endpoints'>): Promise<Reply<'endpoints'>> {
    return this.queries.gather('endpoints', query, query.deployment);
  }

  @OnQuery('budgets')
  budgets(query: Query<'budgets'>): Promise<Reply<'budgets'>> {
    return this.queries.gather('budgets', query, query.deployment);
  }

  @OnQuery('migrations')
  migrations(query: Query<'migrations'>): Promise<Reply<'migrations'>> {
    return this.queries.gather('migrations', query, query.deployment);
  }

  @OnQuery('schedules')
  schedules(query: Query<'schedules'>): Promise<Reply<'schedules'>> {
    return this.queries.gather('schedules', query, query.deployment);
  }

  @OnQuery('migratableVms')
  migratableVms(query: Query<'migratableVms'>): Promise<Reply<'migratableVms'>> {
    return this.queries.gather('migratableVms', query, query.deployment);
  }

  @OnQuery('history')
  history(@Payload() query: Query<'history'>, @Ctx() caller: Caller): Promise<Reply<'history'>> {
    return this.queries.gather('history', query, query.deployment, caller);
  }

  @OnQuery('deploymentTasks')
  deploymentTasks(query: Query<'deploymentTasks'>): Promise<Reply<'deploymentTasks'>> {
    return this.queries.gather('deploymentTasks', query, query.deployment);
  }

  @OnQuery('deploymentEvents')
  deploymentEvents(
    @Payload() query: Query<'deploymentEvents'>,
    @Ctx() caller: Caller,
  ): Promise<Reply<'deploymentEvents'>> {
    return this.queries.gather('deploymentEvents', query, query.deployment, caller);
  }

  @OnQuery('placements')
  placements(@Payload() query: Query<'placements'>, @Ctx() caller: Caller): Promise<Reply<'placements'>> {
    return this.queries.gather('placements', query, query.deployment, caller);
  }

  @OnQuery('healthSeries')
  healthSeries(@Payload() query: Query<'healthSeries'>, @Ctx() caller: Caller): Promise<Reply<'healthSeries'>> {
    return this.queries.gather('healthSeries', query, query.deployment, caller);
  }

  @OnQuery('search')
  async search(@Payload() query: Query<'search'>, @Ctx() caller: Caller): Promise<Reply<'search'>> {
    return bestMatches(await this.queries.gather('search', query, query.deployment, caller));
  }

  @OnQuery('deploymentTask')
  async task(query: Query<'deploymentTask'>): Promise<Reply<'deploymentTask'>> {
    return (await this.queries.gather('deploymentTask', query, query.deployment))[0] ?? null;
  }

  @OnQuery('replicaLook')
  look(@Payload() query: Query<'replicaLook'>, @Ctx() caller: Caller): Promise<Reply<'replicaLook'>> {
    return this.queries.here(query, caller);
  }

  @OnQuery('drainPlan')
  drainPlan(@Payload() request: Query<'drainPlan'>, @Ctx() caller: Caller): Promise<Encoded> {
    return this.planner.planOnFleet({ ...request, ...headOfPlan(), type: 'drain', timeoutMs: null }, caller.left);
  }

  @OnQuery('fleetPlan')
  fleetPlan(@Payload() { command }: Query<'fleetPlan'>, @Ctx() caller: Caller): Promise<Encoded> {
    return this.planner.planOnFleet(command, caller.left);
  }

  @OnQuery('accessGrant')
  async access(query: Query<'accessGrant'>): Promise<Reply<'accessGrant'>> {
    return (await this.deployments.existing(query.deployment)).read((state) => accessGrant(state, query, Date.now()));
  }

  @OnQuery('plan')
  plan(@Payload() query: Query<'plan'>, @Ctx() caller: Caller): Promise<Encoded> {
    return this.planner.planDeploy(query, caller.left);
  }

  @OnQuery('changePlan')
  changePlan(@Payload() { command }: Query<'changePlan'>, @Ctx() caller: Caller): Promise<Encoded> {
    return this.planner.planChange(command, caller.left);
  }

  @OnQuery('scalePlan')
  scalePlan(@Payload() query: Query<'scalePlan'>, @Ctx() caller: Caller): Promise<Encoded> {
    return this.planner.planChange({ ...query, ...headOfPlan(), type: 'scale' }, caller.left);
  }

  @OnQuery('rollbackPlan')
  rollbackPlan(@Payload() query: Query<'rollbackPlan'>, @Ctx() caller: Caller): Promise<Encoded> {
    return this.planner.planChange({ ...query, ...headOfPlan(), type: 'rollback' }, caller.left);
  }

  @OnQuery('diff')
  diff(query: Query<'diff'>): Promise<Reply<'diff'>> {
    return this.documents.diff(query);
  }

  @OnQuery('manifest')
  manifest(query: Query<'manifest'>): Promise<Reply<'manifest'>> {
    return this.documents.manifest(query);
  }

  @OnQuery('cloudConfigPlan')
  cloudConfigPlan(query: Query<'cloudConfigPlan'>): Promise<Reply<'cloudConfigPlan'>> {
    return this.documents.planCloudConfig(query);
  }

  @OnQuery('explain')
  async explain(@Payload() query: Query<'explain'>, @Ctx() caller: Caller): Promise<Reply<'explain'>> {
    return explain(this.bus, await this.deployments.known(query.deployment), query, caller.left);
  }
}
