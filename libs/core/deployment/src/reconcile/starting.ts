import { isRetiring, isStopped, shouldRun } from '../state/instance-intent';
import type { PreparedOf } from '../commands/prepared';
import { chosenBy, type Deployment, groupOf, type Instance, labelOf } from '../state/state';
import { hasCrashed, hasFailed, isOffForDrain, isOrderedOn, isUnknown } from '../state/vm';

/* Whether `start` or `restart` has anything to do for an instance. */

export const canBeRestarted = (instance: Instance): boolean => shouldRun(instance) && isOrderedOn(instance.vm);

export const canBeStarted = (instance: Instance): boolean =>
  isStopped(instance) || !instance.vm || hasCrashed(instance.vm);

/** A `start` of a whole group lifts the stop of these too, or they would be stopped if they stayed after all. */
export const stoppedAndRetiring = (state: Deployment, { group, instance }: PreparedOf<'start'>): Instance[] =>
  instance === null ? [...groupOf(state, group).instances].filter((one) => isRetiring(one) && isStopped(one)) : [];

function obstacleOf(instance: Instance): string | null {
  const { vm, next } = instance;
  if (!vm || next) return null;
  const [label, host] = [labelOf(instance), vm.host ?? ''];
  if (isOffForDrain(vm)) return `${label} was stopped by a drain. It starts with "billet uncordon ${host}".`;
  if (isUnknown(vm)) return `${label} is on ${host}, which has stopped answering. Its VM may still be running.`;
  return hasFailed(vm)
    ? `${label} is powered on, and has failed: ${vm.health.reason ?? 'no reason was given'}. "billet recreate ${label}" replaces its VM.`
    : null;
}

/** Why a `start` would do nothing, though an instance that it names is down. */
export function whyNothingStarts(state: Deployment, command: PreparedOf<'start'>): string | null {
  const chosen = chosenBy(state, command);
  return chosen.some(canBeStarted) ? null : (chosen.map(obstacleOf).find((why) => why !== null) ?? null);
}
