import {
  EMPTY_CLOUD_CONFIG,
  type Failure,
  type FleetCopy,
  type GroupSpec,
  isShortage,
  LIMITS,
  type OverQuota,
  type Plan,
  type Remedy,
  RESOURCES,
  type Size,
} from '@billet/contracts';
import type { Deployment } from '@billet/deployment';
import { lastToPass } from './bisection';
import type { Forecast } from '../plans/forecast';
import { remedied, type Request } from './remedied';

/*
 * Finds what would make a request fit. No remedy is only computed: each has been rehearsed, and the request has fitted.
 */

/** Rehearses a request. Resolves to null once there is no time for another rehearsal. */
export type Rehearse = (request: Request) => Promise<Forecast | null>;

type Supply = Exclude<Remedy, { kind: 'lower-count' }>;

const MOST_GROUPS = 5;
const GIB = 1024;

class OutOfTime extends Error {}

function overQuota(failure: Failure | null): OverQuota | undefined {
  if (failure?.code === 'refused') return failure.quota;
  return failure?.code === 'unplaced' && failure.refusal.code === 'quota' ? failure.refusal : undefined;
}

/** The size of the zone's largest host, raised to hold any VM of these groups. */
export function hostSizeFor({ hosts, config }: FleetCopy, az: string, groups: readonly GroupSpec[]): Size {
  const { reserved, overcommit } = (config ?? EMPTY_CLOUD_CONFIG).scheduler;
  const inZone = hosts.filter(({ facts }) => facts.az === az);
  const [largest] = (inZone.length > 0 ? inZone : hosts)
    .map(({ facts }) => facts.capacity)
    .sort((a, b) => b.ram - a.ram);
  const size = { cpu: 0, ram: 0, disk: 0, ...largest };
  for (const { launch, persistentDisk, diskPool } of groups.filter(({ azs }) => azs.includes(az))) {
    const vm = { ...launch.size, disk: launch.size.disk + (diskPool === undefined ? persistentDisk : 0) };
    for (const resource of RESOURCES) {
      const needed = Math.ceil(vm[resource] / Math.min(1, overcommit[resource])) + reserved[resource];
      if (needed > size[resource]) size[resource] = resource === 'cpu' ? needed : Math.ceil(needed / GIB) * GIB;
    }
  }
  return size;
}

const subjectOf = (supply: Supply): string =>
  `${supply.kind} ${supply.kind === 'add-hosts' ? supply.az : `${supply.resource} ${supply.team ?? ''}`}`;
const amountOf = (supply: Supply): number => (supply.kind === 'add-hosts' ? supply.count : supply.to);
const withAmount = (supply: Supply, amount: number): Supply =>
  supply.kind === 'add-hosts' ? { ...supply, count: amount } : { ...supply, to: amount };

class Search {
  constructor(
    private readonly state: Deployment,
    private readonly request: Request,
    private readonly refused: Forecast,
    private readonly rehearse: Rehearse,
  ) {}

  /** The groups whose count the request sets, the one that did not fit first. Static IPs fix a group's count. */
  countedGroups(): GroupSpec[] {
    const { command } = this.request;
    const { failure } = this.refused;
    if (command.type === 'scale')
      return this.state.spec.groups.flatMap((one) =>
        one.name === command.group ? { ...one, instances: command.count } : [],
      );
    const weight = ({ name, instances, launch }: GroupSpec): number =>
      failure?.code === 'unplaced' && failure.instance.startsWith(`${name}/`) ? Infinity : instances * launch.size.ram;
    const groups = command.type === 'deploy' ? command.spec.groups.filter(({ seats }) => seats.length === 0) : [];
    return groups.sort((a, b) => weight(b) - weight(a)).slice(0, MOST_GROUPS);
  }

  async lowerCount({ name: group, instances, autoscale }: GroupSpec): Promise<Remedy[]> {
    const least = autoscale?.min ?? 1;
    const at = (count: number): Remedy[] => [{ kind: 'lower-count', group, count }];
    if (instances <= least) return [];
    const fitting = new Set<number>();
    // Too low a count may be refused for another reason, such as protect_disks, and the search has to go up from there.
    const hasRoom = async (count: number): Promise<boolean> => {
      const { failure } = await this.attempt(at(count));
      if (failure === null) fitting.add(count);
      return !isShortage(failure);
    };
    const count = await lastToPass({ passes: least - 1, fails: instances }, this.likelyCount(group), hasRoom);
    return fitting.has(count) ? at(count) : [];
  }

