import type { Bus } from '@billet/bus';
import { groupBy } from '@billet/contracts';
import type { VmPlan } from '@billet/host';
import { WorkLoop } from '@billet/service';

const EVERY_MS = 5000;

/** Reports how much of their vCPUs the VMs of autoscaled groups use. */
export class LoadMeter {
  private last = new Map<string, number>();
  private lastAt = 0;
  readonly loop = new WorkLoop(() => this.step());

  constructor(
    private readonly host: string,
    private readonly metered: () => readonly VmPlan[],
    private readonly cpuMs: (id: string) => Promise<number | null>,
    private readonly bus: Bus,
  ) {}

  private async step(): Promise<number> {
    const readings = await Promise.all(
      this.metered().map(async (plan) => ({ plan, spent: await this.cpuMs(plan.id).catch(() => null) })),
    );
    const now = performance.now();
    const overMs = Math.round(now - this.lastAt);
    const loads = readings.flatMap(({ plan: { id, deployment, launch }, spent }) => {
      const used = (spent ?? NaN) - (this.last.get(id) ?? NaN);
      // QEMU's own threads count too, so a busy guest can seem to use more than it has.
      return used >= 0 ? { deployment, vm: id, cpu: Math.min(100, (100 * used) / overMs / launch.size.cpu) } : [];
    });
    for (const [deployment, some] of groupBy(loads, (one) => one.deployment))
      this.bus.publish({
        kind: 'load',
        body: { host: this.host, deployment, overMs, vms: some.map(({ vm, cpu }) => ({ vm, cpu })) },
      });
    this.last = new Map(readings.flatMap(({ plan, spent }) => (spent === null ? [] : [[plan.id, spent]])));
    this.lastAt = now;
    return Date.now() + EVERY_MS;
  }
}
