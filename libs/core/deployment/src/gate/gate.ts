import type { EventOf, Fallback, Why } from '@billet/contracts';
import type { GroupIndex } from '../reconcile/group-index';
import { type Lane, LANES, type QueueEntry } from './gate-queue';
import { floorFor } from './budget';
import { evictionOf } from './evictions';
import { drainFor, stopDeadline } from './exits';
import { isForced } from '../tasks/force';
import { type Go, verdictOn } from './verdict';
import { beginReconfiguration } from '../rollout/reconfigure';
import { sourceFor, specFor } from '../rollout/released-spec';
import { beginGrowth } from '../migration/growth';
import { obstacleTo } from '../migration/obstacles';
import { beginMigration } from '../migration/steps';
import { fail } from '../rollout/failures';
import { pendingRestartOf } from '../state/instance-intent';
import type { Deployment, Group, Instance } from '../state/state';
import type { ReconcileContext } from '../reconcile/context';
import { isGreen, isLost, isParked, isUp, serves, type Vm, wasHealthy } from '../state/vm';
import { diskFor, type DesiredChange } from '../reconcile/desired-changes';

/*
 * The gate: the only code that stops or deletes a VM. Updates, scale-in, drains and evictions say only that a VM should
 * go, and why. The gate guarantees that together they never take a group under its floor, unless the task behind the
 * change was forced.
 *
 * Example: a group has 5 healthy instances and a floor of 3. A drain asks for 2 of them, and an update for 1. The
 * drain's two may go, which leaves 3. The update's waits until a successor is healthy and the count is 4 again.
 */

/** Removing this VM costs no availability: it takes no traffic, or the instance's other VM already does. */
const isSpare = (vm: Vm): boolean =>
  !serves(vm) || isGreen(vm) || serves(vm.instance.vm === vm ? vm.instance.next : vm.instance.vm);

function exitEvent(context: ReconcileContext, vm: Vm, why: Why): Omit<EventOf<'VmCleared'>, 'type'> {
  const groupIndex = context.workQueue.groupIndex(vm.instance.group);
  const floor = isSpare(vm) ? null : floorFor(context.state, groupIndex, vm.instance.group, why);
  const forced = floor && groupIndex.serving.size <= floor.floor && { forced: floor };
  return { vm: vm.id, why, deadline: stopDeadline(context, vm), ...drainFor(context, vm), ...forced };
}

/** Clears the VM to leave if the group can spare it now. Returns whether it did. */
export function letGo(context: ReconcileContext, vm: Vm, why: Why): boolean {
  const exit = exitEvent(context, vm, why);
  if (exit.forced && !isForced(context.state, vm.instance, why)) return false;
  context.recordOnVm(vm, { type: 'VmCleared', ...exit });
  return true;
}

export const withdraw = (context: ReconcileContext, vm: Vm): boolean => letGo(context, vm, 'withdrawn');

/** Withdraws a successor that does not serve. Its instance queues for the gate again. */
export function deferReplacement(context: ReconcileContext, vm: Vm, fallback: Fallback | null): void {
  withdraw(context, vm);
  context.recordOn(vm.instance, { type: 'ReplacementDeferred', instance: vm.instance.id, fallback });
}

export function laneFor(state: Deployment, instance: Instance, { kind, why }: DesiredChange): Lane {
  const { vm, movesFrom, inFlight } = instance;
  if (kind === 'migrate' || kind === 'grow') return vm && kind === 'migrate' && obstacleTo(vm) ? 'free' : 'migration';
  // An eviction is granted or refused at once. A drain waits for the floor, but not for a rollout's slots.
  if (why === 'evict') return 'free';
  if (why === 'drain' && serves(vm)) return inFlight || isForced(state, instance, why) ? 'free' : 'drain';
  // A restart of a VM that does not serve is not queued behind those that wait for the floor, which it may restore.
  if (why === 'restart') return serves(vm) ? 'restart' : 'unhealthy';
  if (kind === 'reconfigure') return 'update';
  if (kind === 'create') return movesFrom && !inFlight ? 'move' : 'free';
  if (kind !== 'replace') return serves(vm) ? 'removal' : 'free';
  if (serves(vm)) return inFlight ? 'free' : why === 'rebalance' || why === 'zone-removed' ? 'move' : 'update';
  // Failed VMs that still run are replaced a few at a time: they may hold a quorum's data, or all share one broken
  // dependency.
  return !inFlight && vm && wasHealthy(vm) && isUp(vm) && !isLost(vm) ? 'unhealthy' : 'free';
}

