import { type Notice, toggle } from '@billet/contracts';
import type { Sightings } from '../migration/sightings';
import { type Deployment, type Instance, vmsOf } from '../state/state';
import type { Vm } from '../state/vm';
import { orderChangesFor, ordersFor } from './messages';

/** What a host was last sent, and which of its VMs may have changed since. */
interface Sent {
  version: number;
  changed: Set<Vm> | null;
}

/** Makes each host's orders: only what has changed where that is safe, and otherwise the whole set. */
export class HostOrders {
  /** Hosts whose last report said that they understand changes. */
  private readonly able = new Set<string>();
  private readonly sent = new Map<string, Sent>();

  constructor(
    private readonly state: Deployment,
    private readonly sightings: Sightings,
  ) {}

  heard(host: string, takesChanges: boolean): void {
    toggle(this.able, host, takesChanges && this.state.hosts.has(host));
    if (!this.able.has(host)) this.sent.delete(host);
  }

  note(instance: Instance): void {
    for (const vm of vmsOf(instance)) this.noteVm(vm);
  }

  noteVm(vm: Vm): void {
    const sent = vm.host === null ? undefined : this.sent.get(vm.host);
    if (sent) (sent.changed ??= new Set()).add(vm);
  }

  whole(host: string): Notice {
    const { state } = this;
    const body = ordersFor(state, host, this.sightings);
    // A migration moves a VM between two sets, so its hosts always get the whole of theirs.
    if (body.vms.length === 0 || body.migrations) this.sent.delete(host);
    else this.sent.set(host, { version: state.version, changed: null });
    return { kind: 'orders', body };
  }

  changes(host: string): Notice {
    const { state } = this;
    const sent = this.sent.get(host);
    if (!sent?.changed || !this.able.has(host) || state.migrationHosts.has(host)) return this.whole(host);
    const body = orderChangesFor(state, host, sent.version, sent.changed);
    Object.assign(sent, { version: state.version, changed: null });
    return { kind: 'orderChanges', body };
  }
}
