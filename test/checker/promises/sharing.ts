import { type Boot, localSizeOf, spans } from '../boots';
import { groupedBy, type History } from '../history';
import type { WrittenConfig } from '../written';

/* Promises 1, 2 and 5, about what VMs may share: a host's room, a host, an address. */

const RESOURCES = ['cpu', 'ram', 'disk'] as const;
type Resource = (typeof RESOURCES)[number];
const DEFAULT_RATIOS = { cpu: 4, ram: 1, disk: 1 };

function ratioOf({ aggregates = [], scheduler }: WrittenConfig, host: string, resource: Resource) {
  const own = aggregates.flatMap(({ hosts, overcommit }) => (hosts.includes(host) && overcommit?.[resource]) || []);
  return own.length > 0 ? Math.min(...own) : (scheduler?.overcommit?.[resource] ?? DEFAULT_RATIOS[resource]);
}

/** The most that the host was allowed to carry at any moment of that time. */
export function limitOf(history: History, host: string, resource: Resource, from: number, until: number) {
  const ratios = history.configsBetween(from, until).map((config) => ratioOf(config, host, resource));
  const sizes = history.factsBetween(host, from, until).map(({ capacity }) => capacity[resource]);
  return Math.max(...ratios) * Math.max(0, ...sizes) + 1e-6;
}

/** A limit that has been lowered binds growth only: not a VM that takes over the room which its instance held. */
function grows(history: History, boot: Boot, resource: Resource) {
  const sizeOf = (one: Boot) => (resource === 'disk' ? one.root_disk + localSizeOf(one) : one[resource]);
  if (boot.action === 'migrate') return true;
  const before = history.stays.findLast(
    (one) => one.id === boot.id && one.host === boot.host && one.ended <= boot.began,
  );
  return !before || sizeOf(boot) > sizeOf(before);
}

export function overloadedHosts(history: History): string[] {
  const faults: string[] = [];
  const deletions = history.evidence.journal.flatMap(({ action, disk, host, from }, position) =>
    action === 'delete-disk' || action === 'migrate' ? { disk, position, from: from ?? host } : [],
  );
  for (const [host, boots] of groupedBy(history.stays, (boot) => boot.host)) {
    const disks = new Map<string | null, number>();
    let running: Boot[] = [];
    let last = -1;
    for (const boot of boots) {
      running = [...running.filter((one) => spans(one, boot.began)), boot];
      for (const { disk, position, from } of deletions)
        if (from === host && position < boot.began && position > last) disks.delete(disk);
      last = boot.began;
      disks.set(boot.disk, localSizeOf(boot));
      const sum = (sizes: number[]) => sizes.reduce((total, size) => total + size, 0);
      const load = {
        cpu: sum(running.map(({ cpu }) => cpu)),
        ram: sum(running.map(({ ram }) => ram)),
        disk: sum([...running.map(({ root_disk: root }) => root), ...disks.values()]),
      };
      for (const resource of RESOURCES) {
        // An earlier attempt that never started may have held the room for it.
        const earlier = history.bootsOf(boot.id).findLast(({ began }) => began < boot.began);
        const asked = earlier?.time ?? history.listingOf(boot.id)?.attempts[0] ?? boot.time;
        const since = grows(history, boot, resource) ? Math.min(asked, history.requestedAfter(boot)) : -Infinity;
        if (load[resource] > limitOf(history, host, resource, since, boot.time))
          faults.push(`${boot.vm} took ${host} to ${resource} ${load[resource]}`);
      }
    }
  }
  return faults;
}

/** The affinity groups that the VM was meant to be in from when it was asked for until `time`. */
function groupsThroughout(history: History, boot: Boot, time: number) {
  const periods = history.timelineOf(boot).between(history.requestedAfter(boot), time);
  const lists = periods.flatMap((period) => {
    const declared = history.declaredIn(period, boot);
    // Outside a running rollout, a VM may be placed by the released manifest.
    const released = period.rollout === 'running' ? undefined : history.releasedIn(period, boot);
    return [declared?.affinity_groups ?? [], ...(released ? [released.affinity_groups ?? []] : [])];
  });
  return lists[0]!.filter((name) => lists.every((list) => list.includes(name)));
}

export function brokenAffinity(history: History): string[] {
  const faults: string[] = [];
  const members = history.stays.filter((boot) => groupsThroughout(history, boot, boot.createdAt).length > 0);
  for (const boot of members) {
    const configs = history.configsBetween(history.requestedAfter(boot), boot.time);
    for (const name of groupsThroughout(history, boot, boot.time)) {
      const rules = configs.map(({ affinity_groups: all }) => all?.find((one) => one.name === name));
      if (!rules.every((rule) => rule?.strict && rule.type === rules[0]?.type)) continue;
      const apart = rules[0]?.type === 'host-anti-affinity';
      const other = members.find(
        (one) =>
          spans(one, boot.began) &&
          one.vm !== boot.vm &&
          (one.host === boot.host) === apart &&
          groupsThroughout(history, one, boot.time).includes(name),
      );
      if (other) faults.push(`${boot.vm} on ${boot.host} and ${other.vm} on ${other.host} break ${name}`);
    }
  }
  return faults;
}

export function heldTwice(history: History, holdingsOf: (boot: Boot) => readonly string[]): string[] {
  return [...groupedBy(history.boots, holdingsOf)].flatMap(([held, holders]) =>
    holders.flatMap((boot) => {
      const other = holders.find((one) => spans(one, boot.began) && !history.wasBetweenHosts(one, Infinity, boot.time));
      return other ? `${held} is on both ${other.vm} and ${boot.vm}` : [];
    }),
  );
}

export const sharedAddresses = (history: History) => heldTwice(history, ({ ips }) => ips);
