import type { InstanceFailure, Why } from '@billet/contracts';
import type { GroupIndex } from '../reconcile/group-index';
import { silentHostOf } from '../state/migration';
import type { QueueEntry } from './gate-queue';
import { floorFailure, floorFor, floorLeavesNoSpare, whyNoSurge } from './budget';
import { balancersAgainst } from './exits';
import { isEviction } from './evictions';
import { obstacleTo } from '../migration/obstacles';
import { notMigrated } from '../migration/steps';
import { share } from './floor';
import { isForced } from '../tasks/force';
import { labelOf } from '../state/state';
import type { ReconcileContext } from '../reconcile/context';
import { isExclusive, isUnknown, serves, type Vm } from '../state/vm';

/*
 * What the gate says to one instance that waits to have its VM made, replaced or taken down. With three healthy
 * instances and a floor of two, the first to ask may go, and the second waits for the floor until three are healthy again.
 */

type WaitReason = 'max-in-flight' | 'earlier-groups' | 'other-zone' | 'canaries' | 'balancers' | 'floor' | 'room';

/**
 * The step that the instance may take. `request-vm` asks for a successor or a first VM. With `oldFirst`, the old VM
 * stops before the new one starts.
 */
export type Go =
  | { readonly kind: 'go'; readonly step: 'request-vm'; readonly oldFirst: boolean; readonly canary: boolean }
  | { readonly kind: 'go'; readonly step: 'remove' | 'power-off' | 'migrate' | 'grow'; readonly vm: Vm }
  | { readonly kind: 'go'; readonly step: 'reconfigure'; readonly vm: Vm; readonly canary: boolean };

interface Wait {
  readonly kind: 'wait';
  readonly reason: WaitReason;
}

export type Verdict = Go | Wait | { readonly kind: 'refuse'; readonly failure: InstanceFailure };

const wait = (reason: WaitReason): Wait => ({ kind: 'wait', reason });
const refuse = (failure: InstanceFailure): Verdict => ({ kind: 'refuse', failure });
const request = (oldFirst: boolean, canary: boolean): Go => ({ kind: 'go', step: 'request-vm', oldFirst, canary });

/** Whether the rollout has a `max_in_flight` slot for the instance, and if so whether it goes as a canary. */
function slotFor(
  context: ReconcileContext,
  groupIndex: GroupIndex,
  { instance, lane, desired, az }: QueueEntry,
): Wait | 'canary' | 'regular' {
  const { group } = instance;
  const { maxInFlight, canaries } = group.spec.update;
  if (lane === 'free' || lane === 'removal' || lane === 'drain')
    return instance.inFlight?.canary ? 'canary' : 'regular';
  const outsideRollout = lane === 'unhealthy' || lane === 'restart';
  const among = outsideRollout ? group.count : (groupIndex.queue.changed.get(az)?.size ?? 0);
  if (groupIndex.inFlight.size >= share(maxInFlight, among)) return wait('max-in-flight');
  if (outsideRollout) return 'regular';
  if (!context.workQueue.mayRoll(group)) return wait('earlier-groups');
  if (lane === 'update' && groupIndex.inFlight.size > 0 && groupIndex.queue.zone !== az) return wait('other-zone');
  const changed = [...groupIndex.queue.changed.values()].reduce((sum, { size }) => sum + size, 0);
  const canariesLeft = desired.why === 'update' ? share(canaries, changed) - group.canariesPassed : 0;
  if (canariesLeft <= 0) return 'regular';
  return groupIndex.canaries.size < canariesLeft ? 'canary' : wait('canaries');
}

function floorAllows({ state }: ReconcileContext, groupIndex: GroupIndex, { instance, desired }: QueueEntry): boolean {
  const spokenFor = groupIndex.stoppingFirst.size - (groupIndex.stoppingFirst.has(instance) ? 1 : 0);
  return groupIndex.serving.size - spokenFor > floorFor(state, groupIndex, instance.group, desired.why).floor;
}

/** The verdict for a healthy VM that the floor cannot spare now. */
function atTheFloor(
  context: ReconcileContext,
  groupIndex: GroupIndex,
  { instance, desired }: QueueEntry,
  canary: boolean,
): Verdict {
  const { state, workQueue } = context;
  if (desired.why === 'evict') return refuse(floorFailure(state, groupIndex, instance, desired));
  if (instance.inFlight) return wait('floor');
  // A surge found no room. It is tried again once the other instances in flight, which may have had that room, are
  // done.
  if (instance.fallback === 'old-first-or-later')
    return groupIndex.inFlight.size === 0 ? request(false, canary) : wait('room');
  // A drain waits for the floor until its timeout. It only fails here, to be retried, if a surge found no room.
  if (desired.why === 'drain' && !instance.fallback) return wait('floor');
  const hopeless = floorLeavesNoSpare(state, groupIndex, instance.group, desired) && groupIndex.inFlight.size === 0;
  if (!hopeless && (groupIndex.busy.size > 0 || workQueue.dirty.size > 0)) return wait('floor');
  return refuse(floorFailure(state, groupIndex, instance, desired));
}

/** The verdict for a change under which the VM goes on serving, so that the floor has no say. */
function liveVerdict(
  { workQueue }: ReconcileContext,
  groupIndex: GroupIndex,
  vm: Vm,
  step: 'migrate' | 'grow',
  why: Why,
): Verdict {
  const { group } = vm.instance;
  const obstacle = step === 'migrate' ? obstacleTo(vm) : null;
  if (obstacle) return refuse(notMigrated(vm, obstacle));
  if (groupIndex.migrating.size >= share(group.spec.update.maxInFlight, group.count)) return wait('max-in-flight');
  return isEviction(why) || workQueue.mayRoll(group) ? { kind: 'go', step, vm } : wait('earlier-groups');
}

export function verdictOn(context: ReconcileContext, groupIndex: GroupIndex, queued: QueueEntry): Verdict {
  const { instance, desired } = queued;
  const { state } = context;
  const { vm } = instance;
  if (vm && (desired.kind === 'migrate' || desired.kind === 'grow'))
    return liveVerdict(context, groupIndex, vm, desired.kind, desired.why);
  const slot = slotFor(context, groupIndex, queued);
  if (typeof slot === 'object') return slot;
  const canary = slot === 'canary';
  if (!vm) return request(false, canary);

  // A VM stays up while a balancer cannot be told to stop using it, or requests would fail.
  const balancers = serves(vm) && desired.why !== 'group-removed' ? balancersAgainst(context, vm, desired.why) : null;
  if (balancers) return balancers === 'waiting' ? wait('balancers') : refuse(balancers);
  if (desired.kind === 'reconfigure') return { kind: 'go', step: 'reconfigure', vm, canary };

  // A VM on a silent host may still run, so it cannot be restarted, and its disk or static IP cannot go to a successor.
  if ((desired.kind === 'replace' || desired.why === 'restart') && isUnknown(vm))
    return isExclusive(vm) || desired.why === 'restart'
      ? refuse({ code: 'host-silent', instance: labelOf(instance), host: silentHostOf(vm) })
      : request(false, canary);
  if (desired.kind === 'replace' && serves(vm) && whyNoSurge(state, instance) === null) return request(false, canary);

  if (serves(vm) && !floorAllows(context, groupIndex, queued) && !isForced(state, instance, desired.why))
    return atTheFloor(context, groupIndex, queued, canary);
  return desired.kind === 'remove' || desired.kind === 'power-off'
    ? { kind: 'go', step: desired.kind, vm }
    : request(true, canary);
}
