import type { EventOf, Setback, Why } from '@billet/contracts';
import { type Board, type Lane, LANES, type Ticket } from './board';
import { floorFailure, floorFor, isHopeless, whyNoSurge } from './budget';
import { drainFor, stopDeadline, waitForBalancers } from './exits';
import { share } from './floor';
import { isForced } from './mandate';
import { fail } from './setbacks';
import { type Deployment, type Group, type Instance, isExclusive, labelOf, serves, type Vm } from './state';
import type { Turn } from './turn';
import { diskFor, launchFor, type Wish } from './wishes';

/* The one gate. Features say only that a VM should go, and why. Nothing outside this file clears or stops one. */

/** It does not serve, or its twin does. */
const isSpare = (vm: Vm): boolean => !serves(vm) || serves(vm.instance.vm === vm ? vm.instance.next : vm.instance.vm);

function exitOf(turn: Turn, vm: Vm, why: Why): Omit<EventOf<'VmCleared'>, 'type'> {
  const board = turn.agenda.board(vm.instance.group);
  const floor = isSpare(vm) ? null : floorFor(turn.state, board, vm.instance.group, why);
  const forced = floor && board.serving.size <= floor.floor && { forced: floor };
  return { vm: vm.id, why, deadline: stopDeadline(turn, vm), ...drainFor(turn, vm), ...forced };
}

/** Lets the VM go if the group can spare it now. */
export function letGo(turn: Turn, vm: Vm, why: Why): boolean {
  const exit = exitOf(turn, vm, why);
  if (exit.forced && !isForced(turn.state, vm.instance)) return false;
  turn.recordOnVm(vm, { type: 'VmCleared', ...exit });
  return true;
}

export function laneFor(state: Deployment, instance: Instance, { kind, why, green }: Wish): Lane {
  const { vm, relieves, turn } = instance;
  // An eviction is granted or refused at once. A drain waits, but only for the floor.
  if (green || why === 'evict') return 'free';
  if (why === 'drain' && serves(vm)) return turn || isForced(state, instance) ? 'free' : 'drain';
  if (kind === 'create') return relieves && !turn ? 'move' : 'free';
  if (kind !== 'replace') return serves(vm) ? 'removal' : 'free';
  if (serves(vm)) return turn ? 'free' : why === 'rebalance' || why === 'zone-removed' ? 'move' : 'update';
  // It may hold a quorum's data, or share one broken dependency with the rest.
  return !turn && vm?.wasHealthy && vm.seen === 'running' && !vm.lost ? 'ailing' : 'free';
}

function request(turn: Turn, instance: Instance, { why, green }: Wish, oldFirst: boolean, canary: boolean): void {
  const { state, newId } = turn;
  const disk = diskFor(state, instance);
  // With no VM, its addresses may still be held by one that was stopped for good.
  const before = instance.vm ?? instance.leaving.find(({ parked }) => parked);
  turn.recordOn(instance, {
    type: 'VmRequested',
    vm: newId('vm'),
    instance: instance.id,
    launch: launchFor(state, instance).hash,
    why,
    replaces: before ? { vm: before.id, oldFirst: oldFirst || before.parked } : null,
    canary,
    ...(green && { green }),
    disk: disk && { ...disk, id: disk.id ?? newId('disk') },
  });
}

/** Whether the rollout has a slot for the ticket, and if so whether it goes as a canary. */
function slotFor(turn: Turn, board: Board, { instance, lane, wish, az }: Ticket): 'none' | 'canary' | 'regular' {
  const { group } = instance;
  const { maxInFlight, canaries } = group.spec.update;
  if (lane === 'free' || lane === 'removal' || lane === 'drain') return instance.turn?.canary ? 'canary' : 'regular';
  const among = lane === 'ailing' ? group.count : (board.changed.get(az)?.size ?? 0);
  if (board.inFlight.size >= share(maxInFlight, among)) return 'none';
  if (lane === 'ailing') return 'regular';
  if (!turn.agenda.mayRoll(group)) return 'none';
  if (lane === 'update' && board.inFlight.size > 0 && board.zone !== az) return 'none';
  const changed = [...board.changed.values()].reduce((sum, { size }) => sum + size, 0);
  const canariesLeft = wish.why === 'update' ? share(canaries, changed) - group.canariesPassed : 0;
  if (canariesLeft <= 0) return 'regular';
  return board.canaries.size < canariesLeft ? 'canary' : 'none';
}

