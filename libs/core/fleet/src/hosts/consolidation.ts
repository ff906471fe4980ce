import { byName, type Consolidation, entry, groupBy, RESOURCES, type Shape } from '@billet/contracts';
import { groupKey, type Profile, profileOf } from '@billet/placement';
import { demandOf } from '../claims/demands';
import { labelOf } from './drains';
import { type Item, pack } from './packing';
import { type Claim, configOf, type Fleet } from '../state/state';

type Pin = Omit<Consolidation['pinned'][number], 'host'>;

function pinOf(fleet: Fleet, claim: Claim, { together, group }: Profile, immovable: ReadonlySet<string>): Pin | null {
  const { grant, successors } = claim;
  const by = labelOf(claim);
  if (together.some((name) => (fleet.members.get(name) ?? 0) > 1)) return { by, why: 'affinity' };
  if (immovable.has(group)) return { by, why: 'budget' };
  const follows = fleet.claims.get(grant.after ?? grant.beside ?? '');
  return successors.length > 0 || follows?.parked === false ? { by, why: 'busy' } : null;
}

/**
 * Plans which hosts can be emptied, and where their VMs go. Each VM moves at most once, and within its zone.
 * `immovable` lists the groups whose budgets never allow an eviction.
 */
export function planConsolidation(
  fleet: Fleet,
  immovable: readonly { deployment: string; group: string }[],
  spare = 0,
): Consolidation {
  const stuck = new Set(immovable.map(({ deployment, group }) => groupKey(deployment, group)));
  const pins = new Map<string, Pin>();
  for (const { host, deployment, group, orphanedAt } of fleet.disks.values())
    if (orphanedAt === null) pins.set(host, { by: `${deployment}/${group}`, why: 'disk' });
  const profiles = new Map<Shape, Profile>();
  const items = new Map<string, (Item & { readonly claim: Claim })[]>();
  for (const claim of fleet.claims.values()) {
    const { grant, shape, deployment, parked } = claim;
    const host = fleet.hosts.get(grant.host);
    if (parked || !host) continue;
    const profile = entry(profiles, shape, () => profileOf(deployment, shape, configOf(fleet).affinityGroups));
    const pin = pinOf(fleet, claim, profile, stuck);
    if (pin && !pins.has(host.name)) pins.set(host.name, pin);
    if (pin || grant.disk) continue;
    const demand = {
      ...demandOf(fleet, profile, { ...grant, az: host.facts.az, avoid: [], leaves: undefined, disk: null }),
      anchored: [],
    };
    entry(items, host.name, () => []).push({ claim, demand, from: host.name });
  }

  const usable = [...fleet.hosts.values()]
    .filter(({ silent, cordoned }) => !silent && !cordoned)
    .sort((a, b) => byName(a.name, b.name));
  const plans = Array.from(groupBy(usable, ({ facts }) => facts.az).values(), (hosts) =>
    pack(
      hosts.map((host) => ({ host, movable: items.get(host.name) ?? [], pinned: pins.has(host.name) })),
      spare,
    ),
  );
  const freed = plans.flatMap(({ hosts }) => hosts);
  const frees = { cpu: 0, ram: 0, disk: 0 };
  for (const { facts } of freed) for (const resource of RESOURCES) frees[resource] += facts.capacity[resource];
  return {
    hosts: freed.map(({ name }) => name).sort(byName),
    frees,
    moves: plans
      .flatMap(({ moves }) =>
        Array.from(moves, ([{ claim, from }, to]) => ({ instance: labelOf(claim), vm: claim.grant.vm, from, to })),
      )
      .sort((a, b) => byName(a.from, b.from) || byName(a.instance, b.instance)),
    pinned: usable.flatMap(({ name: host }) => {
      const pin = pins.get(host);
      return pin ? { host, ...pin } : [];
    }),
  };
}
