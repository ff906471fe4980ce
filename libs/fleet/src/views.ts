import { byName, type DiskView, type HostView, isoTime } from '@billet/contracts';
import { type Fleet, hostOf } from './state';

export const hostViews = (fleet: Fleet): HostView[] =>
  Array.from(fleet.hosts.values(), (host): HostView => ({
    name: host.name,
    az: host.facts.az,
    state: host.silent ? 'silent' : 'up',
    since: isoTime(host.since),
    accelerator: host.facts.accelerator,
    vms: host.vms,
    used: { ...host.used },
    capacity: host.facts.capacity,
    limit: host.standing.limit,
    aggregates: host.standing.aggregates.map(({ name }) => name),
    failing_creates: host.failing,
  })).sort((a, b) => byName(a.name, b.name));

export const diskViews = (fleet: Fleet): DiskView[] =>
  Array.from(fleet.disks.values(), (disk) => ({
    id: disk.id,
    size: disk.size,
    deployment: disk.deployment,
    instance: `${disk.group}/${disk.instance}`,
    az: hostOf(fleet, disk.host).facts.az,
    host: disk.host,
    orphaned_at: disk.orphanedAt === null ? null : isoTime(disk.orphanedAt),
  }));
