import type { ClaimRequest, Shape } from '@billet/contracts';
import { Allocator } from '../claims/allocator';
import { addClaim, removeClaim, withoutAll } from '../state/accounts';
import { type Claim, type Fleet, hostOf } from '../state/state';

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

  /** The fleet changes during a trial, so pass a copy. `fenced`: a lost host's claims are released. */
  constructor(
    private readonly fleet: Fleet,
    private readonly fenced: boolean,
  ) {
    this.allocator = new Allocator(fleet);
  }

  /** The successors that would be refused. */
  refusedOn(name: string, successors: readonly Successor[]): Successor[] {
    const { fleet } = this;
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

  private place(successors: readonly Successor[]): Successor[] {
    const booked: Claim[] = [];
    const refused = successors.filter(({ deployment, shape, request }) => {
      const answer = this.allocator.allocate({ deployment, together: false, requests: [{ shape, vms: [request] }] });
      for (const grant of answer.granted[0]?.claims ?? []) booked.push(addClaim(this.fleet, deployment, shape, grant));
      return answer.refused.length > 0;
    });
    for (const claim of booked.reverse()) removeClaim(this.fleet, claim);
    return refused;
  }
}
