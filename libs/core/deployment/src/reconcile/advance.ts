import { toggle } from '@billet/contracts';
import { isLeftWithoutAddress, wakeWaiters, withAddresses } from '../gate/address-handover';
import { healAt, failuresInARow } from '../rollout/backoff';
import { advanceStandby } from '../rollout/blue-green';
import { staysOffForDrain } from '../gate/evictions';
import { advanceExit } from '../gate/exits';
import { laneFor } from '../gate/gate';
import { keepStepDeadline, orderStart } from '../hosts/host-steps';
import { advanceIngress } from '../rollout/ingress';
import { advanceSnapshots } from '../snapshots/steps';
import { isOutgoing, isRetiring, isStopped, pendingRestartOf, shouldRun, requestedBy } from '../state/instance-intent';
import { mayGrow } from '../tasks/task-scope';
import { advanceGrowth } from '../migration/growth';
import { advanceMigrations, refuseIfOvertaken } from '../migration/steps';
import { canBeCalledOff } from '../state/migration';
import { hasOwnAsk } from '../messaging/messages';
import { timeRemoval } from './outgoing';
import { endFailedRestart } from './restarts';
import { advanceSettings } from '../rollout/reconfigure';
import { specFor } from '../rollout/released-spec';
import { retryIfDue, wantsRoom } from '../rollout/retries';
import { awaitsOrphan, reclaimOwnDisk } from '../rollout/rollback';
import { fail } from '../rollout/failures';
import { type Instance, hasAffinity, labelOf, vmsOf } from '../state/state';
import { advanceSuccessor, type Progress } from '../rollout/successor';
import type { ReconcileContext } from './context';
import { keepWatch } from '../hosts/health-verdicts';
import {
  createFailed,
  everOrderedOn,
  isDown,
  isExclusive,
  isGone,
  isOrderedOn,
  isProven,
  isStopping,
  isStranded,
  isUp,
  serves,
  type Vm,
} from '../state/vm';
import {
  awaitsMove,
  changeFor,
  diskFor,
  evictionChange,
  matchesAssignment,
  needsReview,
  type DesiredChange,
  desiredChangeFor,
} from './desired-changes';

/* One step of reconciling an instance. It returns what it did or what it waits for, or null if it does not apply. */

type Step = (context: ReconcileContext, instance: Instance) => Progress | null;

const mayBeFailingToCreate = (vm: Vm): boolean =>
  vm.why === 'new' && vm.host !== null && !isStranded(vm) && (createFailed(vm) || (vm.boots === 0 && !isDown(vm)));

const keepDeadline = (context: ReconcileContext, vm: Vm): boolean =>
  isStopping(vm) ? advanceExit(context, vm) : keepStepDeadline(context, vm) || keepWatch(context, vm);

const deadlines: Step = (context, instance) =>
  vmsOf(instance).some((vm) => keepDeadline(context, vm)) ? 'acted' : null;

const outgoing: Step = (context, instance) => (timeRemoval(context, instance) ? 'acted' : null);

const overtaken: Step = (context, instance) => (refuseIfOvertaken(context, instance) ? 'acted' : null);

const settings: Step = (context, instance) => advanceSettings(context, instance);

const successor: Step = (context, { next }) => next && advanceSuccessor(context, next);

/** A move whose task has failed is called off, and the instance stays where it was. */
const callOffMove: Step = (context, instance) => {
  const { vm, movesFrom, lastVm, id } = instance;
  const before = vm ?? (isLeftWithoutAddress(context.state, instance) ? lastVm : null);
  // A move whose new instance has been healthy is not undone, since that instance may hold data.
  const isUnfinished = before !== null || (movesFrom !== null && !instance.proven);
  const moving =
    !isStopped(instance) && (vm ? !matchesAssignment(vm) && requestedBy(instance) !== 'start' : isUnfinished);
  if (!moving || mayGrow(context.state, instance.group)) return null;
  if (before) {
    context.recordOn(instance, {
      type: 'InstanceReseated',
      instance: id,
      az: before.az,
      staticIps: [...before.staticIps],
      why: 'withdrawn',
    });
  } else if (movesFrom) {
    context.recordOn(movesFrom, { type: 'InstanceReinstated', instance: movesFrom.id });
    context.recordOn(instance, { type: 'InstanceRetired', instance: id, why: 'withdrawn' });
  }
  return 'acted';
};

