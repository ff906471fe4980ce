import { entry, type Plan, tally } from '@billet/contracts';
import { type Deployment, floorOf, shouldRun } from '@billet/deployment';
import type { JournalEntry } from '@billet/host';

/* Figures for a plan, read off the hypervisors' journal. `opening` is what ran before the deploy. */

type Journal = readonly JournalEntry[];

export function groupsOver(state: Deployment, opening: Journal, journal: Journal): Plan['groups'] {
  const renamed = new Map(
    state.spec.groups.flatMap(({ name, migratedFrom }) => migratedFrom.map((old) => [old.name, name])),
  );
  const ready = new Set<string>();
  const healthy = new Map<string, Map<string, number>>();
  const take = ({ action, vm, instance: name }: JournalEntry): string => {
    const [named, id] = [name.slice(0, name.indexOf('/')), name.slice(name.indexOf('/') + 1)];
    const group = renamed.get(named) ?? named;
    const change = action === 'ready' ? Number(!ready.has(vm)) : -Number(ready.delete(vm));
    if (action === 'ready') ready.add(vm);
    tally(
      entry(healthy, group, () => new Map<string, number>()),
      id,
      change,
    );
    return group;
  };
  const count = (group: string): number => healthy.get(group)?.size ?? 0;
  opening.forEach(take);
  const before = new Map(Array.from(healthy.keys(), (group) => [group, count(group)]));
  const lowest = new Map(before);
  // A guest that migrates goes on serving.
  for (const one of journal.filter(({ action }) => action !== 'migrate')) {
    const group = take(one);
    lowest.set(group, Math.min(lowest.get(group) ?? 0, count(group)));
  }
  return [...new Set([...state.spec.groups.map(({ name }) => name), ...before.keys()])].map((name) => {
    const group = state.groups.get(name);
    const wanted = [...(group?.instances ?? [])].filter(shouldRun).length;
    return {
      name,
      healthy_before: before.get(name) ?? 0,
      lowest_healthy: lowest.get(name) ?? 0,
      healthy_after: count(name),
      floor: group ? floorOf(group.spec, wanted, true).floor : 0,
    };
  });
}

const PEAKS = ['vms', 'cpu', 'ram', 'disk'] as const;

export function peakOver(opening: Journal, journal: Journal): Plan['peak'] {
  const now = { vms: 0, cpu: 0, ram: 0, disk: 0 };
  const peak = { ...now };
  const disks = new Map<string | null, number>();
  for (const { action, cpu, ram, root_disk: root, disk, disk_size: diskSize, pool } of opening.concat(journal)) {
    if (action === 'migrate') {
      const both = { vms: 1, cpu, ram, disk: root + (pool === undefined ? diskSize : 0) };
      for (const key of PEAKS) peak[key] = Math.max(peak[key], now[key] + both[key]);
    }
    if (action !== 'start' && action !== 'stop') continue;
    const sign = action === 'start' ? 1 : -1;
    // A persistent disk takes its room whether or not a VM has it.
    const growth = Math.max(0, diskSize - (disks.get(disk) ?? 0));
    if (growth > 0) disks.set(disk, diskSize);
    now.vms += sign;
    now.cpu += sign * cpu;
    now.ram += sign * ram;
    now.disk += sign * root + growth;
    if (sign > 0) for (const key of PEAKS) peak[key] = Math.max(peak[key], now[key]);
  }
  return peak;
}
