import { type Algorithm, entry, groupBy } from '@billet/contracts';
import type { Demand } from './demand';
import type { Filter } from './filter';
import { FILTERS } from './filters';
import type { Host } from './host';
import { HostQueue } from './host-queue';
import { compareRanks, type Rank, type Ranker, rankerFor } from './ranking';

const FIXED = FILTERS.filter((filter) => filter.fixed);
const CHANGING = FILTERS.filter((filter) => !filter.fixed);

/** How many similar demands in a row make a heap cheaper than a scan. */
const RUN_LENGTH = 3;
const REMEMBERED_SHAPES = 1024;

function passes(filters: readonly Filter[], host: Host, demand: Demand): boolean {
  for (const filter of filters) if (!filter.admits(host, demand)) return false;
  return true;
}

export const admits = (host: Host, demand: Demand): boolean => passes(FILTERS, host, demand);

const alike = (a: Demand, b: Demand): boolean =>
  a.profile.kind === b.profile.kind &&
  a.size.cpu === b.size.cpu &&
  a.size.ram === b.size.ram &&
  a.size.disk === b.size.disk;

interface Zone {
  readonly hosts: readonly Host[];
  /** Hosts that pass the fixed filters, by the profile's `fixedKey`. */
  readonly eligible: Map<string, readonly Host[]>;
  run: { readonly sample: Demand; length: number; queue: HostQueue | null } | null;
}

/**
 * Picks the host that filtering and sorting all hosts would pick, but faster. Call `touch` for each host whose load
 * changes, and make a new placer when the hosts or the cloud config change.
 */
export class Placer {
  private readonly zones = new Map<string, Zone>();
  private readonly rank: Ranker;

  constructor(
    private readonly hosts: ReadonlyMap<string, Host>,
    private readonly algorithm: Algorithm,
  ) {
    this.rank = rankerFor(algorithm);
    for (const [az, inZone] of groupBy(hosts.values(), (host) => host.facts.az)) {
      this.zones.set(az, { hosts: inZone, eligible: new Map(), run: null });
    }
  }

  touch(host: Host): void {
    const run = this.zones.get(host.facts.az)?.run;
    run?.queue?.touch(host);
    if (run?.queue?.mostlyStale) run.queue = null;
  }

  pick(demand: Demand): Host | undefined {
    if (demand.home !== null) {
      const home = this.hosts.get(demand.home);
      return home && admits(home, demand) ? home : undefined;
    }
    const zone = this.zones.get(demand.az);
    if (!zone) return undefined;
    const queue = this.queueFor(zone, demand);
    return queue ? queue.best((host) => passes(CHANGING, host, demand)) : this.scan(zone, demand);
  }

  private eligible(zone: Zone, demand: Demand): readonly Host[] {
    if (zone.eligible.size > REMEMBERED_SHAPES) zone.eligible.clear();
    return entry(zone.eligible, demand.profile.fixedKey, () =>
      zone.hosts.filter((host) => passes(FIXED, host, demand)),
    );
  }

  /** Ranking is cheaper than filtering, so only a host that would take the lead is filtered. */
  private scan(zone: Zone, demand: Demand): Host | undefined {
    let best: Rank | undefined;
    for (const host of this.eligible(zone, demand)) {
      const rank = this.rank(host, demand);
      if ((!best || compareRanks(rank, best) < 0) && passes(CHANGING, host, demand)) best = rank;
    }
    return best?.host;
  }

  private queueFor(zone: Zone, demand: Demand): HostQueue | null {
    // In these cases a host's verdict or rank differs from one VM to the next, though the host has not changed.
    if (this.algorithm === 'random' || demand.avoid.length > 0 || demand.profile.together.length > 0) return null;
    if (demand.migration || demand.restores || demand.pools) return null;
    if (demand.leaves !== undefined && !this.hosts.get(demand.leaves)?.cordoned) return null;
    if (!zone.run || !alike(zone.run.sample, demand)) zone.run = { sample: demand, length: 0, queue: null };
    if (++zone.run.length < RUN_LENGTH) return null;
    zone.run.queue?.retarget(demand);
    return (zone.run.queue ??= new HostQueue(this.eligible(zone, demand), demand, this.rank));
  }
}
