import { type Endpoint, type Endpoints, entry, type Notice } from '@billet/contracts';
import { type Deployment, type Instance, labelOf, vmsOf } from '../state/state';
import { isOrderedOn, isUnknown, serves, type Vm, wasHealthy } from '../state/vm';
import { relayOf } from '../state/migration';
import { exitOf } from '../state/vm-life';

interface Listing {
  readonly backend: string;
  readonly endpoint: Endpoint;
  /** Whether the VM's host is silent. */
  readonly doubtful: boolean;
  /** The stream's version when the VM was listed. */
  readonly since: number;
}

function listingOf(vm: Vm, since: number): Listing | null {
  const { balancing } = vm.launch;
  const forward = balancing && (relayOf(vm) ?? vm.forwards.find(({ guest }) => guest === balancing.port));
  if (!forward || exitOf(vm.life) || vm.traffic !== 'live') return null;
  const doubtful = isUnknown(vm) && wasHealthy(vm) && isOrderedOn(vm);
  if (!serves(vm) && !doubtful) return null;
  const endpoint = { vm: vm.id, instance: labelOf(vm.instance), address: forward.address, port: forward.port };
  return { backend: balancing.backend, endpoint, doubtful, since };
}

const same = (a: Listing | undefined, b: Listing | null): boolean =>
  a?.backend === b?.backend &&
  a?.doubtful === b?.doubtful &&
  a?.endpoint.instance === b?.endpoint.instance &&
  a?.endpoint.address === b?.endpoint.address &&
  a?.endpoint.port === b?.endpoint.port;

type Members = Readonly<Record<'sure' | 'doubtful', Map<Vm, Endpoint>>>;

/** The VMs that should get traffic, by backend. It is derived from the state, an instance at a time. */
export class Backends {
  /** The stream's version at the last change. */
  changedAt: number;
  private readonly listings = new Map<Vm, Listing>();
  private readonly members = new Map<string, Members>();
  private due = false;

  constructor(private readonly state: Deployment) {
    this.changedAt = state.version;
  }

  count(instance: Instance): void {
    if (this.listings.size === 0 && !instance.vm?.launch.balancing && !instance.next?.launch.balancing) return;
    for (const vm of vmsOf(instance)) {
      const [before, now] = [this.listings.get(vm), listingOf(vm, this.state.version)];
      if (same(before, now)) continue;
      if (before) this.membersFor(before).delete(vm);
      if (now) this.membersFor(now).set(vm, now.endpoint);
      if (now) this.listings.set(vm, now);
      else this.listings.delete(vm);
      this.changedAt = this.state.version;
      this.due = true;
    }
  }

  /** The stream's version from which balancers should have the VM. */
  listedAt(vm: Vm): number {
    return this.listings.get(vm)?.since ?? 0;
  }

  /**
   * Every backend's endpoints. A VM on a silent host may still run, so it is listed, but only if the backend has no
   * other.
   */
  all(): Endpoints['backends'] {
    const names = new Set(this.state.spec.groups.flatMap(({ launch }) => launch.balancing?.backend ?? []));
    for (const [name, { sure, doubtful }] of this.members) if (sure.size + doubtful.size > 0) names.add(name);
    return Array.from(names, (name) => {
      const members = this.members.get(name);
      return {
        name,
        endpoints: members ? [...(members.sure.size > 0 ? members.sure : members.doubtful).values()] : [],
      };
    });
  }

  repeat(): void {
    this.due = true;
  }

  flush(): Notice[] {
    if (!this.due) return [];
    this.due = false;
    const { name: deployment, version, balancers } = this.state;
    const backends = this.all();
    if (backends.length + this.members.size + balancers.size === 0) return [];
    return [{ kind: 'endpoints', body: { deployment, stamp: { epoch: 0, version }, backends } }];
  }

  private membersFor({ backend, doubtful }: Listing): Map<Vm, Endpoint> {
    return entry(this.members, backend, (): Members => ({ sure: new Map(), doubtful: new Map() }))[
      doubtful ? 'doubtful' : 'sure'
    ];
  }
}
