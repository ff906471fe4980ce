import { byName, type Consolidation, entry, type Hardware, ifLocal, type Reply, type Shape } from '@billet/contracts';
import { groupKey, type Profile, profileOf } from '@billet/placement';
import { demandOf } from '../claims/demands';
import { type Claim, configOf, type Fleet, type FleetHost, hostOf } from '../state/state';
import { labelOf } from './drains';
import type { Item } from './packing';

/* The VMs that a consolidation or a rebalancing may plan to move. */

/** What the conductors know of whether VMs can move. */
export interface Mobility {
  /** The groups whose budgets never allow an eviction. */
  readonly immovable: readonly { readonly deployment: string; readonly group: string }[];
  /** The VMs that would migrate. Neither a disk nor a budget keeps them in place. */
  readonly migratable: Reply<'migratableVms'>;
}

export interface MovableVm extends Item {
  readonly claim: Claim;
}

type Pin = Omit<Consolidation['pinned'][number], 'host'>;

export const usableHosts = ({ hosts }: Fleet): FleetHost[] =>
  [...hosts.values()].filter(({ silent, cordoned }) => !silent && !cordoned).sort((a, b) => byName(a.name, b.name));

export function moveOf({ claim, from, demand }: MovableVm, to: string): Consolidation['moves'][number] {
  const copy = demand.migration && { copy: demand.size.ram + demand.size.disk };
  return { instance: labelOf(claim), vm: claim.grant.vm, from, to, ...copy };
}

function pinOf(fleet: Fleet, claim: Claim, { together }: Profile, byBudget: boolean): Pin | null {
  const { grant, successors } = claim;
  const by = labelOf(claim);
  if (together.some((name) => (fleet.members.get(name) ?? 0) > 1)) return { by, why: 'affinity' };
  if (byBudget) return { by, why: 'budget' };
  const follows = fleet.claims.get(grant.after ?? grant.beside ?? '');
  return grant.migration || successors.length > 0 || follows?.parked === false ? { by, why: 'busy' } : null;
}

/** By host: the VMs that can move, and one reason why the host cannot be emptied, if there is any. */
export function movableVms(
  fleet: Fleet,
  mobility: Mobility,
): { items: Map<string, MovableVm[]>; pins: Map<string, Pin> } {
  const stuck = new Set(mobility.immovable.map(({ deployment, group }) => groupKey(deployment, group)));
  const migratable = new Map(mobility.migratable.map(({ vm, hardware }) => [vm, hardware]));
  const hardwareOf = (vm: string, host: string): Hardware | undefined =>
    hostOf(fleet, host).facts.migration && migratable.get(vm);
  const pins = new Map<string, Pin>();
  for (const { id, host, deployment, group, orphanedAt, pool } of fleet.disks.values())
    if (orphanedAt === null && pool === undefined && !hardwareOf(fleet.holders.get(id)?.[0] ?? '', host))
      pins.set(host, { by: `${deployment}/${group}`, why: 'disk' });
  const profiles = new Map<Shape, Profile>();
  const items = new Map<string, MovableVm[]>();
  for (const claim of fleet.claims.values()) {
    const { grant, shape, deployment, parked } = claim;
    const host = fleet.hosts.get(grant.host);
    if (parked || !host) continue;
    const profile = entry(profiles, shape, () => profileOf(deployment, shape, configOf(fleet).affinityGroups));
    const hardware = hardwareOf(grant.vm, host.name);
    const pin = pinOf(fleet, claim, profile, !hardware && stuck.has(profile.group));
    if (pin && !pins.has(host.name)) pins.set(host.name, pin);
    if (pin || (ifLocal(grant.disk) && !hardware)) continue;
    const migration = hardware && { hardware, diskSize: ifLocal(fleet.disks.get(grant.disk?.id ?? ''))?.size ?? 0 };
    const request = {
      ...grant,
      az: host.facts.az,
      avoid: [],
      leaves: host.name,
      disk: ifLocal(grant.disk) ? null : grant.disk,
      migration,
    };
    // A packing may put a VM back on its own host.
    const demand = { ...demandOf(fleet, profile, request), anchored: [], leaves: undefined };
    entry(items, host.name, () => []).push({ claim, demand, from: host.name });
  }
  return { items, pins };
}
