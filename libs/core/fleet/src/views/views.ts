import {
  byName,
  type DiskView,
  type HealingView,
  type HostView,
  inPool,
  isoTime,
  type SnapshotView,
} from '@billet/contracts';
import { byAge, UNFINISHED } from '../state/evolve-disk-jobs';
import { type Fleet, type FleetHost, hostOf, isLost } from '../state/state';

function maintenanceOf({ drains }: Fleet, { name, cordoned, drained }: FleetHost): HostView['maintenance'] {
  if (!cordoned) return null;
  if ([...drains.values()].some(({ hosts }) => hosts.has(name))) return 'draining';
  return drained ? 'drained' : 'cordoned';
}

function barOf({ bars }: Fleet, { name }: FleetHost): Pick<HostView, 'bar'> {
  const bar = bars.get(name);
  return bar ? { bar: { phase: bar.phase, error: bar.error } } : {};
}

export const isAlarming = ({ silent, fate, drained }: FleetHost): boolean => silent && !drained && fate !== 'forgotten';

export const hostViews = (fleet: Fleet): HostView[] =>
  [...fleet.hosts.values()]
    .filter(({ fate }) => fate !== 'forgotten')
    .map((host): HostView => ({
      name: host.name,
      az: host.facts.az,
      state: host.silent ? 'silent' : 'up',
      fate: host.fate,
      ...barOf(fleet, host),
      maintenance: maintenanceOf(fleet, host),
      alarm: isAlarming(host),
      since: isoTime(host.since),
      accelerator: host.facts.accelerator,
      vms: host.vms,
      used: { ...host.used },
      capacity: host.facts.capacity,
      limit: host.config.limit,
      aggregates: host.config.aggregates.map(({ name }) => name),
      failing_creates: host.failing,
    }))
    .sort((a, b) => byName(a.name, b.name));

export const diskViews = (fleet: Fleet): DiskView[] =>
  [...fleet.disks.values()]
    .filter((disk) => !(disk.deleting && (isLost(fleet, disk) || disk.instance === UNFINISHED.instance)))
    .map((disk) => ({
      id: disk.id,
      size: disk.size,
      deployment: disk.deployment,
      instance: `${disk.group}/${disk.instance}`,
      az: hostOf(fleet, disk.host).facts.az,
      host: disk.host,
      orphaned_at: disk.orphanedAt === null ? null : isoTime(disk.orphanedAt),
      lost: isLost(fleet, disk),
      ...inPool(disk.pool),
    }));

export const healingView = ({ healing, outage, hosts }: Fleet): HealingView => ({
  on: healing,
  outage,
  silent_hosts: [...hosts.values()]
    .filter(isAlarming)
    .map(({ name, fate, fenceError }) => ({ name, fate, fence_error: fenceError }))
    .sort((a, b) => byName(a.name, b.name)),
});

export const snapshotViews = ({ snapshots }: Fleet, deployment: string | null): SnapshotView[] =>
  [...snapshots.values()]
    .filter((one) => one.deployment === (deployment ?? one.deployment))
    .sort(byAge)
    .map(({ chain, ...one }) => ({
      id: one.id,
      deployment: one.deployment,
      instance: `${one.group}/${one.instance}`,
      index: one.index,
      disk: one.disk,
      taken_at: isoTime(one.takenAt),
      size: one.size,
      stored_bytes: chain.at(-1)?.bytes ?? 0,
      reason: one.reason,
      parent: chain.at(-2)?.id ?? null,
      flushed: one.flushed,
    }));
