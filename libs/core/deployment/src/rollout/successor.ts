import type { Fallback, Refusal, Setback } from '@billet/contracts';
import { isEviction } from '../gate/evictions';
import { waitForBalancers } from '../gate/exits';
import { giveUpTurn, letGo, withdraw } from '../gate/gate';
import { orderStart } from '../hosts/host-steps';
import { shouldRun, summonsOf } from '../state/instance-intent';
import { mayGrow } from '../tasks/task-scope';
import { makeRoom } from '../reconcile/outgoing';
import { specFor } from './released-spec';
import { isPaused } from '../state/rollout-state';
import { fail } from './failures';
import { awaitsSwap, labelOf } from '../state/state';
import type { Turn } from '../reconcile/context';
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
import { callFor, changeFor, diskFor, evictionWish, inItsSeat } from '../reconcile/desired-changes';

/* The steps by which a new VM becomes its instance's VM: placed, created, started, healthy. */

/**
 * The result of a step. `acted`: it recorded an event. `busy`: it waits for another service. `waiting`: it waits for
 * other instances.
 */
export type Progress = 'acted' | 'busy' | 'waiting';

function defer(turn: Turn, vm: Vm, fallback: Fallback | null): Progress {
  giveUpTurn(turn, vm, fallback);
  return 'acted';
}

export function abandon(turn: Turn, vm: Vm, failure: Setback): Progress {
  const dispose = (): unknown => withdraw(turn, vm);
  fail(turn, vm.instance, failure, isGreen(vm) ? { why: vm.why, subject: 'green-vm', dispose } : { dispose });
  return 'acted';
}

const facts = ({ instance }: Vm): { instance: string; oldVmRunning: boolean } => ({
  instance: labelOf(instance),
  oldVmRunning: isUp(instance.vm ?? instance.relieves?.vm),
});

/** Whether the successor is no longer the VM that its instance would ask for. */
function isObsolete({ state }: Turn, vm: Vm): boolean {
  const { instance } = vm;
  if (!shouldRun(instance) || !inItsSeat(vm)) return true;
  // A VM that was started before a pause, or before a blue/green update, may finish.
  const finishes =
    (isPaused(state) || awaitsSwap(state, instance.group)) &&
    everOrderedOn(vm) &&
    vm.launch.hash === instance.group.spec.launch.hash;
  if (!finishes && vm.launch.hash !== specFor(state, instance).launch.hash) return true;
  const evicting = instance.vm !== null && evictionWish(state, instance.vm) !== null;
  // Once a drain has ended, nothing more is evicted for it.
  if (isEviction(vm.why) && instance.vm && !evicting && !hasFailed(instance.vm)) return true;
  if (everOrderedOn(vm)) return false;
  const disk = diskFor(state, instance);
  if (
    disk?.size !== vm.disk?.size ||
    (disk?.id ?? disk?.copyOf?.id) !== (vm.disk?.fresh ? vm.disk.copyOf?.id : vm.disk?.id)
  ) {
    return true;
  }
  if (!instance.vm) return callFor(state, instance) === null;
  const moving = !inItsSeat(instance.vm) && summonsOf(instance) !== 'start';
  return (
    serves(instance.vm) &&
    ((changeFor(state, instance.vm) === null && !evicting) || (moving && !mayGrow(state, instance.group)))
  );
}

function afterRefusal(turn: Turn, vm: Vm, refusal: Refusal): Progress {
  const { instance } = vm;
  const { group } = instance;
  if (vm.why !== 'heal' && !isEviction(vm.why) && makeRoom(turn)) return 'acted';
  // The room that an evicted VM would free is on the host that it has to leave.
  const freesRoom = !(isEviction(vm.why) && (refusal.code === 'no-host' || refusal.code === 'room-being-made'));
  if (serves(instance.vm) && vm.replaces?.oldFirst === false && !isGreen(vm) && freesRoom) {
    return defer(turn, vm, turn.agenda.board(group).inFlight.size > 1 ? 'old-first-or-later' : 'old-first');
  }
  if (
    refusal.code === 'no-host' &&
    vm.disk?.fresh === false &&
    group.spec.update.moveDisks &&
    vm.why !== 'heal' &&
    !isEviction(vm.why)
  ) {
    return defer(turn, vm, 'move-disk');
  }
  return abandon(turn, vm, {
    code: 'unplaced',
    ...facts(vm),
    refusal,
    attempts: [...instance.attempts],
    blueGreen: isGreen(vm),
  });
}

/** After a failed create the instance keeps its place in flight, and asks again once this claim is released. */
function afterCreateFailed(turn: Turn, vm: Vm): Progress {
  const attempts = [...vm.instance.attempts];
  if (attempts.length >= turn.state.spec.maxAttempts)
    return abandon(turn, vm, { code: 'hosts-failed', ...facts(vm), attempts });
  withdraw(turn, vm);
  return 'acted';
}

