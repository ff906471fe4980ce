import { isRemovedByDeploy, isLeaving, isStopped, shouldRun } from '../state/instance-intent';
import { sameSettings } from '../state/settings';
import { type Deployment, type Instance, isServing } from '../state/state';
import { hasFailed } from '../state/vm';
import { differenceFromSpec, matchesAssignment } from '../reconcile/desired-changes';

/* The progress of instances, for the views. No decision depends on it. */

/** Whether the newest revision has yet to make, change or remove the instance, even if its rollout is not running. */
function awaitsUpdate(state: Deployment, instance: Instance): boolean {
  const { vm, group, movesTo, proven } = instance;
  // A move counts once, for its new instance.
  if (isLeaving(instance)) return isRemovedByDeploy(instance) && movesTo === null;
  if (isStopped(instance)) return false;
  if (!vm) return state.rollout.phase !== 'complete' && proven?.launch.hash !== group.spec.launch.hash;
  return (
    !matchesAssignment(vm) ||
    differenceFromSpec(state, vm) !== null ||
    !sameSettings(vm.launch, group.spec.launch) ||
    vm.reconfiguration !== null
  );
}

export const countToUpdate = (state: Deployment, instances: Iterable<Instance>): number =>
  [...instances].filter((one) => awaitsUpdate(state, one)).length;

/** Whether the instance is being added and has never been healthy, so that its group has lost nothing. */
export function isBeingAdded(instance: Instance): boolean {
  const { proven, movesFrom, failure, vm } = instance;
  return !proven && !movesFrom && !failure && shouldRun(instance) && !isServing(instance) && !hasFailed(vm);
}