  /** Doubles whatever is short until the request fits, and then trims each to the least that will do. */
  async supplies(): Promise<Supply[]> {
    const supplies = new Map<string, { supply: Supply; tooLittle: number }>();
    const all = (): Supply[] => Array.from(supplies.values(), ({ supply }) => supply);
    let made = this.refused;
    while (made.failure) {
      const lack = this.leastSupplyFor(made.failure);
      if (!lack) return [];
      const given = supplies.get(subjectOf(lack))?.supply;
      const tooLittle = Math.max(amountOf(lack) - 1, given ? amountOf(given) : 0);
      const supply = withAmount(lack, given ? 2 * tooLittle : amountOf(lack));
      supplies.set(subjectOf(lack), { supply, tooLittle });
      const before = made.failure;
      if (supply.kind === 'add-hosts' && supply.count > LIMITS.hosts) return [];
      made = await this.attempt(all());
      if (supply.kind === 'add-hosts' && isSameWant(before, made.failure)) return [];
    }
    for (const one of supplies.values()) {
      const { supply, tooLittle } = one;
      const guess =
        supply.kind === 'add-hosts' || supply.team !== undefined
          ? Math.floor((tooLittle + amountOf(supply)) / 2)
          : peakOf(made, supply.resource);
      const fits = async (amount: number): Promise<boolean> => {
        one.supply = withAmount(supply, amount);
        return (await this.attempt(all())).failure === null;
      };
      one.supply = withAmount(supply, await lastToPass({ passes: amountOf(supply), fails: tooLittle }, guess, fits));
    }
    return all();
  }

  private leastSupplyFor(failure: Failure): Supply | null {
    const quota = overQuota(failure);
    if (quota)
      return {
        kind: 'raise-quota',
        resource: quota.resource,
        to: quota.needed,
        ...(quota.team !== undefined && { team: quota.team }),
      };
    if (failure.code !== 'unplaced' || failure.refusal.code !== 'no-host') return null;
    const { command, fleet } = this.request;
    const { az } = failure.refusal;
    const specs = 'spec' in command ? [command] : command.type === 'rollback' ? this.state.restorable : [this.state];
    const groups = specs.flatMap(({ spec }) => spec.groups);
    return { kind: 'add-hosts', az, count: 1, ...hostSizeFor(fleet, az, groups) };
  }

  /** A first guess: the group's count, plus the new VMs that found room before one did not. */
  private likelyCount(group: string): number {
    const { failure } = this.refused;
    const fitted = failure?.code === 'unplaced' && failure.refusal.code === 'no-host' ? failure.refusal.fitted : 0;
    return (this.state.groups.get(group)?.count ?? 0) + fitted;
  }

  private async attempt(remedies: readonly Remedy[]): Promise<Forecast> {
    const made = await this.rehearse(remedies.reduce(remedied, this.request));
    if (!made) throw new OutOfTime();
    return made;
  }
}

const peakOf = ({ peak }: Forecast, resource: OverQuota['resource']): number =>
  peak[resource === 'instances' ? 'vms' : resource];

/** Whether new hosts made no difference, as for a VM that has to stay with its disk or needs an aggregate. */
const isSameWant = (before: Failure, after: Failure | null): boolean =>
  before.code === 'unplaced' &&
  after?.code === 'unplaced' &&
  after.refusal.code === 'no-host' &&
  before.instance === after.instance;

/** `refused` is the forecast of the request as it stands. A search that runs out of time offers what it has checked. */
export async function remediesFor(
  state: Deployment,
  request: Request,
  refused: Forecast,
  rehearse: Rehearse,
): Promise<Pick<Plan, 'remedies' | 'remedies_together'>> {
  const search = new Search(state, request, refused, rehearse);
  const counts: Remedy[] = [];
  let supplies: Remedy[] = [];
  try {
    const [first, ...others] = isShortage(refused.failure) ? search.countedGroups() : [];
    if (first) counts.push(...(await search.lowerCount(first)));
    supplies = await search.supplies();
    for (const group of others) counts.push(...(await search.lowerCount(group)));
  } catch (error) {
    if (!(error instanceof OutOfTime)) throw error;
  }
  return supplies.length > 1
    ? { remedies: counts, remedies_together: supplies }
    : { remedies: [...counts, ...supplies], remedies_together: [] };
}
