import TinyQueue from 'tinyqueue';
import type { Demand } from './demand';
import type { Host } from './host';
import { compareRanks, type Rank, type Ranker } from './ranking';

/** Hosts, best first, for a run of like demands. A placement then costs only the host that it changed. */
export class HostQueue {
  private readonly heap: TinyQueue<Rank>;
  /** Each host's newest rank. Older ones stay in the heap, and are dropped when they surface. */
  private readonly current: Map<Host, Rank>;

  constructor(
    hosts: readonly Host[],
    private readonly sample: Demand,
    private readonly rank: Ranker,
  ) {
    this.current = new Map(hosts.map((host) => [host, rank(host, sample)]));
    this.heap = new TinyQueue([...this.current.values()], compareRanks);
  }

  /** More of the heap is stale than a new one would cost to build. */
  get worn(): boolean {
    return this.heap.length > 4 * this.current.size + 16;
  }

  touch(host: Host): void {
    if (!this.current.has(host)) return;
    const rank = this.rank(host, this.sample);
    this.current.set(host, rank);
    this.heap.push(rank);
  }

  /** A host that does not fit is dropped: it cannot fit again until it changes, and then it is touched. */
  best(fits: (host: Host) => boolean): Host | undefined {
    for (let top = this.heap.peek(); top; top = this.heap.peek()) {
      if (this.current.get(top.host) === top && fits(top.host)) return top.host;
      this.heap.pop();
    }
    return undefined;
  }
}
