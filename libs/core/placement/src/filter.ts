import type { Demand } from './demand';
import type { Host } from './host';

export interface Filter {
  readonly name: string;
  /**
   * Whether the verdict depends only on the zone, the profile's `fixedKey` and the host's set-up, and never on its
   * load. Such a filter runs once for each shape of request.
   */
  readonly fixed: boolean;
  /** Whether the filter also binds a running VM, which then has to move if its host no longer passes. */
  readonly lasting?: true;
  /** Whether the host passes. It runs for many hosts, so it should allocate nothing. */
  readonly admits: (host: Host, demand: Demand) => boolean;
  /** Why the host fails. This and the functions below run only for a refusal that someone will read. */
  readonly explain: (host: Host, demand: Demand) => string;
  readonly remedy: (host: Host, demand: Demand) => string;
  /** How far the host is from passing, up to 1. If absent, every miss counts as 1. */
  readonly shortfall?: (host: Host, demand: Demand) => number;
}