const restart: Step = (context, instance) => (endFailedRestart(context, instance) ? 'acted' : null);

const retry: Step = (context, instance) => (retryIfDue(context, instance) ? 'acted' : null);

/** Starts the instance's current VM if it should run, and marks it as proven once it is healthy. */
const power: Step = (context, instance) => {
  const { vm } = instance;
  if (!vm) return null;
  if (isStopping(vm)) return 'busy';
  if (!shouldRun(instance)) return null;
  if (!isOrderedOn(vm)) {
    if (!isDown(vm) || instance.failure || changeFor(context.state, vm)) return null;
    if (staysOffForDrain(context.state, vm) || evictionChange(context.state, vm)) return null;
    orderStart(context, vm);
    return 'acted';
  }
  // A VM that is still booting is left alone until its watch time ends, unless an operator says that it hangs.
  if (vm.health.status === 'starting') return pendingRestartOf(instance)?.hard && isUp(vm) ? null : 'busy';
  if (
    isProven(vm) ||
    !serves(vm) ||
    (vm.launch.hash !== specFor(context.state, instance).launch.hash && instance.proven)
  )
    return null;
  context.recordOnVm(vm, { type: 'VmSeated', vm: vm.id, proven: true });
  return 'acted';
};

/** Waits for the scheduler to release what the instance's last VM held, before anything new is requested. */
const tidying: Step = (context, instance) =>
  instance.leaving.some(isStopping) || hasOwnAsk(context.state, instance) || awaitsOrphan(context, instance)
    ? 'busy'
    : null;

const reclaim: Step = (context, instance) => (reclaimOwnDisk(context, instance) ? 'acted' : null);

const removal: Step = (context, instance) => {
  const { id, disk, vm, leaving, migrations } = instance;
  if (!isRetiring(instance) || vm || leaving.length + migrations.length > 0 || awaitsMove(instance)) return null;
  context.recordOn(
    instance,
    disk ? { type: 'DiskDetached', instance: id, disk: disk.id } : { type: 'InstanceRemoved', instance: id },
  );
  return 'acted';
};

/**
 * Orphans the disk of a stopped instance during the deploy that drops it, where the plan warned of it, and not at a
 * later `start`.
 */
const dropDisk: Step = (context, instance) => {
  const { id, disk, vm, leaving } = instance;
  if (!isStopped(instance) || !disk || vm || diskFor(context.state, instance) || !leaving.every(isGone)) return null;
  context.recordOn(instance, { type: 'DiskDetached', instance: id, disk: disk.id });
  return 'acted';
};

const keepsVm = ({ kind, why }: DesiredChange): boolean =>
  kind === 'reconfigure' || kind === 'migrate' || kind === 'grow' || why === 'restart';

const queueChange: Step = (context, instance) => {
  const { state, workQueue } = context;
  const desired = desiredChangeFor(state, instance);
  // An instance that is between two tries at a replacement gives its slot back if it now needs something else. It would
  // otherwise wait for the slot that it holds.
  if (instance.inFlight && (!desired || keepsVm(desired))) {
    context.recordOn(instance, { type: 'ReplacementDeferred', instance: instance.id, fallback: null });
    return 'acted';
  }
  if (!desired) return null;
  const stranded = instance.leaving.find((vm) => isStranded(vm) && everOrderedOn(vm) && isExclusive(vm));
  if (stranded && desired.kind === 'create') {
    fail(context, instance, { code: 'host-silent', instance: labelOf(instance), host: stranded.host ?? '' });
    return 'acted';
  }
  if (desired.why === 'heal' && !instance.inFlight && !context.reached(instance, healAt(instance))) return 'busy';
  // An instance that waits for an address holds up no phase or stage, since the address's holder may be in a later one.
  const ready = withAddresses(context, instance, desired);
  if (!ready) return null;
  if (ready.why !== 'new' || workQueue.mayClaim(instance))
    workQueue.groupIndex(instance.group).queue.enqueue(instance, ready, laneFor(state, instance, ready));
  else workQueue.waitingForPhase.add(instance);
  return 'waiting';
};

const STEPS = [
  deadlines,
  advanceSnapshots,
  outgoing,
  overtaken,
  advanceMigrations,
  advanceGrowth,
  settings,
  successor,
  callOffMove,
  restart,
  retry,
  power,
  tidying,
  removal,
  dropDisk,
  reclaim,
  advanceIngress,
];

