import { toggle } from '@billet/contracts';
import { isLeftWithoutAddress, wakeWaiters, withAddresses } from '../gate/address-handover';
import { healAt, setbacksOf } from '../rollout/backoff';
import { advanceStandby } from '../rollout/blue-green';
import { isShelved } from '../gate/evictions';
import { advanceExit } from '../gate/exits';
import { laneFor } from '../gate/gate';
import { keepStepDeadline, orderStart } from '../hosts/host-steps';
import { isOutgoing, isRetiring, isStopped, shouldRun, summonsOf } from '../state/instance-intent';
import { mayGrow } from '../tasks/task-scope';
import { hasOwnAsk } from '../messaging/messages';
import { timeRemoval } from './outgoing';
import { advanceSettings } from '../rollout/reconfigure';
import { specFor } from '../rollout/released-spec';
import { retryIfDue, wantsRoom } from '../rollout/retries';
import { awaitsOrphan, reclaimOwnDisk } from '../rollout/rollback';
import { fail } from '../rollout/failures';
import { type Instance, isAffiliated, labelOf, vmsOf } from '../state/state';
import { advanceSuccessor, type Progress } from '../rollout/successor';
import type { Turn } from './context';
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
  serves,
  type Vm,
} from '../state/vm';
import { awaitsHeir, changeFor, diskFor, evictionWish, inItsSeat, needsReview, wishFor } from './desired-changes';

/* One step of reconciling an instance. It returns what it did or what it waits for, or null if it does not apply. */

type Step = (turn: Turn, instance: Instance) => Progress | null;

const mayBeFailingToCreate = (vm: Vm): boolean =>
  vm.why === 'new' && vm.host !== null && !isStranded(vm) && (createFailed(vm) || (vm.boots === 0 && !isDown(vm)));

const keepDeadline = (turn: Turn, vm: Vm): boolean =>
  isStopping(vm) ? advanceExit(turn, vm) : keepStepDeadline(turn, vm) || keepWatch(turn, vm);

const deadlines: Step = (turn, instance) => (vmsOf(instance).some((vm) => keepDeadline(turn, vm)) ? 'acted' : null);

const outgoing: Step = (turn, instance) => (timeRemoval(turn, instance) ? 'acted' : null);

const settings: Step = (turn, instance) => advanceSettings(turn, instance);

const successor: Step = (turn, { next }) => next && advanceSuccessor(turn, next);

/** A move whose task has failed is called off, and the instance stays where it was. */
const callOffMove: Step = (turn, instance) => {
  const { vm, relieves, lastVm, id } = instance;
  const before = vm ?? (isLeftWithoutAddress(turn.state, instance) ? lastVm : null);
  // A move whose new instance has been healthy is not undone, since that instance may hold data.
  const isUnfinished = before !== null || (relieves !== null && !instance.proven);
  const moving = !isStopped(instance) && (vm ? !inItsSeat(vm) && summonsOf(instance) !== 'start' : isUnfinished);
  if (!moving || mayGrow(turn.state, instance.group)) return null;
  if (before) {
    turn.recordOn(instance, {
      type: 'InstanceReseated',
      instance: id,
      az: before.az,
      staticIps: [...before.staticIps],
      why: 'withdrawn',
    });
  } else if (relieves) {
    turn.recordOn(relieves, { type: 'InstanceReinstated', instance: relieves.id });
    turn.recordOn(instance, { type: 'InstanceRetired', instance: id, why: 'withdrawn' });
  }
  return 'acted';
};

const retry: Step = (turn, instance) => (retryIfDue(turn, instance) ? 'acted' : null);

/** Starts the instance's current VM if it should run, and marks it as proven once it is healthy. */
const power: Step = (turn, instance) => {
  const { vm } = instance;
  if (!vm) return null;
  if (isStopping(vm)) return 'busy';
  if (!shouldRun(instance)) return null;
  if (!isOrderedOn(vm)) {
    if (!isDown(vm) || instance.failure || changeFor(turn.state, vm)) return null;
    if (isShelved(turn.state, vm) || evictionWish(turn.state, vm)) return null;
    orderStart(turn, vm);
    return 'acted';
  }
  // A VM that is still booting is left alone until its watch time ends.
  if (vm.health.status === 'starting') return 'busy';
  if (isProven(vm) || !serves(vm) || (vm.launch.hash !== specFor(turn.state, instance).launch.hash && instance.proven))
    return null;
  turn.recordOnVm(vm, { type: 'VmSeated', vm: vm.id, proven: true });
  return 'acted';
};

/** Waits for the scheduler to release what the instance's last VM held, before anything new is requested. */
const tidying: Step = (turn, instance) =>
  instance.leaving.some(isStopping) || hasOwnAsk(turn.state, instance) || awaitsOrphan(turn, instance) ? 'busy' : null;

const reclaim: Step = (turn, instance) => (reclaimOwnDisk(turn, instance) ? 'acted' : null);

const removal: Step = (turn, instance) => {
  const { id, disk, vm, leaving } = instance;
  if (!isRetiring(instance) || vm || leaving.length > 0 || awaitsHeir(instance)) return null;
  turn.recordOn(
    instance,
    disk ? { type: 'DiskDetached', instance: id, disk: disk.id } : { type: 'InstanceRemoved', instance: id },
  );
  return 'acted';
};

