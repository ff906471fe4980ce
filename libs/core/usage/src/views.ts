import { entry, type Reading, type UsageTotal, type UsageView } from '@billet/contracts';
import { type Deployment, isUp, type Vm } from '@billet/deployment';

/** The VM's reading, if it has a fresh one. */
type ReadingOf = (vm: Vm) => Reading | undefined;

export interface Measured {
  readonly vm: Vm;
  readonly reading: Reading;
}

export const measuredIn = (vms: Iterable<Vm | null | undefined>, readingOf: ReadingOf): Measured[] =>
  [...vms].flatMap((vm) => {
    const reading = vm && isUp(vm) ? readingOf(vm) : undefined;
    return vm && reading ? { vm, reading } : [];
  });

export const usageView = ({ vm: { instance, host, launch, disk }, reading }: Measured): UsageView => ({
  deployment: reading.deployment,
  name: `${instance.group.name}/${instance.id}`,
  group: instance.group.name,
  index: instance.index,
  host: host ?? '',
  vm_type: launch.vmType,
  cpu: launch.size.cpu,
  cpu_percent: reading.cpu,
  ram: launch.size.ram,
  ram_percent: reading.ram ?? null,
  root_size: launch.size.disk,
  root_used: reading.rootUsed ?? null,
  disk_size: disk?.size ?? null,
  disk_used: reading.diskUsed ?? null,
  read_bytes_per_second: reading.read ?? null,
  written_bytes_per_second: reading.written ?? null,
  received_bytes_per_second: reading.received ?? null,
  sent_bytes_per_second: reading.sent ?? null,
});

export function usageTotals({ name: deployment, team, hosts }: Deployment, readingOf: ReadingOf): UsageTotal[] {
  const zones = new Map<string, UsageTotal>();
  const nothing = (): UsageTotal['cpu'] => ({ claimed: 0, measured: 0, used: 0 });
  for (const vm of [...hosts.values()].flatMap((vms) => [...vms])) {
    const az = vm.rezonedTo ?? vm.az;
    const total = entry(zones, az, () => ({ deployment, team, az, cpu: nothing(), ram: nothing() }));
    const reading = readingOf(vm);
    for (const resource of ['cpu', 'ram'] as const) {
      const size = vm.launch.size[resource];
      // A VM that is off keeps its claim, and uses none of it.
      const percent = isUp(vm) ? reading?.[resource] : 0;
      total[resource].claimed += size;
      if (percent === undefined) continue;
      total[resource].measured += size;
      total[resource].used += (size * percent) / 100;
    }
  }
  return [...zones.values()];
}
