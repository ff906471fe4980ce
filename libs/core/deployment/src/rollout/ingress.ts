import { type ObservedVm, refused } from '@billet/contracts';
import type { ReconcileContext } from '../reconcile/context';
import { rolloutsOf } from '../state/rollout-state';
import { type Instance, labelOf } from '../state/state';
import { isUnknown, type Vm } from '../state/vm';

/*
 * Changed ingress rules reach every running VM at once, with its next orders, since they cost no availability. These steps
 * only make the rollout wait until each host has confirmed them.
 */

const CONFIRM_MS = 60_000;

export function advanceIngress(context: ReconcileContext, instance: Instance): 'acted' | 'busy' | null {
  const { vm } = instance;
  if (!vm) return null;
  const [{ ingress }, hash] = [vm, vm.launch.ingress?.hash ?? null];
  if ((ingress.phase === 'in-force' && ingress.hash === hash) || vm.life.phase !== 'running' || isUnknown(vm))
    return null;
  if (
    ingress.hash !== hash ||
    (ingress.phase === 'unconfirmed' && rolloutsOf(context.state).some(({ failure }) => !failure))
  ) {
    context.recordOnVm(vm, { type: 'VmIngressOrdered', vm: vm.id, hash, deadline: context.now + CONFIRM_MS });
    return 'acted';
  }
  if (ingress.phase !== 'ordered') return null;
  if (!context.overdue(instance, ingress.deadline)) return 'busy';
  context.recordOnVm(vm, { type: 'VmIngressEnded', vm: vm.id, confirmed: false });
  const failure = refused(
    `${vm.host ?? ''} has not put the ingress rules of ${labelOf(instance)} in force. Its agent may be too old, or its log says why. Mend that, and run "billet resume".`,
  );
  const rollouts = rolloutsOf(context.state).filter((task) => !task.failure);
  for (const task of rollouts) context.record({ type: 'TaskFaltered', id: task.id, failure }, task);
  if (rollouts.length > 0) context.workQueue.touchAll();
  return 'acted';
}

export function takeIngress(context: ReconcileContext, vm: Vm, { ingress }: ObservedVm): void {
  if (vm.ingress.phase !== 'in-force' && vm.ingress.hash === (ingress ?? null))
    context.recordOnVm(vm, { type: 'VmIngressEnded', vm: vm.id, confirmed: true });
}
