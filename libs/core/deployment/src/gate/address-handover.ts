import { isOutgoing } from '../state/instance-intent';
import { makeRoom } from '../reconcile/outgoing';
import { isFrozen } from '../rollout/released-spec';
import { type Deployment, type Instance, isSwapping } from '../state/state';
import type { Turn } from '../reconcile/context';
import { sameIps, type Wish } from '../reconcile/desired-changes';

/*
 * A static IP that a deploy takes from one instance and gives to another. The one that is to get it waits for as long as
 * the holder is on its way to letting go, whichever of their groups comes first. If the holder gets no further, the
 * waiter asks all the same, and the scheduler's refusal names the holder.
 */

/** Another instance of the deployment that has a claim on one of this one's static IPs. */
export function holderOf({ addressHolders }: Deployment, instance: Instance): Instance | undefined {
  return instance.staticIps.map(({ ip }) => addressHolders.get(ip)).find((one) => one && one !== instance);
}

/** Instances that swap addresses each wait for the next. The one with the lowest id has to let go first. */
function goesFirstInCycle(state: Deployment, instance: Instance): boolean {
  const seen = new Set<Instance>();
  for (let one = holderOf(state, instance); one && !seen.has(one); one = holderOf(state, one)) {
    if (one === instance) return [...seen].every(({ id }) => instance.id < id);
    seen.add(one);
  }
  return false;
}

function isUnderWay({ state, agenda }: Turn, holder: Instance): boolean {
  return (
    agenda.dirty.has(holder) ||
    agenda.board(holder.group).unsettled.has(holder) ||
    agenda.addressQueue.isWaiting(holder) ||
    isSwapping(state, holder.group)
  );
}

/** What to do about a wish for a new VM, given who has its addresses. Null: wait until the holder has moved on. */
export function withAddresses(turn: Turn, instance: Instance, wish: Wish): Wish | null {
  const { state, agenda } = turn;
  const holder = wish.kind === 'create' || wish.kind === 'replace' ? holderOf(state, instance) : undefined;
  if (!holder) return wish;
  if (instance.vm && !isFrozen(state, instance) && goesFirstInCycle(state, instance))
    return { kind: 'remove', why: 'address' };
  if (holder.group.dropped && isOutgoing(holder)) makeRoom(turn);
  if (!isUnderWay(turn, holder)) return wish;
  agenda.addressQueue.wait(instance, holder);
  return null;
}

/** Call it once the holder has gone as far as it can. One that still waits itself has nothing new for those behind it. */
export function wakeWaiters({ state, agenda }: Turn, holder: Instance): void {
  const { addressQueue, dirty } = agenda;
  for (const waiter of addressQueue.behind(holder))
    if (!addressQueue.isWaiting(holder) || holderOf(state, waiter) !== holder) dirty.add(waiter);
}

/** The instance let go of its address for one whose holder now keeps that, since their rollout has failed. */
export function isLeftWithoutAddress(state: Deployment, instance: Instance): boolean {
  const { vm, next, lastVm, staticIps } = instance;
  if (vm || next || !lastVm || sameIps(lastVm.staticIps, staticIps)) return false;
  const holder = holderOf(state, instance);
  return holder !== undefined && holder.staticIps.some(({ ip }) => staticIps.some((own) => own.ip === ip));
}
