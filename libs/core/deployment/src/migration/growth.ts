import type { Body, ObservedVm } from '@billet/contracts';
import { CONFIRM_MS } from '../gate/exits';
import type { ReconcileContext } from '../reconcile/context';
import type { Progress } from '../rollout/successor';
import type { Instance } from '../state/state';
import { isGrowing, serves, type Vm } from '../state/vm';

/* Grows the persistent disk of a running VM: the scheduler grants the room, and then the host resizes the disk. */

export function beginGrowth(context: ReconcileContext, vm: Vm): void {
  context.recordOnVm(vm, { type: 'VmGrowthRequested', vm: vm.id, size: vm.instance.group.spec.persistentDisk });
}

export function takeGrowthAnswer(context: ReconcileContext, { grown = [] }: Body<'answer'>): void {
  for (const { vm: id, size, granted } of grown) {
    const vm = context.state.vms.get(id);
    if (vm?.growth?.phase !== 'claiming' || vm.growth.size !== size) continue;
    context.recordOnVm(
      vm,
      granted
        ? { type: 'VmGrowthGranted', vm: id, size, deadline: context.now + CONFIRM_MS }
        : { type: 'VmGrowthEnded', vm: id, outcome: 'refused' },
    );
  }
}

export function takeDiskSize(context: ReconcileContext, vm: Vm, { diskSize = 0 }: ObservedVm): void {
  const { growth } = vm;
  if ((growth?.phase === 'growing' || growth?.phase === 'timeout') && diskSize >= growth.size)
    context.recordOnVm(vm, { type: 'VmGrowthEnded', vm: vm.id, outcome: 'grown' });
}

export function advanceGrowth(context: ReconcileContext, instance: Instance): Progress | null {
  const { vm } = instance;
  if (!vm || !isGrowing(vm)) return null;
  if (vm.growth?.phase !== 'growing' || (serves(vm) && !context.overdue(instance, vm.growth.deadline))) return 'busy';
  context.recordOnVm(vm, { type: 'VmGrowthEnded', vm: vm.id, outcome: 'timeout' });
  return 'acted';
}