/**
 * Orphans the disk of a stopped instance during the deploy that drops it, where the plan warned of it, and not at a
 * later `start`.
 */
const dropDisk: Step = (turn, instance) => {
  const { id, disk, vm, leaving } = instance;
  if (!isStopped(instance) || !disk || vm || diskFor(turn.state, instance) || !leaving.every(isGone)) return null;
  turn.recordOn(instance, { type: 'DiskDetached', instance: id, disk: disk.id });
  return 'acted';
};

const wish: Step = (turn, instance) => {
  const { state, agenda } = turn;
  const wished = wishFor(state, instance);
  if (!wished) {
    if (!instance.turn) return null;
    turn.recordOn(instance, { type: 'ReplacementDeferred', instance: instance.id, fallback: null });
    return 'acted';
  }
  const stranded = instance.leaving.find((vm) => isStranded(vm) && everOrderedOn(vm) && isExclusive(vm));
  if (stranded && wished.kind === 'create') {
    fail(turn, instance, { code: 'host-silent', instance: labelOf(instance), host: stranded.host ?? '' });
    return 'acted';
  }
  if (wished.why === 'heal' && !instance.turn && !turn.reached(instance, healAt(instance))) return 'busy';
  // An instance that waits for an address holds up no phase or stage, since the address's holder may be in a later one.
  const ticketed = withAddresses(turn, instance, wished);
  if (!ticketed) return null;
  if (ticketed.why !== 'new' || agenda.mayClaim(instance))
    agenda.board(instance.group).enqueue(instance, ticketed, laneFor(state, instance, ticketed));
  else agenda.waitingForPhase.add(instance);
  return 'waiting';
};

const STEPS = [
  deadlines,
  outgoing,
  settings,
  successor,
  callOffMove,
  retry,
  power,
  tidying,
  removal,
  dropDisk,
  reclaim,
];

function step(turn: Turn, instance: Instance): Progress | null {
  const board = turn.agenda.board(instance.group);
  for (const one of STEPS) {
    const progress = one(turn, instance);
    if (!progress) continue;
    board.dequeue(instance);
    if (progress === 'waiting') turn.agenda.waitingForPhase.add(instance);
    return progress;
  }
  const progress = wish(turn, instance);
  if (progress !== 'waiting' || turn.agenda.waitingForPhase.has(instance)) board.dequeue(instance);
  return progress;
}

/** Whether the instance is one of a task's new instances, which must all have a claim before any of them starts. */
function awaitsFirstClaim(instance: Instance, progress: Progress | null, green: Progress | null): boolean {
  const { vm, next, standby, relieves, proven, attempts } = instance;
  if (attempts.length > 0) return false;
  if (standby ? standby.host === null : green === 'waiting') return true;
  if (next) return next.why === 'new' && next.host === null;
  return progress === 'waiting' && !vm && !isRetiring(instance) && !relieves && !proven;
}

/** Indexes the instance by what it waits for. `green` is the progress of its standby VM in a blue/green update. */
function file(turn: Turn, instance: Instance, progress: Progress | null, green: Progress | null): void {
  const { state, agenda } = turn;
  const { group, heir, next, standby } = instance;
  const board = agenda.board(group);
  // A drain may wait for the floor for ever, and a heal may fail again and again. No task is held up by either.
  const isRetriedHeal = instance.turn?.why === 'heal' && setbacksOf(instance) > 1 && summonsOf(instance) === null;
  const unsettled = progress !== null && board.laneOf(instance) !== 'drain' && !isRetriedHeal;
  // A successor that already serves cannot be withdrawn for the swap, so the swap waits until it is the instance's VM.
  toggle(board.greenAwaited, instance, green !== null || (standby !== null && serves(next)));
  toggle(board.busy, instance, progress === 'busy');
  toggle(board.unsettled, instance, unsettled);
  toggle(agenda.clearing, instance, unsettled && (isRetiring(instance) ? !heir : needsReview(state, instance)));
  toggle(agenda.claiming, instance, awaitsFirstClaim(instance, progress, green));
  toggle(agenda.regrouping, instance, isAffiliated(instance) && vmsOf(instance).some(mayBeFailingToCreate));
  if (green === 'waiting' || (group.dropped && isOutgoing(instance))) agenda.waitingForPhase.add(instance);
  if (!wantsRoom(instance)) agenda.offeredRoom.delete(instance);
  toggle(agenda.waitingForRoom, instance, wantsRoom(instance) && !agenda.offeredRoom.has(instance));
  toggle(agenda.displaced, instance, instance.displacedFrom !== null);
  agenda.dirty.delete(instance);
  agenda.dirtyGroups.add(group);
  turn.outbox.note(instance, progress === 'busy' || green === 'busy');
}

/** Reconciles the instance: takes every step that is possible now. */
export function advance(turn: Turn, instance: Instance): void {
  const { state, agenda, outbox } = turn;
  agenda.waitingForPhase.delete(instance);
  agenda.addressQueue.leave(instance);
  let progress: Progress | null = 'acted';
  let green: Progress | null = null;
  while (progress === 'acted' && state.instances.has(instance.id)) {
    green = advanceStandby(turn, instance);
    progress = green === 'acted' ? green : step(turn, instance);
  }
  if (state.instances.has(instance.id)) file(turn, instance, progress, green);
  else outbox.forget(instance);
  wakeWaiters(turn, instance);
}
