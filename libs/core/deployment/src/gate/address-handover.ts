import { isOutgoing } from '../state/instance-intent';
import { makeRoom } from '../reconcile/outgoing';
import { isFrozen } from '../rollout/released-spec';
import { type Deployment, type Instance, isSwapping } from '../state/state';
import type { ReconcileContext } from '../reconcile/context';
import { sameIps, type DesiredChange } from '../reconcile/desired-changes';

/*
 * Orders the hand-over of a static IP that a deploy moves from one instance to another. The receiver waits for as long
 * as the holder is making progress toward releasing the address, whichever of their groups is updated first. If the
 * holder is stuck, the receiver asks anyway, and the scheduler's refusal names the holder.
 */

/** Another instance of the deployment that has a claim on one of this one's static IPs. */
function holderOf({ addressHolders }: Deployment, instance: Instance): Instance | undefined {
  return instance.staticIps.map(({ ip }) => addressHolders.get(ip)).find((one) => one && one !== instance);
}

/**
 * Instances that swap addresses wait for each other in a cycle. The one with the lowest id breaks it by releasing
 * first.
 */
function goesFirstInCycle(state: Deployment, instance: Instance): boolean {
  const seen = new Set<Instance>();
  for (let one = holderOf(state, instance); one && !seen.has(one); one = holderOf(state, one)) {
    if (one === instance) return [...seen].every(({ id }) => instance.id < id);
    seen.add(one);
  }
  return false;
}

function isUnderWay({ state, workQueue }: ReconcileContext, holder: Instance): boolean {
  return (
    workQueue.dirty.has(holder) ||
    workQueue.groupIndex(holder.group).unsettled.has(holder) ||
    workQueue.addressQueue.isWaiting(holder) ||
    isSwapping(state, holder.group)
  );
}

/** Adjusts a change that needs a new VM for who holds its addresses. Returns null if it has to wait for the holder. */
export function withAddresses(
  context: ReconcileContext,
  instance: Instance,
  desired: DesiredChange,
): DesiredChange | null {
  const { state, workQueue } = context;
  const holder = desired.kind === 'create' || desired.kind === 'replace' ? holderOf(state, instance) : undefined;
  if (!holder) return desired;
  if (instance.vm && !isFrozen(state, instance) && goesFirstInCycle(state, instance))
    return { kind: 'remove', why: 'address' };
  if (holder.group.dropped && isOutgoing(holder)) makeRoom(context);
  if (!isUnderWay(context, holder)) return desired;
  workQueue.addressQueue.wait(instance, holder);
  return null;
}

/**
 * Queues the instances that wait for the holder, after the holder was reconciled. They stay asleep if the holder itself
 * still waits.
 */
export function wakeWaiters({ state, workQueue }: ReconcileContext, holder: Instance): void {
  const { addressQueue, dirty } = workQueue;
  for (const waiter of addressQueue.behind(holder))
    if (!addressQueue.isWaiting(holder) || holderOf(state, waiter) !== holder) dirty.add(waiter);
}

/**
 * Whether the instance released its old address, and then the rollout failed, so the holder of its new address keeps
 * that.
 */
export function isLeftWithoutAddress(state: Deployment, instance: Instance): boolean {
  const { vm, next, lastVm, staticIps } = instance;
  if (vm || next || !lastVm || sameIps(lastVm.staticIps, staticIps)) return false;
  const holder = holderOf(state, instance);
  return holder !== undefined && holder.staticIps.some(({ ip }) => staticIps.some((own) => own.ip === ip));
}
