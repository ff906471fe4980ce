import type { Failure, Why } from '@billet/contracts';
import { drainFor, stopDeadline, waitForBalancers } from './exits';
import { type Board, type Lane, LANES, type Ticket } from './board';
import { type Floor, floorOf, share } from './floor';
import { isForced } from './mandate';
import { fail } from './outcomes';
import { type Group, type Instance, isExclusive, labelOf, serves, type Vm } from './state';
import type { Turn } from './turn';
import { diskFor, launchFor, type Wish } from './wishes';

/* The one gate. Features say only that a VM should go, and why. Nothing outside this file clears or stops one. */

const NOT_UPDATES = new Set<Why>(['scale-in', 'group-removed', 'stop']);

const wantedOf = (group: Group, board: Board): number => Math.max(0, group.count - board.held.size);

function floorFor(turn: Turn, group: Group, why: Why): Floor {
  const { floor, setting } = floorOf(group.spec, wantedOf(group, turn.agenda.board(group)), !NOT_UPDATES.has(why));
  return { floor: isForced(turn.state, group) ? 0 : floor, setting };
}

function clear(turn: Turn, vm: Vm, why: Why): void {
  turn.recordOnVm(vm, { type: 'VmCleared', vm: vm.id, why, deadline: stopDeadline(turn, vm), ...drainFor(turn, vm) });
}

/** Lets the VM go if the group can spare it now: it does not serve, its twin does, or the floor holds without it. */
export function letGo(turn: Turn, vm: Vm, why: Why): boolean {
  const { instance } = vm;
  const twin = instance.vm === vm ? instance.next : instance.vm;
  const { serving } = turn.agenda.board(instance.group);
  const spared = !serves(vm) || serves(twin) || serving.size > floorFor(turn, instance.group, why).floor;
  if (spared) clear(turn, vm, why);
  return spared;
}

export function laneFor({ vm, relieves, turn }: Instance, { kind, why, green }: Wish): Lane {
  if (green) return 'free';
  if (kind === 'create') return relieves && !turn ? 'move' : 'free';
  if (kind !== 'replace') return serves(vm) ? 'removal' : 'free';
  if (serves(vm)) return turn ? 'free' : why === 'rebalance' || why === 'zone-removed' ? 'move' : 'update';
  // It may hold a quorum's data, or share one broken dependency with the rest.
  return !turn && vm?.wasHealthy && vm.seen === 'running' && !vm.lost ? 'ailing' : 'free';
}

function whyNoSurge(turn: Turn, instance: Instance, vm: Vm): Extract<Failure, { code: 'floor' }>['noSurge'] {
  if (vm.disk || diskFor(turn.state, instance)) return 'disk';
  if (vm.staticIps.length > 0 || instance.staticIps.length > 0) return 'static-ip';
  if (!instance.group.spec.surge) return 'not-allowed';
  return instance.fallback ? 'no-room' : null;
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
  if (lane === 'free' || lane === 'removal') return instance.turn?.canary ? 'canary' : 'regular';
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
  const { vm, group } = instance;
  const slot = slotFor(turn, board, ticket);
  if (slot === 'none') return false;
  const start = (oldFirst: boolean): true => {
    if (ticket.lane === 'update') board.zone = ticket.az;
    request(turn, instance, wish, oldFirst, slot === 'canary');
    return true;
  };
  if (!vm) return start(false);

  // A VM that a balancer cannot be told to let go of would take requests down with it.
  const balancers = serves(vm) && wish.why !== 'group-removed' ? waitForBalancers(turn, vm, 0) : null;
  if (balancers === 'waiting') return false;
  if (balancers) {
    fail(turn, instance, balancers);
    return true;
  }
  if (wish.green) return start(false);

  // Silence is not death. Its room and addresses stay taken, and what only one VM may have cannot be handed on.
  if (wish.kind === 'replace' && vm.health === 'unknown') {
    if (!isExclusive(vm)) return start(false);
    fail(turn, instance, { code: 'host-silent', instance: labelOf(instance), host: vm.host ?? '' });
    return true;
  }

  const noSurge = wish.kind === 'replace' ? whyNoSurge(turn, instance, vm) : null;
  if (wish.kind === 'replace' && noSurge === null && serves(vm)) return start(false);

  const { floor, setting } = floorFor(turn, group, wish.why);
  const spokenFor = board.promised.size - (board.promised.has(instance) ? 1 : 0);
  if (!serves(vm) || board.serving.size - spokenFor > floor) {
    if (wish.kind === 'replace') return start(true);
    if (wish.kind === 'remove') clear(turn, vm, wish.why);
    else
      turn.recordOnVm(vm, {
        type: 'VmPowerOffOrdered',
        vm: vm.id,
        deadline: stopDeadline(turn, vm),
        ...drainFor(turn, vm),
      });
    return true;
  }

  // It waits for the floor outside the gate, holding neither a slot nor room.
  if (instance.turn) {
    turn.recordOn(instance, { type: 'ReplacementDeferred', instance: instance.id, fallback: instance.fallback });
    return true;
  }
  if (instance.fallback === 'old-first-or-later') return board.inFlight.size === 0 && start(false);
  const wanted = wantedOf(group, board);
  const hopeless = wish.kind === 'replace' && floor >= wanted && board.serving.size <= wanted && !board.inFlight.size;
  if (!hopeless && (board.busy.size > 0 || turn.agenda.dirty.size > 0)) return false;
  const facts = { healthy: board.serving.size, floor, wanted, setting, noSurge };
  fail(turn, instance, { code: 'floor', instance: labelOf(instance), ...facts });
  return true;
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
