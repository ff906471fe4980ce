import { type AffinityGroup, EMPTY_CLOUD_CONFIG, entry, type GroupSpec, RESOURCES, type Size } from '@billet/contracts';
import type { JournalEntry } from '@billet/host';
import { atEachStart, type Evidence } from './evidence';

/* Promises about what two VMs may share: a host, a disk or an address. */

/** The most that each host was ever allowed to carry. */
function limitsOf({ fleetEvents }: Evidence): Map<string, Size> {
  const configs = fleetEvents.flatMap((event) => (event.type === 'CloudConfigUpdated' ? event.config : []));
  const limits = new Map<string, Size>();
  for (const { facts } of fleetEvents.flatMap((event) => (event.type === 'HostsHeard' ? event.hosts : []))) {
    const limit = entry(limits, facts.name, () => ({ cpu: 0, ram: 0, disk: 0 }));
    for (const { scheduler, aggregates } of configs.length > 0 ? configs : [EMPTY_CLOUD_CONFIG]) {
      for (const resource of RESOURCES) {
        const own = aggregates
          .filter(({ hosts }) => hosts.includes(facts.name))
          .flatMap(({ overcommit }) => overcommit[resource] ?? []);
        const ratio = own.length > 0 ? Math.min(...own) : scheduler.overcommit[resource];
        limit[resource] = Math.max(limit[resource], facts.capacity[resource] * ratio + 1e-6);
      }
    }
  }
  return limits;
}

export function overloadedHosts(evidence: Evidence): string[] {
  const limits = limitsOf(evidence);
  const loads = new Map<string, Size>();
  const disks = new Map<string | null, number>();
  const faults: string[] = [];
  for (const { action, host, vm, cpu, ram, root_disk: root, disk, disk_size: size } of evidence.journal) {
    const load = entry(loads, host, () => ({ cpu: 0, ram: 0, disk: 0 }));
    const sign = action === 'start' ? 1 : action === 'stop' || action === 'crash' ? -1 : 0;
    const diskNow = action === 'delete-disk' ? 0 : action === 'start' ? size : (disks.get(disk) ?? 0);
    load.cpu += sign * cpu;
    load.ram += sign * ram;
    load.disk += sign * root + diskNow - (disks.get(disk) ?? 0);
    disks.set(disk, diskNow);
    const over = RESOURCES.find((resource) => load[resource] > (limits.get(host)?.[resource] ?? 0));
    if (over && sign > 0) faults.push(`${vm} took ${host} to ${over} ${load[over]}`);
  }
  return faults;
}

/** The groups that each VM was in for all of its life. */
function membershipOf({ deploymentEvents }: Evidence): Map<string, readonly string[]> {
  const membership = new Map<string, readonly string[]>();
  for (const events of deploymentEvents.values()) {
    const groupOf = new Map<string, string>();
    const alive = new Map<string, string>();
    let specs: readonly GroupSpec[] = [];
    const wanted = (instance: string): readonly string[] =>
      specs.find(({ name }) => name === groupOf.get(instance))?.affinityGroups ?? [];
    for (const event of events) {
      if (event.type === 'InstanceAdded' || event.type === 'InstanceMigrated') groupOf.set(event.instance, event.group);
      else if (event.type === 'VmReleased') alive.delete(event.vm);
      else if (event.type === 'VmRequested') {
        alive.set(event.vm, event.instance);
        membership.set(event.vm, wanted(event.instance));
      } else if (event.type === 'RevisionDeclared' && event.manifest !== null) {
        specs = event.spec.groups;
        for (const [vm, instance] of alive) {
          membership.set(vm, membership.get(vm)?.filter((name) => wanted(instance).includes(name)) ?? []);
        }
      }
    }
  }
  return membership;
}

export function brokenAffinity(evidence: Evidence): string[] {
  const config = evidence.fleetEvents.findLast((event) => event.type === 'CloudConfigUpdated')?.config;
  const strict = config?.affinityGroups.filter((group) => group.strict) ?? [];
  const membership = membershipOf(evidence);
  const isIn = ({ vm }: JournalEntry, { name }: AffinityGroup): boolean => membership.get(vm)?.includes(name) ?? false;
  const faults: string[] = [];
  atEachStart(evidence.journal, (started, running) => {
    for (const group of strict.filter((one) => isIn(started, one))) {
      const apart = group.type === 'host-anti-affinity';
      const other = [...running.values()].find((one) => isIn(one, group) && (one.host === started.host) === apart);
      if (other) faults.push(`${started.vm} on ${started.host} and ${other.vm} on ${other.host} break ${group.name}`);
    }
  });
  return faults;
}

function heldTwice(journal: Evidence['journal'], holdings: (entry: JournalEntry) => readonly string[]): string[] {
  const holders = new Map<string, string>();
  const faults: string[] = [];
  atEachStart(journal, (started, running) => {
    for (const held of holdings(started)) {
      const holder = holders.get(held);
      if (holder !== undefined && running.has(holder)) faults.push(`${held} is on both ${holder} and ${started.vm}`);
      holders.set(held, started.vm);
    }
  });
  return faults;
}

export const sharedAddresses = ({ journal }: Evidence): string[] => heldTwice(journal, ({ ips }) => ips);

export function mistreatedDisks({ journal, fleetEvents, live }: Evidence): string[] {
  const asked = new Set(
    fleetEvents.flatMap((event) =>
      event.type === 'TaskAccepted' && event.command === 'delete-disk' ? event.description.split(' ') : [],
    ),
  );
  const listed = new Set(live.disks.map(({ id }) => id));
  const used = new Set(journal.flatMap(({ action, disk }) => (action === 'start' ? (disk ?? []) : [])));
  return [
    ...heldTwice(journal, ({ disk }) => (disk === null ? [] : [disk])),
    ...journal
      .filter(({ action, disk }) => action === 'delete-disk' && !asked.has(disk ?? ''))
      .map(({ disk }) => `${String(disk)} was deleted unasked`),
    ...[...used].filter((disk) => !listed.has(disk) && !asked.has(disk)).map((disk) => `${disk} was lost track of`),
  ];
}
