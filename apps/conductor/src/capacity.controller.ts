import type { Caller } from '@billet/bus';
import type { Body, Loss, Query, Reply } from '@billet/contracts';
import { OnNotice, OnQuery } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import { Ctx, Payload } from '@nestjs/microservices';
import { DeploymentQueries } from './deployment-queries';
import { Planner } from './planner';
import { Usage } from './usage/usage';

/** What VMs use, and what the fleet can afford to lose. */
@Controller()
export class CapacityController {
  constructor(
    @Inject(DeploymentQueries) private readonly queries: DeploymentQueries,
    @Inject(Planner) private readonly planner: Planner,
    @Inject(Usage) private readonly usage: Usage,
  ) {}

  @OnNotice('readings')
  readings(body: Body<'readings'>): void {
    this.usage.take(body);
  }

  @OnQuery('usage')
  list(query: Query<'usage'>): Promise<Reply<'usage'>> {
    return this.queries.gather('usage', query, query.deployment);
  }

  @OnQuery('usageTotals')
  totals(query: Query<'usageTotals'>): Promise<Reply<'usageTotals'>> {
    return this.queries.gather('usageTotals', query, query.deployment);
  }

  @OnQuery('usageSeries')
  series(query: Query<'usageSeries'>): Promise<Reply<'usageSeries'>> {
    return this.queries.gather('usageSeries', query, query.deployment);
  }

  @OnQuery('recommendations')
  recommendations(query: Query<'recommendations'>): Promise<Reply<'recommendations'>> {
    return this.queries.gather('recommendations', query, query.deployment);
  }

  @OnQuery('whatIf')
  whatIf(@Payload() query: Query<'whatIf'>, @Ctx() caller: Caller): Promise<Loss> {
    return this.planner.whatIf(query, caller.left);
  }
}
