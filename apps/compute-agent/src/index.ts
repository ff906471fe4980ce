import { type RunningService, type ServiceOptions, startService } from '@billet/service';
import { Module } from '@nestjs/common';
import { AccessController } from './access.controller';
import { AgentController } from './agent.controller';
import { AGENT_SETTINGS, type AgentSettings, HostAgents } from './host-agents';
import { SimulationController } from './simulation.controller';

export type { AgentSettings };

@Module({ controllers: [AgentController, AccessController, SimulationController], providers: [HostAgents] })
class ComputeAgentModule {}

export const startComputeAgent = (options: ServiceOptions, settings: AgentSettings): Promise<RunningService> =>
  startService(options, {
    service: 'compute-agent',
    module: ComputeAgentModule,
    hosts: settings.hosts.map(({ name }) => name),
    providers: [{ provide: AGENT_SETTINGS, useValue: settings }],
  });
