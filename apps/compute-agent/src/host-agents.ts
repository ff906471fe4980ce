import type { Bus } from '@billet/bus';
import { bug, PACE } from '@billet/contracts';
import type { Hypervisor, Supplies } from '@billet/hypervisor';
import { BUS, LOG, type Logger, Metrics, Vitals } from '@billet/service';
import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { HostAgent, type HostEquipment } from './host-agent';
import { suppliesOver } from './supplies';

export const AGENT_SETTINGS = Symbol('agent settings');

export interface AgentSettings {
  /** One on a real host. A simulated fleet has all of its hosts in one application. */
  readonly hosts: readonly { readonly name: string; readonly equip: (supplies: Supplies) => HostEquipment }[];
  readonly guestsOnExit: 'keep' | 'shut down';
}

/** Heartbeats a second that one process sends, however many hosts it simulates. */
const HEARTBEAT_RATE = 1000;

@Injectable()
export class HostAgents implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly agents: ReadonlyMap<string, HostAgent>;

  constructor(
    @Inject(BUS) bus: Bus,
    @Inject(LOG) log: Logger,
    @Inject(Vitals) vitals: Vitals,
    @Inject(Metrics) metrics: Metrics,
    @Inject(AGENT_SETTINGS) private readonly settings: AgentSettings,
  ) {
    this.agents = new Map(
      settings.hosts.map(({ name, equip }) => [
        name,
        new HostAgent(equip(suppliesOver(bus, name)), bus, log.child({ host: name })),
      ]),
    );
    vitals.add('disk', async () => (await Promise.all(this.hypervisors.map((one) => one.examine()))).flat());
    metrics.gauge('billet_vms', "VMs on this agent's host.", ['status'], () =>
      this.hypervisors.flatMap((one) => one.inventory().map(({ status }) => [{ status }, 1] as const)),
    );
  }

  get hypervisors(): Hypervisor[] {
    return Array.from(this.agents.values(), ({ equipment }) => equipment.hypervisor);
  }

  get(host: string): HostAgent {
    return this.agents.get(host) ?? bug(`a message for ${host} reached another agent`);
  }

  async onApplicationBootstrap(): Promise<void> {
    const heartbeatMs = PACE.heartbeatMs * Math.max(1, this.agents.size / HEARTBEAT_RATE);
    await Promise.all(Array.from(this.agents.values(), (agent) => agent.start({ ...PACE, heartbeatMs })));
  }

  async onModuleDestroy(): Promise<void> {
    await Promise.all(Array.from(this.agents.values(), (agent) => agent.close(this.settings.guestsOnExit)));
  }
}
