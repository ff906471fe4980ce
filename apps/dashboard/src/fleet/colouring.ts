import { entry, type InstanceView, tally } from '@billet/contracts';
import type { FleetMap } from '@billet/routes';
import { type Mark, markOfRank, markOfState } from '../parts/marks';

export interface MapVm {
  readonly deployment: string;
  readonly instance: string;
  readonly state: InstanceView['state'];
  readonly image: string;
}

export const COLOURINGS = { health: 'state', deployment: 'deployment', version: 'image' } as const;
export type Colouring = keyof typeof COLOURINGS;

export function vmsByHost({ deployments }: FleetMap): Map<string, MapVm[]> {
  const hosts = new Map<string, MapVm[]>();
  for (const { deployment, vms } of deployments)
    for (const [host, instance, state, image] of vms)
      entry(hosts, host, () => []).push({ deployment, instance, state, image });
  return hosts;
}

/** A name keeps its mark while the page is open, so nothing changes colour as others come and go. */
const ranks = { deployment: new Map<string, number>(), version: new Map<string, number>() };

export function markOf(by: Colouring, value: string): Mark {
  if (by === 'health') return markOfState(value);
  return markOfRank(entry(ranks[by], value, () => ranks[by].size));
}

/** How many VMs have each value, the most common first, which gives those the first letters. */
export function countsOf(by: Colouring, vms: Iterable<MapVm>): [string, number][] {
  const counts = new Map<string, number>();
  for (const vm of vms) tally(counts, vm[COLOURINGS[by]], 1);
  return [...counts].sort((a, b) => b[1] - a[1] || a[0].localeCompare(b[0]));
}
