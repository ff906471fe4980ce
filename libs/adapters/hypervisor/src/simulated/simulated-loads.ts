import { type Reading, type SimulatedLoad, simulatedLoadSchema } from '@billet/contracts';
import type { VmPlan } from '@billet/host';
import { NdjsonFile } from './ndjson-file';

const keyOf = ({ deployment, group }: { deployment: string; group: string }): string => `${deployment}/${group}`;

/** What `billet simulate load` has set for each group. A rack's hosts share it, and it outlasts a restart. */
export class SimulatedLoads {
  private readonly loads = new Map<string, SimulatedLoad>();
  private readonly file: NdjsonFile<SimulatedLoad>;

  constructor(path: string) {
    this.file = new NdjsonFile(path, simulatedLoadSchema);
  }

  open(): Promise<void> {
    return this.file.open((load) => this.loads.set(keyOf(load), load));
  }

  get isEmpty(): boolean {
    return this.loads.size === 0;
  }

  /** A share that is not given stays as it was. */
  set({ cpu, ram, ...group }: SimulatedLoad): void {
    const before = this.loads.get(keyOf(group));
    const load = { ...group, cpu: cpu ?? before?.cpu, ram: ram ?? before?.ram };
    if (before && load.cpu === before.cpu && load.ram === before.ram) return;
    this.file.append(load);
    this.loads.set(keyOf(load), load);
  }

  readingOf(plan: VmPlan): Reading | [] {
    const load = this.loads.get(keyOf(plan));
    return load ? { vm: plan.id, deployment: plan.deployment, cpu: load.cpu ?? 0, ram: load.ram } : [];
  }

  close(): void {
    this.file.close();
  }
}
