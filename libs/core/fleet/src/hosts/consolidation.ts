import { byName, type Consolidation, groupBy, RESOURCES } from '@billet/contracts';
import { type Mobility, movableVms, moveOf, usableHosts } from './movable';
import { pack } from './packing';
import type { Fleet } from '../state/state';

/** Plans which hosts can be emptied, and where their VMs go. Each VM moves at most once, and within its zone. */
export function planConsolidation(fleet: Fleet, mobility: Mobility, spare = 0): Consolidation {
  const { items, pins } = movableVms(fleet, mobility);
  const usable = usableHosts(fleet);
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
      .flatMap(({ moves }) => Array.from(moves, ([item, to]) => moveOf(item, to)))
      .sort((a, b) => byName(a.from, b.from) || byName(a.instance, b.instance)),
    pinned: usable.flatMap(({ name: host }) => {
      const pin = pins.get(host);
      return pin ? { host, ...pin } : [];
    }),
  };
}