function step(context: ReconcileContext, instance: Instance): Progress | null {
  const groupIndex = context.workQueue.groupIndex(instance.group);
  for (const one of STEPS) {
    const progress = one(context, instance);
    if (!progress) continue;
    groupIndex.queue.dequeue(instance);
    if (progress === 'waiting') context.workQueue.waitingForPhase.add(instance);
    return progress;
  }
  const progress = queueChange(context, instance);
  if (progress !== 'waiting' || context.workQueue.waitingForPhase.has(instance)) groupIndex.queue.dequeue(instance);
  return progress;
}

/** Whether the instance is one of a task's new instances, which must all have a claim before any of them starts. */
function awaitsFirstClaim(instance: Instance, progress: Progress | null, green: Progress | null): boolean {
  const { vm, next, standby, movesFrom, proven, attempts } = instance;
  if (attempts.length > 0) return false;
  if (standby ? standby.host === null : green === 'waiting') return true;
  if (next) return next.why === 'new' && next.host === null;
  return progress === 'waiting' && !vm && !isRetiring(instance) && !movesFrom && !proven;
}

/** Whether all that the instance waits for is a drain's turn at the gate, or a drain's copy. */
function waitsForDrain({ state, workQueue }: ReconcileContext, instance: Instance): boolean {
  const lane = workQueue.groupIndex(instance.group).queue.laneOf(instance);
  if (lane !== 'migration' && !instance.migrations.some(canBeCalledOff)) return lane === 'drain';
  return desiredChangeFor(state, instance)?.why === 'drain' && !needsReview(state, instance);
}

/** Indexes the instance by what it waits for. `green` is the progress of its standby VM in a blue/green update. */
function file(context: ReconcileContext, instance: Instance, progress: Progress | null, green: Progress | null): void {
  const { state, workQueue } = context;
  const { group, movesTo, next, standby } = instance;
  const groupIndex = workQueue.groupIndex(group);
  // A drain may wait for the floor for ever, and a heal may fail again and again. No task is held up by either.
  const isRetriedHeal =
    instance.inFlight?.why === 'heal' && failuresInARow(instance) > 1 && requestedBy(instance) === null;
  const unsettled = progress !== null && !waitsForDrain(context, instance) && !isRetriedHeal;
  // A successor that already serves cannot be withdrawn for the swap, so the swap waits until it is the instance's VM.
  toggle(groupIndex.greenAwaited, instance, green !== null || (standby !== null && serves(next)));
  toggle(groupIndex.busy, instance, progress === 'busy');
  toggle(groupIndex.unsettled, instance, unsettled);
  toggle(workQueue.clearing, instance, unsettled && (isRetiring(instance) ? !movesTo : needsReview(state, instance)));
  toggle(workQueue.claiming, instance, awaitsFirstClaim(instance, progress, green));
  toggle(workQueue.regrouping, instance, hasAffinity(instance) && vmsOf(instance).some(mayBeFailingToCreate));
  if (green === 'waiting' || (group.dropped && isOutgoing(instance))) workQueue.waitingForPhase.add(instance);
  if (!wantsRoom(instance)) workQueue.offeredRoom.delete(instance);
  toggle(workQueue.waitingForRoom, instance, wantsRoom(instance) && !workQueue.offeredRoom.has(instance));
  toggle(workQueue.displaced, instance, instance.displacedFrom !== null);
  workQueue.dirty.delete(instance);
  workQueue.dirtyGroups.add(group);
  context.outbox.note(instance, progress === 'busy' || green === 'busy');
}

/** Reconciles the instance: takes every step that is possible now. */
export function advance(context: ReconcileContext, instance: Instance): void {
  const { state, workQueue, outbox } = context;
  workQueue.waitingForPhase.delete(instance);
  workQueue.addressQueue.leave(instance);
  let progress: Progress | null = 'acted';
  let green: Progress | null = null;
  while (progress === 'acted' && state.instances.has(instance.id)) {
    green = advanceStandby(context, instance);
    progress = green === 'acted' ? green : step(context, instance);
  }
  if (state.instances.has(instance.id)) file(context, instance, progress, green);
  else outbox.forget(instance);
  wakeWaiters(context, instance);
}
