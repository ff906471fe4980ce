import type { Difference, Inventory, Orders } from '@billet/contracts';
import { ordersFor } from '../messaging/messages';
import { type Deployment, labelOf } from '../state/state';

/** Compares the VMs that a restored deployment expects on a host with those that the host has. */
export function vmDifferences(state: Deployment, host: string, inventory: Inventory): Difference[] {
  const there = new Map(inventory.vms.filter(({ deployment }) => deployment === state.name).map((vm) => [vm.id, vm]));
  const one = (kind: Difference['kind'], id: string): Difference => {
    const instance = state.vms.get(id)?.instance;
    return { kind, host, deployment: state.name, id, instance: instance ? labelOf(instance) : null };
  };
  const known = ordersFor(state, host).vms.flatMap(({ id, power }) => {
    const found = there.get(id);
    there.delete(id);
    return !found ? one('missing-vm', id) : found.running && power === 'off' ? one('running-vm', id) : [];
  });
  return [...known, ...Array.from(there.keys(), (id) => one('unknown-vm', id))];
}

/** Whether the difference is a VM that may hold an address or a disk which the backup gives to another VM. */
export const isInTheWay = ({ kind }: Difference): boolean => kind === 'unknown-vm' || kind === 'running-vm';

/** Orders that stop or delete the VMs which conflict with the backup, and start nothing. */
export function clearingOrders(state: Deployment, epoch: number, host: string, inventory: Inventory): Orders {
  const there = new Map(inventory.vms.map(({ id, running }) => [id, running]));
  const orders = ordersFor(state, host);
  const vms = orders.vms.filter(({ id }) => there.has(id));
  for (const vm of vms) if (!there.get(vm.id)) vm.power = 'off';
  return { ...orders, stamp: { epoch, version: 0 }, vms };
}
