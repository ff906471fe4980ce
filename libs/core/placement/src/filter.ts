import type { Demand } from './demand';
import type { Host } from './host';

export interface Filter {
  readonly name: string;
  /**
   * Its verdict rests only on the zone, the profile's `fixedKey` and how the host is set up, never on what the host
   * carries. So it runs once for each shape of request.
   */
  readonly fixed: boolean;
  /** It also binds a VM that is already running, which has to move if its host no longer passes. */
  readonly lasting?: true;
  /** Runs for many hosts, and builds nothing. */
  readonly admits: (host: Host, demand: Demand) => boolean;
  /** This and the rest run only for a refusal that someone will read. */
  readonly explain: (host: Host, demand: Demand) => string;
  readonly remedy: (host: Host, demand: Demand) => string;
  /** How far off the host is, up to 1. Without it, every miss counts as 1. */
  readonly shortfall?: (host: Host, demand: Demand) => number;
}
