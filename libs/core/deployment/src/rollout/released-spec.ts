import { bug, type SpecSource } from '@billet/contracts';
import { isOutgoing } from '../state/instance-intent';
import { isHalted, isPaused, isRolling } from '../state/rollout-state';
import { awaitsSwap, type Deployment, type Instance } from '../state/state';
import { serves, specFrom, type VmSpec } from '../state/vm';

/*
 * Which spec a new VM gets. Only a running rollout hands out one that has not been released. Say that a deploy of image 2
 * halts after web/0 has been healthy on it. From then on web/0 is healed with image 2, and every other VM, for a
 * `scale`, a heal, a drain or a `start`, gets image 1.
 */

/** What was in flight when the pause came is finished. */
export const isOnPause = (state: Deployment, { turn }: Instance): boolean => isPaused(state) && (turn?.inPause ?? true);

/** The instance failed, and the rollout goes on without it. */
export const isSetAside = (state: Deployment, instance: Instance): boolean =>
  instance.group.tolerated.has(instance) && isRolling(state);

/** Until the swap the instance is part of a blue/green update's old set. In a rollback, one that has failed goes first. */
export function waitsForSwap(state: Deployment, { group, vm, turn }: Instance): boolean {
  const hasFailed = vm ? !serves(vm) : turn?.why === 'rollback';
  return awaitsSwap(state, group) && !(state.restoring !== null && hasFailed);
}

/** For now the instance is not brought up to date, and only kept going. */
export const isFrozen = (state: Deployment, instance: Instance): boolean =>
  isHalted(state) ||
  isOnPause(state, instance) ||
  isSetAside(state, instance) ||
  isOutgoing(instance) ||
  waitsForSwap(state, instance);

export function sourceFor(state: Deployment, instance: Instance): SpecSource {
  if (!isFrozen(state, instance)) return 'current';
  if (instance.proven) return 'proven';
  // A group that has never passed a rollout has only the one spec.
  return instance.group.released ? 'released' : 'current';
}

export const specFor = (state: Deployment, instance: Instance): VmSpec =>
  specFrom(instance, sourceFor(state, instance)) ?? bug('no such spec');

/** The size of the disk that goes with that spec, in MiB. 0: none. */
export function diskSizeFor(state: Deployment, instance: Instance): number {
  const { disk, lostDiskSize, group } = instance;
  const source = sourceFor(state, instance);
  if (source === 'current') return group.spec.persistentDisk;
  return disk?.size ?? (source === 'proven' ? lostDiskSize : (group.released?.persistentDisk ?? 0));
}
