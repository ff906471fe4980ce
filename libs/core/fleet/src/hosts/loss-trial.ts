import { type ClaimRequest, entry, groupBy, type Shape } from '@billet/contracts';
import { admits, type Profile, profileOf } from '@billet/placement';
import { Allocator } from '../claims/allocator';
import { demandOf } from '../claims/demands';
import { addClaim, removeClaim, withoutAll } from '../state/accounts';
import { type Claim, configOf, type Fleet, type FleetHost, hostOf } from '../state/state';

/** What healing would ask for in place of the VM `of`. */
export interface Successor {
  readonly of: string;
  readonly deployment: string;
  readonly shape: Shape;
  readonly request: ClaimRequest;
}

/** Has the allocator place the successors of one host's VMs, and then undoes that, so that each host can be tried in turn. */
export class LossTrial {
  private readonly allocator: Allocator;
  private readonly profiles = new Map<string, Profile>();
  private readonly zones: Map<string, FleetHost[]>;

  /** The fleet changes during a trial, so pass a copy. `fenced`: a lost host's claims are released. */
  constructor(
    private readonly fleet: Fleet,
    private readonly fenced: boolean,
  ) {
    this.allocator = new Allocator(fleet);
    this.zones = groupBy(fleet.hosts.values(), ({ facts }) => facts.az);
  }

  /** The successors that would be refused. */
  refusedOn(name: string, successors: readonly Successor[]): Successor[] {
    const { fleet } = this;
    if (this.fenced && successors.every((one) => this.hasHostsToSpare(one, successors.length))) return [];
    const host = hostOf(fleet, name);
    const [{ fate }, bar] = [host, fleet.bars.get(name)];
    host.fate = 'lost';
    fleet.bars.set(name, { host: name, phase: 'barred', since: 0, addresses: [], error: null });
    const released = this.fenced ? successors.flatMap(({ of }) => fleet.claims.get(of) ?? []) : [];
    const refused = withoutAll(fleet, released, () => this.place(successors));
    host.fate = fate;
    if (bar) fleet.bars.set(name, bar);
    else fleet.bars.delete(name);
    return refused;
  }

  private profileOf({ deployment, shape }: Successor): Profile {
    const key = JSON.stringify([deployment, shape]);
    return entry(this.profiles, key, () => profileOf(deployment, shape, configOf(this.fleet).affinityGroups));
  }

  /**
   * A quick proof that a successor finds room. Each of the others can spoil only one host for it, so `count` hosts that
   * would take it are enough. Its address and its share of a quota come free with the fenced host.
   */
  private hasHostsToSpare(successor: Successor, count: number): boolean {
    const demand = demandOf(this.fleet, this.profileOf(successor), successor.request);
    if (demand.profile.together.length > 0) return false;
    let found = 0;
    return (this.zones.get(demand.az) ?? []).some((host) => admits(host, demand) && ++found >= count);
  }

  private place(successors: readonly Successor[]): Successor[] {
    // A strict affinity group cannot leave its host until that is fenced, so the others have had their pick by then.
    const waits = (one: Successor): number => Number(this.profileOf(one).together.length > 0);
    const booked: Claim[] = [];
    const refused = successors
      .toSorted((a, b) => waits(a) - waits(b))
      .filter(({ deployment, shape, request }) => {
        const answer = this.allocator.allocate({ deployment, together: false, requests: [{ shape, vms: [request] }] });
        for (const grant of answer.granted[0]?.claims ?? [])
          booked.push(addClaim(this.fleet, deployment, shape, grant));
        return answer.refused.length > 0;
      });
    for (const claim of booked.reverse()) removeClaim(this.fleet, claim);
    return refused;
  }
}
