import type { Bus } from '@billet/bus';
import { bug, type Finding, type Notice, PACE, type Pace } from '@billet/contracts';
import type { Hypervisor, Supplies } from '@billet/hypervisor';
import { BUS, LOG, type Logger, Metrics, SelfChecks } from '@billet/service';
import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { HostAgent, type HostEquipment } from './host-agent';
import { suppliesOver } from './supplies';

export const AGENT_SETTINGS = Symbol('agent settings');

export interface AgentSettings {
  /** The agent's hosts: one on a real host, and all of a simulated fleet in one application. */
  readonly hosts: readonly { readonly name: string; readonly equip: (supplies: Supplies) => HostEquipment }[];
  readonly guestsOnExit: 'keep' | 'shut down';
}

/** The most heartbeats a second that one process sends, however many hosts it simulates. */
const HEARTBEAT_RATE = 1000;
/** As many findings as a status reply can hold, with room for the service's own. */
const MOST_FINDINGS = 90;

@Injectable()
export class HostAgents implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly agents: Map<string, HostAgent>;
  private readonly pace: Pace;

  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(LOG) private readonly log: Logger,
    @Inject(SelfChecks) selfChecks: SelfChecks,
    @Inject(Metrics) metrics: Metrics,
    @Inject(AGENT_SETTINGS) private readonly settings: AgentSettings,
  ) {
    this.agents = new Map(
      settings.hosts.map(({ name, equip }) => [name, this.agentFor(name, equip(suppliesOver(bus, name)))]),
    );
    this.pace = { ...PACE, heartbeatMs: PACE.heartbeatMs * Math.max(1, this.agents.size / HEARTBEAT_RATE) };
    selfChecks.add('disk', () => this.examine());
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

  /** The hypervisor that answers a query. It never resolves for a simulated host that is off or cut off. */
  hypervisorOf(host: string): Promise<Hypervisor> {
    const { condition, equipment } = this.get(host);
    return new Promise((resolve) => {
      if (condition === 'on') resolve(equipment.hypervisor);
    });
  }

  /** Hands a notice to its agent. A simulated host that is off or cut off misses it. */
  deliver(notice: Notice<'orders' | 'orderChanges' | 'diskOrders' | 'deleteDisk' | 'bar' | 'reportsWanted'>): void {
    const agents = notice.kind === 'reportsWanted' ? this.agents.values() : [this.get(notice.body.host)];
    for (const agent of agents) if (agent.condition === 'on') agent.give(notice);
  }

  /** Gives a host that was switched off a new agent, as its boot would. */
  async restart(host: string): Promise<void> {
    const agent = this.agentFor(host, this.get(host).equipment);
    this.agents.set(host, agent);
    await agent.start(this.pace);
  }

  async onApplicationBootstrap(): Promise<void> {
    await Promise.all(Array.from(this.agents.values(), (agent) => agent.start(this.pace)));
  }

  async onModuleDestroy(): Promise<void> {
    await Promise.all(Array.from(this.agents.values(), (agent) => agent.close(this.settings.guestsOnExit)));
  }

  private agentFor(host: string, equipment: HostEquipment): HostAgent {
    return new HostAgent(equipment, this.bus, this.log.child({ host }));
  }

  private async examine(): Promise<Finding[]> {
    const findings = Array.from(this.agents.values(), async ({ equipment: { hypervisor, stamps } }) => [
      ...(await hypervisor.examine()),
      ...stamps.examine(),
    ]);
    return (await Promise.all(findings)).flat().slice(0, MOST_FINDINGS);
  }
}
