import type { Disk } from '@billet/contracts';
import { type Deployment, isDown, isUp, ordersFor, type Vm } from '@billet/deployment';
import {
  entryOf,
  type JournalEntry,
  planOf,
  type SimulatedMachine,
  subjectOf,
  switchedOff,
  type VmState,
} from '@billet/host';

function stateOf(vm: Vm, deployment: string): VmState {
  const off = { ...switchedOff(vm.id, deployment, vm.boots), hardware: vm.hardware ?? undefined };
  const { status, reason } = vm.health;
  if (vm.life.phase === 'crashed') return { ...off, status: 'crashed', detail: reason };
  if (!isUp(vm)) return off;
  if (status === 'paused') return { ...off, status: 'running', paused: true, detail: reason };
  if (status === 'failed') return { ...off, status: 'running', guest: 'down', detail: reason };
  return { ...off, status: 'running', guest: status === 'healthy' ? 'up' : 'booting', forwards: [...vm.forwards] };
}

/** Gives the machine the VMs that the deployment believes are on the host. */
export function installVms(
  machine: SimulatedMachine,
  host: string,
  state: Deployment,
  now: number,
  opening: JournalEntry[],
): void {
  const { launches, vms } = ordersFor(state, host);
  for (const order of vms) {
    const vm = state.vms.get(order.id);
    const launch = launches[order.launch];
    if (!vm || !launch || (vm.boots === 0 && !isDown(vm))) continue;
    const subject = subjectOf(host, planOf(order, launch, state.name));
    const local = stateOf(vm, state.name);
    machine.install(subject, local);
    if (local.status === 'running') opening.push(entryOf(now, 'start', subject));
    if (local.guest === 'up') opening.push(entryOf(now, 'ready', subject));
  }
}

/** A disk as a simulated machine keeps it, with no VM. */
export const subjectOfDisk = ({
  id,
  host,
  size,
  pool,
  deployment,
  group,
  instance,
}: Disk): Omit<JournalEntry, 'time' | 'action'> => ({
  ...{ host, deployment, instance: `${group}/${instance}`, disk: id, disk_size: size, pool },
  ...{ vm: '', image: '', cpu: 0, ram: 0, ips: [], root_disk: 0 },
});

/** A forecast shows a failure, and not the rollback that would follow it. Its balancers never keep it waiting. */
export function simplify(state: Deployment): void {
  state.restorable.length = 0;
  state.balancers.clear();
}
