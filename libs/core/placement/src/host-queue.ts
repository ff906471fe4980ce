import TinyQueue from 'tinyqueue';
import type { Demand } from './demand';
import type { Host } from './host';
import { compareRanks, compareScores, type Rank, type Ranker } from './ranking';

/**
 * A heap of hosts, best first, for a run of similar demands. Each placement then re-ranks only the host that it
 * changed.
 */
export class HostQueue {
  private readonly heap: TinyQueue<Rank>;
  /** Each host's newest rank, or null if it did not fit. Older ranks stay in the heap until they reach the top. */
  private readonly current: Map<Host, Rank | null>;

  constructor(
    hosts: readonly Host[],
    private sample: Demand,
    private readonly rank: Ranker,
  ) {
    const ranks = hosts.map((host) => rank(host, sample));
    this.current = new Map(ranks.map((one) => [one.host, one]));
    this.heap = new TinyQueue(ranks, compareRanks);
  }

  /** Whether the heap holds so many stale ranks that a new one would be cheaper. */
  get mostlyStale(): boolean {
    return this.heap.length > 4 * this.current.size + 16;
  }

  /** Reuses the heap for a similar demand of another group. Only the hosts of the two groups rank differently. */
  retarget(demand: Demand): void {
    const [from, to] = [this.sample.profile.group, demand.profile.group];
    if (from === to) return;
    this.sample = demand;
    for (const host of this.current.keys()) if (host.stayingVms.has(from) || host.stayingVms.has(to)) this.touch(host);
  }

  touch(host: Host): void {
    const before = this.current.get(host);
    if (before === undefined) return;
    const rank = this.rank(host, this.sample);
    if (before && compareScores(before, rank) === 0) return;
    this.current.set(host, rank);
    this.heap.push(rank);
  }

  /** The best host that fits. One that does not fit is dropped until `touch` says that it has changed. */
  best(fits: (host: Host) => boolean): Host | undefined {
    for (let top = this.heap.peek(); top; top = this.heap.peek()) {
      if (this.current.get(top.host) === top) {
        if (fits(top.host)) return top.host;
        this.current.set(top.host, null);
      }
      this.heap.pop();
    }
    return undefined;
  }
}
