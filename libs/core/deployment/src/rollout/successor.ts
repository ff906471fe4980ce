import { type Fallback, ifLocal, type InstanceFailure, type Refusal } from '@billet/contracts';
import { isEviction } from '../gate/evictions';
import { waitForBalancers } from '../gate/exits';
import { deferReplacement, letGo, withdraw } from '../gate/gate';
import { orderStart } from '../hosts/host-steps';
import { awaitSnapshot } from '../snapshots/steps';
import { shouldRun, requestedBy } from '../state/instance-intent';
import { mayGrow } from '../tasks/task-scope';
import { makeRoom, mayBeForRoom } from '../reconcile/outgoing';
import { specFor } from './released-spec';
import { isPaused } from '../state/rollout-state';
import { fail } from './failures';
import { awaitsSwap, labelOf } from '../state/state';
import type { ReconcileContext } from '../reconcile/context';
import {
  createFailed,
  everOrderedOn,
  hasFailed,
  isDown,
  isExclusive,
  isGreen,
  isStranded,
  isUnknown,
  isUp,
  removalOf,
  serves,
  type Vm,
} from '../state/vm';
import { whyVmIsNeeded, changeFor, diskFor, evictionChange, matchesAssignment } from '../reconcile/desired-changes';
import { awaitsPool } from './retries';

/* The steps by which a new VM becomes its instance's VM: placed, created, started, healthy. */

/**
 * The result of a step. `acted`: it recorded an event. `busy`: it waits for another service. `waiting`: it waits for
 * other instances.
 */
export type Progress = 'acted' | 'busy' | 'waiting';

function defer(context: ReconcileContext, vm: Vm, fallback: Fallback | null): Progress {
  deferReplacement(context, vm, fallback);
  return 'acted';
}

export function abandon(context: ReconcileContext, vm: Vm, failure: InstanceFailure): Progress {
  const dispose = (): unknown => withdraw(context, vm);
  fail(context, vm.instance, failure, isGreen(vm) ? { why: vm.why, subject: 'green-vm', dispose } : { dispose });
  return 'acted';
}

const facts = ({ instance }: Vm): { instance: string; oldVmRunning: boolean } => ({
  instance: labelOf(instance),
  oldVmRunning: isUp(instance.vm ?? instance.movesFrom?.vm),
});

/** Whether the successor is no longer the VM that its instance would ask for. */
function isObsolete({ state }: ReconcileContext, vm: Vm): boolean {
  const { instance } = vm;
  if (!shouldRun(instance) || !matchesAssignment(vm)) return true;
  // A VM that was started before a pause, or before a blue/green update, may finish.
  const finishes =
    (isPaused(state) || awaitsSwap(state, instance.group)) &&
    everOrderedOn(vm) &&
    vm.launch.hash === instance.group.spec.launch.hash;
  if (!finishes && vm.launch.hash !== specFor(state, instance).launch.hash) return true;
  const evicting = instance.vm !== null && evictionChange(state, instance.vm) !== null;
  // Once a drain has ended, nothing more is evicted for it.
  if (isEviction(vm.why) && instance.vm && !evicting && !hasFailed(instance.vm)) return true;
  if (everOrderedOn(vm)) return false;
  const disk = diskFor(state, instance);
  if (
    disk?.size !== vm.disk?.size ||
    disk?.snapshot !== vm.disk?.snapshot ||
    disk?.pool !== vm.disk?.pool ||
    (disk?.id ?? disk?.copyOf?.id) !== (vm.disk?.fresh ? vm.disk.copyOf?.id : vm.disk?.id)
  ) {
    return true;
  }
  if (!instance.vm) return whyVmIsNeeded(state, instance) === null;
  const moving = !matchesAssignment(instance.vm) && requestedBy(instance) !== 'start';
  return (
    serves(instance.vm) &&
    ((changeFor(state, instance.vm) === null && !evicting) || (moving && !mayGrow(state, instance.group)))
  );
}

function afterRefusal(context: ReconcileContext, vm: Vm, refusal: Refusal): Progress {
  const { instance } = vm;
  const { group } = instance;
  if (vm.why !== 'heal' && !isEviction(vm.why) && mayBeForRoom(refusal) && makeRoom(context)) return 'acted';
  // The room that an evicted VM would free is on the host that it has to leave.
  const freesRoom = !(isEviction(vm.why) && (refusal.code === 'no-host' || refusal.code === 'room-being-made'));
  if (serves(instance.vm) && vm.replaces?.oldFirst === false && !isGreen(vm) && freesRoom) {
    return defer(
      context,
      vm,
      context.workQueue.groupIndex(group).inFlight.size > 1 ? 'old-first-or-later' : 'old-first',
    );
  }
  if (
    refusal.code === 'no-host' &&
    ifLocal(vm.disk)?.fresh === false &&
    group.spec.update.moveDisks &&
    vm.why !== 'heal' &&
    !isEviction(vm.why)
  ) {
    return defer(context, vm, 'move-disk');
  }
  return abandon(context, vm, {
    code: 'unplaced',
    ...facts(vm),
    refusal,
    attempts: [...instance.attempts],
    blueGreen: isGreen(vm),
  });
}

/** After a failed create the instance keeps its place in flight, and asks again once this claim is released. */
function afterCreateFailed(context: ReconcileContext, vm: Vm): Progress {
  const attempts = [...vm.instance.attempts];
  if (attempts.length >= context.state.spec.maxAttempts)
    return abandon(context, vm, { code: 'hosts-failed', ...facts(vm), attempts });
  withdraw(context, vm);
  return 'acted';
}

