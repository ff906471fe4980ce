import type { EventStore } from '@billet/event-store';
import { type RunningService, type ServiceOptions, startService } from '@billet/service';
import { Module } from '@nestjs/common';
import { CapacityController } from './capacity.controller';
import { CommandsController } from './commands.controller';
import { Deployments } from './deployments';
import { Documents } from './documents';
import { Gauges } from './gauges';
import { CommandPreparer } from './command-preparer';
import { DeploymentQueries } from './deployment-queries';
import { NoticesController } from './notices.controller';
import { Planner } from './planner';
import { QueriesController } from './queries.controller';
import { RestoreController } from './restore.controller';
import { SpareRoom } from './spare-room';
import { TeamChecks } from './team-checks';
import { Usage } from './usage/usage';
import { UsageGauges } from './usage/usage-gauges';

@Module({
  controllers: [CommandsController, NoticesController, QueriesController, CapacityController, RestoreController],
  providers: [
    Deployments,
    CommandPreparer,
    Planner,
    DeploymentQueries,
    Documents,
    Gauges,
    TeamChecks,
    Usage,
    UsageGauges,
    SpareRoom,
  ],
})
class ConductorModule {}

export const startConductor = (options: ServiceOptions, store: EventStore): Promise<RunningService> =>
  startService(options, { service: 'conductor', module: ConductorModule, shared: true, store });
