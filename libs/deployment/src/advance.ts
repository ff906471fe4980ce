import { toggle } from '@billet/contracts';
import { healAt } from './backoff';
import { countGreen, goesGreen } from './blue-green';
import { isShelved } from './evictions';
import { advanceExit } from './exits';
import { laneFor } from './gate';
import { keepStepDeadline, orderStart } from './host-steps';
import { isRetiring, isStopped, shouldRun, summonsOf } from './instance-intent';
import { mayGrow } from './mandate';
import { specFor } from './released-spec';
import { retryIfDue, wantsRoom } from './retries';
import { awaitsOrphan, reclaimOwnDisk } from './rollback';
import { fail } from './setbacks';
import { type Instance, isAffiliated, labelOf, vmsOf } from './state';
import { advanceSuccessor, type Progress } from './successor';
import type { Turn } from './turn';
import { keepWatch } from './verdicts';
import {
  createFailed,
  everOrderedOn,
  isDown,
  isExclusive,
  isGone,
  isGreen,
  isOrderedOn,
  isProven,
  isStopping,
  isStranded,
  serves,
  type Vm,
} from './vm';
import { awaitsHeir, changeFor, diskFor, evictionWish, inItsSeat, needsReview, wishFor } from './wishes';

/* One instance's next step. Each function says what it did, or what it waits for, or null if it has nothing to say. */

type Step = (turn: Turn, instance: Instance) => Progress | null;

const mayBeFailingToCreate = (vm: Vm): boolean =>
  vm.why === 'new' && vm.host !== null && !isStranded(vm) && (createFailed(vm) || (vm.boots === 0 && !isDown(vm)));

const keepDeadline = (turn: Turn, vm: Vm | null): boolean =>
  vm !== null && (isStopping(vm) ? advanceExit(turn, vm) : keepStepDeadline(turn, vm) || keepWatch(turn, vm));

const deadlines: Step = (turn, { vm, next, leaving }) =>
  keepDeadline(turn, vm) || keepDeadline(turn, next) || leaving.some((one) => keepDeadline(turn, one)) ? 'acted' : null;

const successor: Step = (turn, { next }) => next && advanceSuccessor(turn, next);

/** A move whose task has failed is called off, and the instance stays where it was. */
const callOffMove: Step = (turn, instance) => {
  const { vm, relieves, id } = instance;
  const moving = !isStopped(instance) && (vm ? !inItsSeat(vm) && summonsOf(instance) !== 'start' : relieves);
  if (!moving || mayGrow(turn.state, instance.group)) return null;
  if (vm) {
    turn.recordOn(instance, {
      type: 'InstanceReseated',
      instance: id,
      az: vm.az,
      staticIps: [...vm.staticIps],
      why: 'withdrawn',
    });
  } else if (relieves) {
    turn.recordOn(relieves, { type: 'InstanceReinstated', instance: relieves.id });
    turn.recordOn(instance, { type: 'InstanceRetired', instance: id, why: 'withdrawn' });
  }
  return 'acted';
};

const retry: Step = (turn, instance) => (retryIfDue(turn, instance) ? 'acted' : null);

/** The seated VM, as it is powered off and on. */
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
  // A VM that is still booting gets its time.
  if (vm.health.status === 'starting') return 'busy';
  if (isProven(vm) || !serves(vm) || (vm.launch.hash !== specFor(turn.state, instance).launch.hash && instance.proven))
    return null;
  turn.recordOnVm(vm, { type: 'VmSeated', vm: vm.id, proven: true });
  return 'acted';
};

/** Nothing new is asked for until the scheduler has what the last VM held. */
const tidying: Step = (turn, instance) =>
  instance.leaving.some(isStopping) || turn.outbox.hasAsk(instance) || awaitsOrphan(turn, instance) ? 'busy' : null;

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

/** The deploy that drops a disk warns of it, so a stopped instance gives its disk up then, and not at `start`. */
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
  const regroups = instance.attempts.length > 0 && isAffiliated(instance);
  const green = (wished.kind === 'create' || wished.kind === 'replace') && goesGreen(turn, instance);
  if ((wished.why !== 'new' && !green) || (agenda.phase.cleared && (agenda.phase.regrouped || !regroups))) {
    const ticketed = green ? { ...wished, green } : wished;
    agenda.board(instance.group).enqueue(instance, ticketed, laneFor(state, instance, ticketed));
  } else {
    agenda.waitingForPhase.add(instance);
  }
  return 'waiting';
};

const STEPS = [deadlines, successor, callOffMove, retry, power, tidying, removal, dropDisk, reclaim];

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

/** Takes the instance as far as it can go now, and files it under what it waits for. */
export function advance(turn: Turn, instance: Instance): void {
  const { state, agenda } = turn;
  agenda.waitingForPhase.delete(instance);
  let progress = step(turn, instance);
  while (progress === 'acted' && state.instances.has(instance.id)) progress = step(turn, instance);
  if (!state.instances.has(instance.id)) return turn.outbox.forget(instance);

  const { next, vm, relieves, proven, attempts } = instance;
  const retiring = isRetiring(instance);
  const board = agenda.board(instance.group);
  // A drain may wait for the floor for ever. No other task is held up by that.
  const unsettled = progress !== null && board.laneOf(instance) !== 'drain';
  const first = next
    ? (next.why === 'new' || isGreen(next)) && next.host === null
    : progress === 'waiting' && ((!vm && !retiring && !relieves && !proven) || goesGreen(turn, instance));
  countGreen(turn, instance, unsettled);
  toggle(board.busy, instance, progress === 'busy');
  toggle(board.unsettled, instance, unsettled);
  toggle(agenda.clearing, instance, unsettled && (retiring ? !instance.heir : needsReview(state, instance)));
  toggle(agenda.claiming, instance, first && attempts.length === 0);
  toggle(agenda.regrouping, instance, isAffiliated(instance) && vmsOf(instance).some(mayBeFailingToCreate));
  if (!wantsRoom(instance)) agenda.offeredRoom.delete(instance);
  toggle(agenda.waitingForRoom, instance, wantsRoom(instance) && !agenda.offeredRoom.has(instance));
  toggle(agenda.displaced, instance, instance.displacedFrom !== null);
  agenda.dirty.delete(instance);
  agenda.dirtyGroups.add(instance.group);
  turn.outbox.note(instance, progress === 'busy');
}
