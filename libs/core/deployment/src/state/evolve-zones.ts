import { type EventOf, ifLocal } from '@billet/contracts';
import { type Deployment, type Instance, vmsOf } from './state';

/** Moves an instance to the zone that its disk's host is now in. */
export function followDisk(instance: Instance, host: string, az: string): void {
  const [disk, formerAz] = [ifLocal(instance.disk), instance.formerAz];
  const vms = vmsOf(instance).filter((vm) => ifLocal(vm.disk) && vm.host === host);
  const before = disk ? disk.host === host && disk.az : vms[0]?.az;
  if (disk?.host === host) instance.disk = { ...disk, az };
  for (const vm of vms) vm.az = vm.assignedAz = az;
  if (before !== instance.az || before === az) return;
  Object.assign(instance, { az, formerAz: formerAz === az ? null : (formerAz ?? before) });
  instance.lastVm &&= { ...instance.lastVm, az };
}

export function rezone(state: Deployment, { host, az }: EventOf<'HostRezoned'>): void {
  state.hostZones.set(host, new Set([az]));
  for (const vm of state.hosts.get(host) ?? []) if (!ifLocal(vm.disk)) vm.rezonedTo = vm.az === az ? null : az;
  for (const instance of state.instances.values()) followDisk(instance, host, az);
}