function beforeStart(context: ReconcileContext, vm: Vm): Progress {
  const { instance, replaces } = vm;
  const old = replaces ? context.state.vms.get(replaces.vm) : undefined;
  const unsaved = awaitSnapshot(context, vm);
  if (unsaved) return typeof unsaved === 'string' ? unsaved : abandon(context, vm, unsaved);
  if (old && old === instance.vm && (replaces?.oldFirst || isUnknown(old) || old.disk || !instance.group.spec.surge)) {
    // The old VM is not touched until the successor has its room, and its image is on its host.
    if (vm.life.phase !== 'created') return 'busy';
    return letGo(context, old, vm.why) ? 'acted' : defer(context, vm, instance.fallback);
  }
  if (old && removalOf(old) && !isDown(old)) {
    if (!isStranded(old)) return 'busy';
    if (isExclusive(old))
      return abandon(context, vm, { code: 'host-silent', instance: labelOf(instance), host: old.host ?? '' });
    // This claim shares the stranded VM's room and address, so it is withdrawn. The next claim will have its own.
    if (replaces?.oldFirst) return withdraw(context, vm) ? 'acted' : 'busy';
  }
  // A restore has to be known to be whole before its VM starts, so that a failure leaves no disk behind.
  if (vm.disk?.snapshot !== undefined && vm.life.phase !== 'created') return 'busy';
  if (vm.why === 'new' && !context.workQueue.mayStart(instance.group)) return 'waiting';
  orderStart(context, vm);
  return 'acted';
}

export function failureOf(vm: Vm): InstanceFailure {
  const host = vm.host ?? '';
  return isUnknown(vm)
    ? { code: 'host-silent', instance: labelOf(vm.instance), host }
    : { code: 'unhealthy', ...facts(vm), host, vm: vm.id, reason: vm.health.reason ?? 'no reason was given' };
}

function afterFailing(context: ReconcileContext, vm: Vm, obsolete: boolean): Progress {
  const { instance } = vm;
  // If the instance has no other VM, the failed one is kept, so that an operator can read its console.
  const dispose = (): unknown =>
    instance.vm || instance.movesFrom
      ? withdraw(context, vm)
      : context.recordOnVm(vm, { type: 'VmSeated', vm: vm.id, proven: false });
  if (obsolete) dispose();
  else fail(context, instance, failureOf(vm), { dispose });
  return 'acted';
}

function afterStart(context: ReconcileContext, vm: Vm, obsolete: boolean): Progress {
  const { instance } = vm;
  if (hasFailed(vm) || isUnknown(vm)) return afterFailing(context, vm, obsolete);
  if (obsolete && vm.boots > 0) {
    // A rollback does not wait for a VM of the undone revision to boot, unless that VM is using a disk.
    const unwanted = context.state.restoring !== null && !vm.disk && !serves(vm);
    if ((instance.vm || unwanted) && withdraw(context, vm)) {
      context.recordOn(instance, { type: 'ReplacementDeferred', instance: instance.id, fallback: null });
      return 'acted';
    }
    // An obsolete successor that is the instance's only VM is adopted unproven, and then replaced through the gate.
    if (!instance.vm && (!shouldRun(instance) || serves(vm))) {
      context.recordOnVm(vm, { type: 'VmSeated', vm: vm.id, proven: false });
      return 'acted';
    }
  }
  if (!serves(vm) || !context.reached(instance, vm.provenAt)) return 'busy';
  const balancers = waitForBalancers(context, vm, context.workQueue.backends.listedAt(vm), vm.why);
  if (balancers === 'waiting') return 'busy';
  if (balancers && serves(instance.vm)) return abandon(context, vm, balancers);
  if (instance.vm) letGo(context, instance.vm, vm.why);
  context.recordOnVm(vm, { type: 'VmSeated', vm: vm.id, proven: true });
  if (balancers && vm.why !== 'heal' && !isEviction(vm.why)) fail(context, instance, balancers);
  return 'acted';
}

/**
 * Handles a VM that still waits for the scheduler or its host, or that one of them has failed. Null once it is safely
 * on a host.
 */
export function awaitHost(context: ReconcileContext, vm: Vm): Progress | null {
  if (vm.life.phase === 'refused') return afterRefusal(context, vm, vm.life.refusal);
  // A request that waits for a bar, or for its pool's size, is sent again at each news of room.
  if (awaitsPool(vm)) context.workQueue.offeredRoom.delete(vm.instance);
  if (vm.host === null) return 'busy';
  if (createFailed(vm)) return afterCreateFailed(context, vm);
  if (!isUnknown(vm) || (everOrderedOn(vm) && isExclusive(vm))) return null;
  context.recordOnVm(vm, { type: 'VmCreateFailed', vm: vm.id, host: vm.host, error: 'the host stopped answering' });
  return 'acted';
}

export function advanceSuccessor(context: ReconcileContext, vm: Vm): Progress {
  const obsolete = isObsolete(context, vm);
  if (obsolete && (!everOrderedOn(vm) || createFailed(vm))) return defer(context, vm, null);
  return awaitHost(context, vm) ?? (everOrderedOn(vm) ? afterStart(context, vm, obsolete) : beforeStart(context, vm));
}
