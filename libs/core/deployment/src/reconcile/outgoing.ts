import type { Refusal } from '@billet/contracts';
import { deferReplacement, withdraw } from '../gate/gate';
import { isRemovedByDeploy, isOutgoing, isRetiring, isStopped, whyLeaving } from '../state/instance-intent';
import { isHalted, isPaused } from '../state/rollout-state';
import { awaitsSwap, type Deployment, type Group, hasVm, type Instance } from '../state/state';
import type { ReconcileContext } from './context';
import { awaitsMove } from './desired-changes';

/*
 * Decides when an instance that a deploy removes may go. Most go first, which frees their room. These are kept running
 * until later: the old set of a blue/green update, until the swap; all of them during a pause; and a group that the
 * manifest has dropped, until the groups that take over its work are healthy.
 */

function hasToWait(state: Deployment, instance: Instance): boolean {
  if (instance.movesTo && !awaitsMove(instance)) return false;
  return isPaused(state) || awaitsSwap(state, instance.group);
}

function mayGo({ state, workQueue }: ReconcileContext, instance: Instance): boolean {
  if (instance.movesTo && !awaitsMove(instance)) return true;
  if (hasToWait(state, instance) || isHalted(state)) return false;
  return !instance.group.dropped || workQueue.phase.stage === Infinity;
}

const keep = (context: ReconcileContext, instance: Instance): void =>
  context.recordOn(instance, { type: 'InstanceOutgoing', instance: instance.id });

const removeNow = (context: ReconcileContext, instance: Instance): void =>
  context.recordOn(instance, { type: 'InstanceDismissed', instance: instance.id });

const canBeKept = (instance: Instance): boolean =>
  isRetiring(instance) && whyLeaving(instance) !== 'withdrawn' && hasVm(instance);

/** Postpones an instance's removal, or lets it go ahead. Returns whether it recorded an event. */
export function timeRemoval(context: ReconcileContext, instance: Instance): boolean {
  const isRollouts = isRemovedByDeploy(instance) || instance.movesTo !== null;
  if (isOutgoing(instance) && mayGo(context, instance)) removeNow(context, instance);
  else if (isRollouts && canBeKept(instance) && hasToWait(context.state, instance)) keep(context, instance);
  else return false;
  return true;
}

/** Postpones the removal of a dropped group's instances. Call it when a new revision assigns the group's zones. */
export function keepDroppedGroup(context: ReconcileContext, group: Group): void {
  if (!group.dropped || context.state.manifest === null) return;
  for (const one of group.instances) if (canBeKept(one) && one.proven && !isStopped(one)) keep(context, one);
}

/** The filters whose answer depends on the VMs that a host has. */
const LOAD_FILTERS = ['Ram', 'Core', 'Disk', 'Affinity', 'AntiAffinity'];

/** Whether removing other VMs might lift a refusal. It would not if every host is cordoned, say, or lacks the network. */
export const mayBeForRoom = (refusal: Refusal): boolean =>
  refusal.code !== 'no-host' ||
  refusal.funnel.some(({ filter, removed }) => removed > 0 && LOAD_FILTERS.includes(filter));

/**
 * Removes the dropped groups now, when there is no room for them beside their replacements. Every VM that has no host
 * yet is requested again afterwards. Returns false if there is no such group.
 */
export function makeRoom(context: ReconcileContext): boolean {
  const { state, workQueue } = context;
  const dropped = [...state.groups.values()].flatMap(({ dropped, instances }) => (dropped ? [...instances] : []));
  const outgoing = dropped.filter(isOutgoing);
  if (state.rollout.phase !== 'rolling' || outgoing.length === 0) return false;
  for (const instance of outgoing) removeNow(context, instance);
  for (const { next, standby } of state.instances.values()) {
    if (next?.host === null) deferReplacement(context, next, null);
    if (standby?.host === null) withdraw(context, standby);
  }
  workQueue.touchAll();
  return true;
}
