import { type Failure, type Task, taskKindOf } from '@billet/contracts';
import type { WorkQueue } from '../reconcile/work-queue';
import { recallSnapshots } from '../snapshots/steps';
import { isSnapshotFor } from '../state/snapshots';
import { covers } from './task-scope';
import { isPaused, isRollout } from '../state/rollout-state';
import { type Deployment, isSwapping, labelOf } from '../state/state';
import type { ReconcileContext } from '../reconcile/context';
import { isStopping } from '../state/vm';

export function remainingFor(state: Deployment, workQueue: WorkQueue, task: Task): number {
  let remaining = 0;
  if (taskKindOf(task.command) === 'instant') return 0;
  if (task.command === 'take-snapshot')
    return [...(state.groups.get(task.group ?? '')?.instances ?? [])].filter(({ snapshots }) =>
      isSnapshotFor(snapshots, task.id),
    ).length;
  if (task.only !== null) {
    const instance = state.instances.get(task.only);
    // A refused eviction ends at once, and does not wait for the instance's other work.
    return Number(
      instance !== undefined &&
        !(task.failure && instance.vm && !instance.leaving.some(isStopping)) &&
        workQueue.groupIndex(instance.group).unsettled.has(instance),
    );
  }
  const needsSwap = isRollout(task) || task.command === 'scale';
  for (const group of state.groups.values()) {
    if (!covers(task, group)) continue;
    const { unsettled, greenAwaited } = workQueue.groupIndex(group);
    remaining += Math.max(unsettled.size, needsSwap && isSwapping(state, group) ? greenAwaited.size || 1 : 0);
  }
  return remaining;
}

/** The failure of a deletion that has nothing left to do but still has VMs, or copies of them. They can only be on a silent host. */
function leftBehind(state: Deployment): Failure | null {
  const [vm] = [...state.hosts.values()].flatMap((vms) => [...vms]);
  if (vm?.host) return { code: 'host-silent', instance: labelOf(vm.instance), host: vm.host };
  const [migration] = state.migrations.values();
  if (!migration) return null;
  const host = (migration.vm.host === migration.from ? migration.to : null) ?? migration.from;
  return { code: 'host-silent', instance: labelOf(migration.vm.instance), host };
}

/** Ends the tasks that have no work left. Call it only when reconciling can do nothing more. */
export function endFinishedTasks(context: ReconcileContext): boolean {
  const { state, workQueue } = context;
  if (state.exists && state.manifest === null && state.groups.size === 0) {
    context.record({ type: 'DeploymentDeleted' }, [...state.openTasks].at(-1));
  }
  const finished = [...state.openTasks].filter(
    (task) => !(isPaused(state) && isRollout(task)) && remainingFor(state, workQueue, task) === 0,
  );
  for (const task of finished) {
    const failure = task.failure ?? (task.command === 'delete-deployment' ? leftBehind(state) : null);
    const snapshots = isRollout(task) ? recallSnapshots(context, task) : [];
    const sequel =
      task.sequel?.step === 'rolling-back'
        ? { ...task.sequel, step: 'rolled-back' as const, ...(snapshots.length > 0 && { snapshots }) }
        : task.sequel;
    context.record({ type: 'TaskEnded', id: task.id, failure, ...(sequel && { sequel }) }, task);
    for (const { tolerated } of isRollout(task) ? state.groups.values() : [])
      for (const one of tolerated) workQueue.touch(one);
  }
  return finished.length > 0;
}