/** Returns false if the ticket has to wait. */
function serve(turn: Turn, board: Board, ticket: Ticket): boolean {
  const { instance, wish } = ticket;
  const { state } = turn;
  const { vm, group } = instance;
  const slot = slotFor(turn, board, ticket);
  if (slot === 'none') return false;
  const start = (oldFirst: boolean): true => {
    if (ticket.lane === 'update') board.zone = ticket.az;
    request(turn, instance, wish, oldFirst, slot === 'canary');
    return true;
  };
  const refuse = (failure: Setback): true => {
    fail(turn, instance, failure, { why: wish.why });
    return true;
  };
  if (!vm) return start(false);

  // A VM that a balancer cannot be told to let go of would take requests down with it.
  const balancers = serves(vm) && wish.why !== 'group-removed' ? waitForBalancers(turn, vm, 0) : null;
  // It queues again when they next report, and holds up nobody meanwhile.
  if (balancers === 'waiting') return true;
  if (balancers) return refuse(balancers);
  if (wish.green) return start(false);

  // Silence is not death. Its room and addresses stay taken, and what only one VM may have cannot be handed on.
  if (wish.kind === 'replace' && vm.health === 'unknown')
    return isExclusive(vm)
      ? refuse({ code: 'host-silent', instance: labelOf(instance), host: vm.host ?? '' })
      : start(false);
  if (wish.kind === 'replace' && serves(vm) && whyNoSurge(state, instance) === null) return start(false);

  const spokenFor = board.promised.size - (board.promised.has(instance) ? 1 : 0);
  if (
    !serves(vm) ||
    board.serving.size - spokenFor > floorFor(state, board, group, wish.why).floor ||
    isForced(state, instance)
  ) {
    if (wish.kind === 'replace') return start(true);
    const exit = exitOf(turn, vm, wish.why);
    turn.recordOnVm(
      vm,
      wish.kind === 'remove' ? { type: 'VmCleared', ...exit } : { type: 'VmPowerOffOrdered', ...exit },
    );
    return true;
  }
  if (wish.why === 'evict') return refuse(floorFailure(state, board, instance, wish));

  // It waits for the floor outside the gate, holding neither a slot nor room.
  if (instance.turn) {
    turn.recordOn(instance, { type: 'ReplacementDeferred', instance: instance.id, fallback: instance.fallback });
    return true;
  }
  if (instance.fallback === 'old-first-or-later') return board.inFlight.size === 0 && start(false);
  // A drain waits for as long as it lasts. Only one that found no room to surge has something to try again.
  if (wish.why === 'drain' && !instance.fallback) return false;
  const hopeless = isHopeless(state, board, group, wish) && board.inFlight.size === 0;
  if (!hopeless && (board.busy.size > 0 || turn.agenda.dirty.size > 0)) return false;
  return refuse(floorFailure(state, board, instance, wish));
}

/** Lets through as many of the group's waiting instances as may go now. */
export function openGate(turn: Turn, group: Group): void {
  const board = turn.agenda.board(group);
  for (const lane of LANES) {
    for (let ticket = board.head(lane); ticket; ticket = board.head(lane)) {
      // Something has happened to it since it queued. It is looked at again first.
      if (turn.agenda.dirty.has(ticket.instance)) return;
      if (!serve(turn, board, ticket)) break;
      board.dequeue(ticket.instance);
    }
  }
}
