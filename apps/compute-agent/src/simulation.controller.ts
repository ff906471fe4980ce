import { type Query, Refused, type Reply, type SimulatedFault } from '@billet/contracts';
import type { Simulation } from '@billet/hypervisor';
import { OnQuery } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import pLimit from 'p-limit';
import { HostAgents } from './host-agents';

/** Carries out `billet simulate`. It answers for a host that is off or cut off too, or nothing could bring one back. */
@Controller()
export class SimulationController {
  /** A host must not be switched on while it is still going off. */
  private readonly inTurn = pLimit(1);

  constructor(@Inject(HostAgents) private readonly agents: HostAgents) {}

  @OnQuery('simulateOnHost')
  async simulate(fault: Query<'simulateOnHost'>): Promise<Reply<'simulateOnHost'>> {
    const { simulation } = this.agents.get(fault.host).equipment.hypervisor;
    if (!simulation)
      throw new Refused(`${fault.host} is a real host. Faults can be simulated only on a simulated one.`);
    await this.inTurn(() => this.apply(fault, simulation));
    return fault;
  }

  @OnQuery('simulateLoadOnHost')
  load({ host, load }: Query<'simulateLoadOnHost'>): Reply<'simulateLoadOnHost'> {
    this.agents.get(host).equipment.hypervisor.simulation?.setLoad(load);
    return {};
  }

  private async apply({ action, host, vm }: SimulatedFault, simulation: Simulation): Promise<void> {
    const agent = this.agents.get(host);
    if (action === 'crash' || action === 'reboot' || action === 'unhealthy' || action === 'healthy') {
      if (vm === null) throw new Refused(`Say which VM: ${action} is done to one.`);
      const found =
        action === 'crash' || action === 'reboot' ? simulation[action](vm) : simulation.setHealth(vm, action);
      if (!found) throw new Refused(`${vm} is not running on ${host}.`);
    } else if (vm !== null) {
      throw new Refused(`Leave out the VM: ${action} is done to a whole host.`);
    } else if (action === 'disk-full' || action === 'disk-free') {
      simulation.setDiskFull(action === 'disk-full');
    } else if (action === 'host-off') {
      await agent.switchOff();
      simulation.losePower();
    } else if (agent.condition !== 'off') {
      agent.condition = action === 'host-cut' ? 'cut' : 'on';
    } else if (action === 'host-on') {
      await this.agents.restart(host);
    } else {
      throw new Refused(`${host} is off. "billet simulate host-on ${host}" brings it back.`);
    }
  }
}
