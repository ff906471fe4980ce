import { chunked, groupBy, LIMITS, type Notice, READING_MS } from '@billet/contracts';
import type { AgentCore } from '@billet/host';
import type { Hypervisor } from '@billet/hypervisor';
import { WorkLoop } from '@billet/service';

/** Reports what a host's VMs use. Those of autoscaled groups are also reported to their deployments. */
export class LoadMeter {
  private lastAt = 0;
  readonly loop = new WorkLoop(() => this.step());

  constructor(
    private readonly hypervisor: Hypervisor,
    private readonly core: AgentCore,
    private readonly publish: (notice: Notice) => void,
  ) {}

  private async step(): Promise<number> {
    const { hypervisor, core } = this;
    const host = hypervisor.facts.name;
    const began = Date.now();
    const readings = await hypervisor.readings(() => core.ordered()).catch(() => []);
    const now = performance.now();
    const overMs = Math.round(now - this.lastAt);
    this.lastAt = now;
    for (const vms of readings.length > 0 ? chunked(readings, LIMITS.batch) : [])
      this.publish({ kind: 'readings', body: { host, vms } });
    const metered = readings.filter(({ vm }) => core.isMetered(vm));
    for (const [deployment, some] of groupBy(metered, (one) => one.deployment))
      this.publish({
        kind: 'load',
        body: { host, deployment, overMs, vms: some.map(({ vm, cpu, ram }) => ({ vm, cpu, ram })) },
      });
    return began + READING_MS;
  }
}