function request(
  context: ReconcileContext,
  instance: Instance,
  { why }: DesiredChange,
  oldFirst: boolean,
  canary: boolean,
): void {
  const { state, newId } = context;
  const disk = diskFor(state, instance);
  const source = sourceFor(state, instance);
  const leaves = evictionOf(state, instance)?.host;
  // A hard-stopped instance has no VM, but the record of its last one still holds the addresses.
  const before = instance.vm ?? instance.leaving.find(isParked);
  context.recordOn(instance, {
    type: 'VmRequested',
    vm: newId('vm'),
    instance: instance.id,
    launch: specFor(state, instance).launch.hash,
    ...(source !== 'current' && { source }),
    why,
    replaces: before ? { vm: before.id, oldFirst: oldFirst || isParked(before) } : null,
    canary,
    ...(leaves !== undefined && { leaves }),
    disk: disk && { ...disk, id: disk.id ?? newId('disk') },
  });
}

function letThrough(
  context: ReconcileContext,
  groupIndex: GroupIndex,
  { instance, desired, lane, az }: QueueEntry,
  go: Go,
): void {
  if (lane === 'update') groupIndex.queue.zone = az;
  if (go.step === 'request-vm') return request(context, instance, desired, go.oldFirst, go.canary);
  if (go.step === 'reconfigure') return beginReconfiguration(context, go.vm, go.canary);
  if (go.step === 'migrate') return beginMigration(context, go.vm, desired.why);
  if (go.step === 'grow') return beginGrowth(context, go.vm);
  const exit = exitEvent(context, go.vm, desired.why);
  const hard = desired.why === 'restart' && pendingRestartOf(instance)?.hard && { hard: true as const };
  context.recordOnVm(
    go.vm,
    go.step === 'remove' ? { type: 'VmCleared', ...exit } : { type: 'VmPowerOffOrdered', ...exit, ...hard },
  );
}

/**
 * Acts on the gate's verdict, and says whether the entry leaves its lane. An entry that stays holds up those behind it.
 */
function settle(context: ReconcileContext, groupIndex: GroupIndex, queued: QueueEntry): 'leaves' | 'stays' {
  const { instance, desired } = queued;
  const verdict = verdictOn(context, groupIndex, queued);
  if (verdict.kind === 'go') letThrough(context, groupIndex, queued, verdict);
  else if (verdict.kind === 'refuse') fail(context, instance, verdict.failure, { why: desired.why });
  // An instance that waits for the floor gives back its `max_in_flight` slot and its claim.
  else if (verdict.reason === 'floor' && instance.inFlight)
    context.recordOn(instance, { type: 'ReplacementDeferred', instance: instance.id, fallback: instance.fallback });
  // An instance that waits for its balancers leaves the lane, and queues again when they next report.
  else if (verdict.reason !== 'balancers') return 'stays';
  return 'leaves';
}

/** Lets through as many of the group's waiting instances as may go now. */
export function openGate(context: ReconcileContext, group: Group): void {
  const groupIndex = context.workQueue.groupIndex(group);
  for (const lane of LANES) {
    for (let queued = groupIndex.queue.head(lane); queued; queued = groupIndex.queue.head(lane)) {
      // The instance has changed since it queued, so it has to be reconciled again first.
      if (context.workQueue.dirty.has(queued.instance)) return;
      if (settle(context, groupIndex, queued) === 'stays') break;
      groupIndex.queue.dequeue(queued.instance);
    }
  }
}
