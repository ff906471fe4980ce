import type { EventStore } from '@billet/event-store';
import { type RunningService, type ServiceOptions, startService, STORE } from '@billet/service';
import { Module } from '@nestjs/common';
import { CommandsController } from './commands.controller';
import { Deployments } from './deployments';
import { NoticesController } from './notices.controller';
import { Planner } from './planner';
import { QueriesController } from './queries.controller';

@Module({ controllers: [CommandsController, NoticesController, QueriesController], providers: [Deployments, Planner] })
class ConductorModule {}

export const startConductor = (options: ServiceOptions, store: EventStore): Promise<RunningService> =>
  startService(options, {
    service: 'conductor',
    module: ConductorModule,
    providers: [{ provide: STORE, useValue: store }],
  });
