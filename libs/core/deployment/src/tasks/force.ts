import { ifLocal, type Task, type Why } from '@billet/contracts';
import { evictionOf } from '../gate/evictions';
import { isRemovedByDeploy } from '../state/instance-intent';
import { taskOn } from './task-scope';
import { isDriving, isRollout } from '../state/rollout-state';
import type { Deployment, Instance } from '../state/state';

/*
 * `--force` lifts the floor only for what its own command asked for. A forced deploy may take down every VM that it has
 * to update, and a drain that runs beside it still keeps the floor.
 */

const isInForce = (task: Task | undefined): boolean =>
  task !== undefined && task.force && task.endedAt === null && isDriving(task);

/** Whether the task's command is what makes a VM come or go for this reason. */
function asksFor(task: Task, instance: Instance, why: Why): boolean {
  const scales = task.command === 'scale';
  switch (why) {
    case 'new':
    case 'rebalance':
      return isRollout(task) || scales;
    case 'scale-in':
      return isRemovedByDeploy(instance) ? isRollout(task) : scales;
    case 'disk':
      return isRollout(task) && (instance.attach?.task ?? task.id) === task.id;
    case 'update':
    case 'rollback':
    case 'address':
    case 'placement':
    case 'group-removed':
    case 'zone-removed':
      return isRollout(task);
    default:
      return false;
  }
}

/**
 * Whether a forced command has named this instance or its host. Its VM may then go, whatever else is to change about
 * it.
 */
function isNamedByForce(state: Deployment, instance: Instance): boolean {
  const { intent, attach, vm } = instance;
  const eviction = evictionOf(state, instance);
  if (eviction?.force && (eviction.why === 'evict' || eviction.disks !== 'block' || !ifLocal(vm?.disk))) return true;
  const tasks = ['task' in intent ? intent.task : null, attach?.task];
  return tasks.some((id) => isInForce(state.tasks.get(id ?? '')));
}

export const isForced = (state: Deployment, instance: Instance, why: Why): boolean =>
  isNamedByForce(state, instance) ||
  taskOn(state, instance.group, (task) => isInForce(task) && asksFor(task, instance, why)) !== undefined;
