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

/** Whether a pause holds the instance back. One that was in flight when the pause came finishes its update. */
export const isOnPause = (state: Deployment, { inFlight }: Instance): boolean =>
  isPaused(state) && (inFlight?.inPause ?? true);

/** Whether the instance has failed and the rollout goes on without it, under `min_successful_percent`. */
export const isTolerated = (state: Deployment, instance: Instance): boolean =>
  instance.group.tolerated.has(instance) && isRolling(state);

/**
 * Whether the instance is in a blue/green update's old set, waiting for the swap. In a rollback, a failed one does not
 * wait.
 */
export function waitsForSwap(state: Deployment, { group, vm, inFlight }: Instance): boolean {
  const hasFailed = vm ? !serves(vm) : inFlight?.why === 'rollback';
  return awaitsSwap(state, group) && !(state.restoring !== null && hasFailed);
}

/** Whether the instance is only kept running for now, and not brought up to the newest revision. */
export const isFrozen = (state: Deployment, instance: Instance): boolean =>
  isHalted(state) ||
  isOnPause(state, instance) ||
  isTolerated(state, instance) ||
  isOutgoing(instance) ||
  waitsForSwap(state, instance);

export function sourceFor(state: Deployment, instance: Instance): SpecSource {
  if (!isFrozen(state, instance)) return 'current';
  if (instance.proven) return 'proven';
  // A group that has never passed a rollout has only its current spec.
  return instance.group.released ? 'released' : 'current';
}

export const specFor = (state: Deployment, instance: Instance): VmSpec =>
  specFrom(instance, sourceFor(state, instance)) ?? bug('no such spec');

/** The size in MiB of the disk that goes with the spec from `specFor`. 0 means no disk. */
export function diskSizeFor(state: Deployment, instance: Instance): number {
  const { disk, lostDiskSize, group } = instance;
  const source = sourceFor(state, instance);
  if (source === 'current') return group.spec.persistentDisk;
  return disk?.size ?? (source === 'proven' ? lostDiskSize : (group.released?.persistentDisk ?? 0));
}

/** The storage pool of that disk. An instance that is healed on an earlier spec keeps its disk where it is. */
export function diskPoolFor(state: Deployment, instance: Instance): string | undefined {
  const { disk, group } = instance;
  if (sourceFor(state, instance) === 'current') return group.spec.diskPool;
  return disk ? disk.pool : group.released?.diskPool;
}
