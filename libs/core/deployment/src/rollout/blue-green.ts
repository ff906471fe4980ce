import type { Why } from '@billet/contracts';
import { isBeingDrained } from '../gate/evictions';
import { balancersAgainst } from '../gate/exits';
import { deferReplacement, withdraw } from '../gate/gate';
import { orderStart } from '../hosts/host-steps';
import { isOutgoing, shouldRun, whyLeaving } from '../state/instance-intent';
import { isTolerated, waitsForSwap } from './released-spec';
import { isPaused, isRolling } from '../state/rollout-state';
import { fail } from './failures';
import { sameSettings } from '../state/settings';
import { type Deployment, type Group, type Instance, isSwapping } from '../state/state';
import { abandon, awaitHost, failureOf, type Progress } from './successor';
import type { ReconcileContext } from '../reconcile/context';
import { everOrderedOn, hasFailed, isGreen, isStranded, isUnknown, serves, type Vm } from '../state/vm';
import { matchesAssignment, whyUpdated } from '../reconcile/desired-changes';

/*
 * A blue/green update. Each instance gets a VM in the new set, its `standby`, which takes no traffic. Meanwhile the
 * instance is still healed, drained and scaled on its old spec. When the whole new set is healthy, one event makes
 * every standby its instance's successor.
 */

/** An instance with a disk or a static IP cannot run two VMs. It is replaced in the usual way, after the swap. */
const canHaveTwin = ({ disk, vm, staticIps }: Instance): boolean =>
  !disk && staticIps.length === 0 && !vm?.staticIps.length;

/** Whether the instance still lacks the new launch spec. */
const isOld = ({ next, vm, proven, group }: Instance): boolean =>
  (next ?? vm ?? proven)?.launch.hash !== group.spec.launch.hash;

/** Whether the newest revision changes the group by blue/green. With no old VM that serves, there is nothing to swap. */
export function goesBlueGreen(state: Deployment, { spec, dropped, instances }: Group): boolean {
  if (spec.update.strategy !== 'blue-green' || dropped || !isRolling(state)) return false;
  return [...instances].some(
    (one) => one.standby?.launch.hash === spec.launch.hash || (serves(one.vm) && canHaveTwin(one) && isOld(one)),
  );
}

function needsStandby(state: Deployment, instance: Instance): boolean {
  if (!waitsForSwap(state, instance) || isTolerated(state, instance)) return false;
  if (
    !shouldRun(instance) ||
    isOutgoing(instance) ||
    (instance.failure && !instance.proven && !instance.group.inUpdate?.has(instance))
  )
    return false;
  return canHaveTwin(instance) && isOld(instance);
}

function isObsolete(state: Deployment, vm: Vm): boolean {
  const { instance } = vm;
  const { launch } = instance.group.spec;
  if (!needsStandby(state, instance) || !matchesAssignment(vm)) return true;
  if (vm.launch.hash !== launch.hash || !sameSettings(vm.launch, launch)) return true;
  // A drain waits for a standby that has started, since it will soon be in service, and then moves it like any other
  // VM.
  if (!everOrderedOn(vm)) return isPaused(state) || isBeingDrained(state, vm);
  return isPaused(state) && isBeingDrained(state, vm);
}

function whyOf(state: Deployment, { vm, proven, movesFrom }: Instance): Why {
  if (vm || proven) return whyUpdated(state);
  return (movesFrom && whyLeaving(movesFrom)) ?? 'new';
}

function requestStandby(context: ReconcileContext, instance: Instance): Progress {
  const { state, workQueue } = context;
  const { vm, group, leaving } = instance;
  if (leaving.some((one) => isGreen(one) && !isStranded(one))) return 'busy';
  if (!workQueue.mayClaim(instance)) return 'waiting';
  const why = whyOf(state, instance);
  const balancers = vm && serves(vm) ? balancersAgainst(context, vm, why) : null;
  if (balancers === 'waiting') return 'waiting';
  if (balancers) fail(context, instance, balancers, { why, subject: 'green-vm' });
  else
    context.recordOn(instance, {
      type: 'VmRequested',
      vm: context.newId('vm'),
      instance: instance.id,
      launch: group.spec.launch.hash,
      why,
      replaces: vm && { vm: vm.id, oldFirst: false },
      canary: false,
      green: true,
      disk: null,
    });
  return 'acted';
}

function bringUp(context: ReconcileContext, vm: Vm): Progress | null {
  if (everOrderedOn(vm)) {
    if (hasFailed(vm) || isUnknown(vm)) return abandon(context, vm, failureOf(vm));
    return serves(vm) && context.reached(vm.instance, vm.provenAt) ? null : 'busy';
  }
  if (!context.workQueue.mayStart(vm.instance.group)) return 'waiting';
  orderStart(context, vm);
  return 'acted';
}

/** The next step for the instance's standby. Null if the swap has nothing to wait for from this instance. */
export function advanceStandby(context: ReconcileContext, instance: Instance): Progress | null {
  const { state } = context;
  const { standby } = instance;
  if (!standby) return needsStandby(state, instance) && !isPaused(state) ? requestStandby(context, instance) : null;
  if (!isObsolete(state, standby)) return awaitHost(context, standby) ?? bringUp(context, standby);
  withdraw(context, standby);
  return 'acted';
}

export function swapIfReady(context: ReconcileContext, group: Group): void {
  const { state, workQueue } = context;
  if (!isSwapping(state, group) || workQueue.groupIndex(group).greenAwaited.size > 0 || workQueue.dirty.size > 0)
    return;
  // A VM that was repairing the old set is no longer needed.
  for (const { next, standby } of group.instances) if (next && standby) deferReplacement(context, next, null);
  context.recordOnGroup(group, { type: 'GroupSwapped', group: group.name });
  for (const instance of group.instances) workQueue.touch(instance);
}
