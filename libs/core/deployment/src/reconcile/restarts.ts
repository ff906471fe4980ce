import { fail } from '../rollout/failures';
import { failureOf } from '../rollout/successor';
import { isRestarting, pendingRestartOf } from '../state/instance-intent';
import type { Instance } from '../state/state';
import { isOrderedOn } from '../state/vm';
import type { ReconcileContext } from './context';

/*
 * A restart is a power-off through the gate and then an ordinary start, so the VM keeps its root disk. These steps end
 * one that goes wrong.
 */

/** Fails the restart of a VM that has not come back, or calls off one whose task is over. Returns whether it did. */
export function endFailedRestart(context: ReconcileContext, instance: Instance): boolean {
  const { id, vm } = instance;
  if (isRestarting(instance)) {
    if (!vm || !isOrderedOn(vm) || !['failed', 'unknown', 'paused'].includes(vm.health.status)) return false;
    fail(context, instance, failureOf(vm));
    return true;
  }
  const pending = pendingRestartOf(instance);
  const task = context.state.tasks.get(pending?.task ?? '');
  // What kept one guest from coming back would keep the others down too.
  if (!pending || (task && !task.failure && task.endedAt === null)) return false;
  context.recordOn(instance, { type: 'RestartCalledOff', instance: id });
  return true;
}
