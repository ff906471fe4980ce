import TinyQueue from 'tinyqueue';
import type { Demand } from './demand';
import type { Host } from './host';
import { compareRanks, compareScores, type Rank, type Ranker } from './ranking';

/** Hosts, best first, for a run of like demands. A placement then costs only the host that it changed. */
export class HostQueue {
  private readonly heap: TinyQueue<Rank>;
  /** Each host's newest rank, or null if it did not fit. Older ones stay in the heap until they surface. */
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

  /** More of the heap is stale than a new one would cost to build. */
  get worn(): boolean {
    return this.heap.length > 4 * this.current.size + 16;
  }

  /** For a like demand of another group. Only the hosts of the two groups rank differently. */
  turnTo(demand: Demand): void {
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

  /** A host that does not fit is dropped: it cannot fit again until it changes, and then it is touched. */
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
