import { byName, type Choice, type CloudConfig, type Funnel } from '@billet/contracts';
import type { Demand } from './demand';
import type { Filter } from './filter';
import { FILTERS, filtersInOrder } from './filters';
import { availabilityZone } from './filters/availability-zone';
import { liveMigration } from './filters/live-migration';
import type { Host } from './host';
import { compareRanks, decidingWords, freeRam, priorityOf, rankerFor, sameGroup } from './ranking';

type Settings = CloudConfig['scheduler'];

const NEAREST = 3;
const RANKED = 5;

const bars = (host: Host, demand: Demand): Filter[] => FILTERS.filter((filter) => !filter.admits(host, demand));

/**
 * How far the host is from fitting. Each filter that bars it adds at least 1, so one large miss is nearer than two
 * small ones.
 */
const distance = (host: Host, demand: Demand): number =>
  bars(host, demand).reduce((sum, filter) => sum + 1 + (filter.shortfall?.(host, demand) ?? 1) / FILTERS.length, 0);

/** The hosts that come nearest to fitting. Those in other zones never count, since a request's zone is fixed. */
const nearestOf = (hosts: readonly Host[], demand: Demand): Host[] =>
  hosts
    .filter((host) => availabilityZone.admits(host, demand))
    .map((host) => ({ host, distance: distance(host, demand) }))
    .sort((a, b) => a.distance - b.distance || byName(a.host.name, b.host.name))
    .slice(0, NEAREST)
    .map(({ host }) => host);

function runFilters(
  hosts: readonly Host[],
  demand: Demand,
  settings: Settings,
): { funnel: Funnel; left: readonly Host[] } {
  let left = hosts;
  const filters = filtersInOrder(settings.filters).filter((one) => one !== liveMigration || demand.migration);
  const funnel = filters.map((filter) => {
    const removed = left.filter((host) => !filter.admits(host, demand));
    left = left.filter((host) => filter.admits(host, demand));
    const nearest = nearestOf(removed, demand).map((host) => filter.explain(host, demand));
    return { filter: filter.name, removed: removed.length, nearest };
  });
  return { funnel, left };
}

export function explainRefusal(
  hosts: readonly Host[],
  demand: Demand,
  settings: Settings,
): { funnel: Funnel; remedy: string } {
  const only = demand.migration?.to ?? demand.home;
  const [nearest] = nearestOf(
    hosts.filter(({ name }) => (only === null ? name !== demand.leaves : name === only)),
    demand,
  );
  const remedy = nearest
    ? bars(nearest, demand)
        .map((filter) => filter.remedy(nearest, demand))
        .join('; and ')
    : `add a host to zone ${demand.az}`;
  return { funnel: runFilters(hosts, demand, settings).funnel, remedy };
}

export function explainChoice(
  hosts: readonly Host[],
  demand: Demand,
  settings: Settings,
  chosen: Host,
): Omit<Choice, 'at'> {
  const { funnel, left } = runFilters(hosts, demand, settings);
  const rank = rankerFor(settings.algorithm);
  const winner = rank(chosen, demand);
  const others = left.filter((host) => host !== chosen).map((host) => rank(host, demand));
  const [next] = others.sort(compareRanks);
  return {
    hosts: hosts.length,
    funnel,
    algorithm: settings.algorithm,
    ranking: [winner, ...others]
      .slice(0, RANKED)
      .map(({ host }) => ({
        host: host.name,
        priority: priorityOf(host, demand),
        same_group: sameGroup(host, demand),
        free_ram: freeRam(host),
        failing_creates: host.failing,
      })),
    decided_by:
      next && compareRanks(next, winner) < 0
        ? 'it was the best host with room for the whole strict affinity group'
        : decidingWords(settings.algorithm, winner, next),
  };
}

/** Why a VM that is already on the host may not stay there. Null if it may. */
export function whyMisplaced(host: Host, demand: Demand): string | null {
  return FILTERS.find((filter) => filter.lasting && !filter.admits(host, demand))?.explain(host, demand) ?? null;
}