function beforeStart(turn: Turn, vm: Vm): Progress {
  const { instance, replaces } = vm;
  const old = replaces ? turn.state.vms.get(replaces.vm) : undefined;
  if (old && old === instance.vm && (replaces?.oldFirst || isUnknown(old) || !instance.group.spec.surge)) {
    // The old VM is not touched until the successor has its room, and its image is on its host.
    if (vm.life.phase !== 'created') return 'busy';
    return letGo(turn, old, vm.why) ? 'acted' : defer(turn, vm, instance.fallback);
  }
  if (old && removalOf(old) && !isDown(old)) {
    if (!isStranded(old)) return 'busy';
    if (isExclusive(old))
      return abandon(turn, vm, { code: 'host-silent', instance: labelOf(instance), host: old.host ?? '' });
    // This claim shares the stranded VM's room and address, so it is withdrawn. The next claim will have its own.
    if (replaces?.oldFirst) return withdraw(turn, vm) ? 'acted' : 'busy';
  }
  if (vm.why === 'new' && !turn.agenda.mayStart(instance.group)) return 'waiting';
  orderStart(turn, vm);
  return 'acted';
}

export function failureOf(vm: Vm): Setback {
  const host = vm.host ?? '';
  return isUnknown(vm)
    ? { code: 'host-silent', instance: labelOf(vm.instance), host }
    : { code: 'unhealthy', ...facts(vm), host, vm: vm.id, reason: vm.health.reason ?? 'no reason was given' };
}

function afterFailing(turn: Turn, vm: Vm, obsolete: boolean): Progress {
  const { instance } = vm;
  // If the instance has no other VM, the failed one is kept, so that an operator can read its console.
  const dispose = (): unknown =>
    instance.vm || instance.relieves
      ? withdraw(turn, vm)
      : turn.recordOnVm(vm, { type: 'VmSeated', vm: vm.id, proven: false });
  if (obsolete) dispose();
  else fail(turn, instance, failureOf(vm), { dispose });
  return 'acted';
}

function afterStart(turn: Turn, vm: Vm, obsolete: boolean): Progress {
  const { instance } = vm;
  if (hasFailed(vm) || isUnknown(vm)) return afterFailing(turn, vm, obsolete);
  if (obsolete && vm.boots > 0) {
    // A rollback does not wait for a VM of the undone revision to boot, unless that VM is using a disk.
    const unwanted = turn.state.restoring !== null && !vm.disk && !serves(vm);
    if ((instance.vm || unwanted) && withdraw(turn, vm)) {
      turn.recordOn(instance, { type: 'ReplacementDeferred', instance: instance.id, fallback: null });
      return 'acted';
    }
    // An obsolete successor that is the instance's only VM is adopted unproven, and then replaced through the gate.
    if (!instance.vm && (!shouldRun(instance) || serves(vm))) {
      turn.recordOnVm(vm, { type: 'VmSeated', vm: vm.id, proven: false });
      return 'acted';
    }
  }
  if (!serves(vm) || !turn.reached(instance, vm.provenAt)) return 'busy';
  const balancers = waitForBalancers(turn, vm, turn.agenda.backends.listedAt(vm), vm.why);
  if (balancers === 'waiting') return 'busy';
  if (balancers && serves(instance.vm)) return abandon(turn, vm, balancers);
  if (instance.vm) letGo(turn, instance.vm, vm.why);
  turn.recordOnVm(vm, { type: 'VmSeated', vm: vm.id, proven: true });
  if (balancers && vm.why !== 'heal' && !isEviction(vm.why)) fail(turn, instance, balancers);
  return 'acted';
}

/**
 * Handles a VM that still waits for the scheduler or its host, or that one of them has failed. Null once it is safely
 * on a host.
 */
export function awaitHost(turn: Turn, vm: Vm): Progress | null {
  if (vm.life.phase === 'refused') return afterRefusal(turn, vm, vm.life.refusal);
  if (vm.host === null) return 'busy';
  if (createFailed(vm)) return afterCreateFailed(turn, vm);
  if (!isUnknown(vm) || (everOrderedOn(vm) && isExclusive(vm))) return null;
  turn.recordOnVm(vm, { type: 'VmCreateFailed', vm: vm.id, host: vm.host, error: 'the host stopped answering' });
  return 'acted';
}

export function advanceSuccessor(turn: Turn, vm: Vm): Progress {
  const obsolete = isObsolete(turn, vm);
  if (obsolete && (!everOrderedOn(vm) || createFailed(vm))) return defer(turn, vm, null);
  return awaitHost(turn, vm) ?? (everOrderedOn(vm) ? afterStart(turn, vm, obsolete) : beforeStart(turn, vm));
}
