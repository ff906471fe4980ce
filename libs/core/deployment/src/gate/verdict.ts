import type { Setback } from '@billet/contracts';
import type { Board, Ticket } from './gate-queue';
import { floorFailure, floorFor, isHopeless, whyNoSurge } from './budget';
import { balancersAgainst } from './exits';
import { share } from './floor';
import { isForced } from '../tasks/force';
import { labelOf } from '../state/state';
import type { Turn } from '../reconcile/context';
import { isExclusive, isUnknown, serves, type Vm } from '../state/vm';

/*
 * What the gate says to one instance that waits to have its VM made, replaced or taken down. With three healthy
 * instances and a floor of two, the first to ask may go, and the second waits for the floor until three are healthy again.
 */

export type WaitReason =
  'max-in-flight' | 'earlier-groups' | 'other-zone' | 'canaries' | 'balancers' | 'floor' | 'room';

/**
 * The step that the instance may take. `request-vm` asks for a successor or a first VM. With `oldFirst`, the old VM
 * stops before the new one starts.
 */
export type Go =
  | { readonly kind: 'go'; readonly step: 'request-vm'; readonly oldFirst: boolean; readonly canary: boolean }
  | { readonly kind: 'go'; readonly step: 'remove' | 'power-off'; readonly vm: Vm }
  | { readonly kind: 'go'; readonly step: 'reconfigure'; readonly vm: Vm; readonly canary: boolean };

interface Wait {
  readonly kind: 'wait';
  readonly reason: WaitReason;
}

export type Verdict = Go | Wait | { readonly kind: 'refuse'; readonly failure: Setback };

const wait = (reason: WaitReason): Wait => ({ kind: 'wait', reason });
const refuse = (failure: Setback): Verdict => ({ kind: 'refuse', failure });
const request = (oldFirst: boolean, canary: boolean): Go => ({ kind: 'go', step: 'request-vm', oldFirst, canary });

/** Whether the rollout has a `max_in_flight` slot for the instance, and if so whether it goes as a canary. */
function slotFor(turn: Turn, board: Board, { instance, lane, wish, az }: Ticket): Wait | 'canary' | 'regular' {
  const { group } = instance;
  const { maxInFlight, canaries } = group.spec.update;
  if (lane === 'free' || lane === 'removal' || lane === 'drain') return instance.turn?.canary ? 'canary' : 'regular';
  const among = lane === 'ailing' ? group.count : (board.changed.get(az)?.size ?? 0);
  if (board.inFlight.size >= share(maxInFlight, among)) return wait('max-in-flight');
  if (lane === 'ailing') return 'regular';
  if (!turn.agenda.mayRoll(group)) return wait('earlier-groups');
  if (lane === 'update' && board.inFlight.size > 0 && board.zone !== az) return wait('other-zone');
  const changed = [...board.changed.values()].reduce((sum, { size }) => sum + size, 0);
  const canariesLeft = wish.why === 'update' ? share(canaries, changed) - group.canariesPassed : 0;
  if (canariesLeft <= 0) return 'regular';
  return board.canaries.size < canariesLeft ? 'canary' : wait('canaries');
}

function floorAllows({ state }: Turn, board: Board, { instance, wish }: Ticket): boolean {
  const spokenFor = board.promised.size - (board.promised.has(instance) ? 1 : 0);
  return board.serving.size - spokenFor > floorFor(state, board, instance.group, wish.why).floor;
}

/** The verdict for a healthy VM that the floor cannot spare now. */
function atTheFloor(turn: Turn, board: Board, { instance, wish }: Ticket, canary: boolean): Verdict {
  const { state, agenda } = turn;
  if (wish.why === 'evict') return refuse(floorFailure(state, board, instance, wish));
  if (instance.turn) return wait('floor');
  // A surge found no room. It is tried again once the other instances in flight, which may have had that room, are
  // done.
  if (instance.fallback === 'old-first-or-later')
    return board.inFlight.size === 0 ? request(false, canary) : wait('room');
  // A drain waits for the floor until its timeout. It only fails here, to be retried, if a surge found no room.
  if (wish.why === 'drain' && !instance.fallback) return wait('floor');
  const hopeless = isHopeless(state, board, instance.group, wish) && board.inFlight.size === 0;
  if (!hopeless && (board.busy.size > 0 || agenda.dirty.size > 0)) return wait('floor');
  return refuse(floorFailure(state, board, instance, wish));
}

export function verdictOn(turn: Turn, board: Board, ticket: Ticket): Verdict {
  const { instance, wish } = ticket;
  const { state } = turn;
  const { vm } = instance;
  const slot = slotFor(turn, board, ticket);
  if (typeof slot === 'object') return slot;
  const canary = slot === 'canary';
  if (!vm) return request(false, canary);

  // A VM stays up while a balancer cannot be told to stop using it, or requests would fail.
  const balancers = serves(vm) && wish.why !== 'group-removed' ? balancersAgainst(turn, vm, wish.why) : null;
  if (balancers) return balancers === 'waiting' ? wait('balancers') : refuse(balancers);
  if (wish.kind === 'reconfigure') return { kind: 'go', step: 'reconfigure', vm, canary };

  // A VM on a silent host may still run, so its disk or static IP cannot go to a successor.
  if (wish.kind === 'replace' && isUnknown(vm))
    return isExclusive(vm)
      ? refuse({ code: 'host-silent', instance: labelOf(instance), host: vm.host ?? '' })
      : request(false, canary);
  if (wish.kind === 'replace' && serves(vm) && whyNoSurge(state, instance) === null) return request(false, canary);

  if (serves(vm) && !floorAllows(turn, board, ticket) && !isForced(state, instance, wish.why))
    return atTheFloor(turn, board, ticket, canary);
  return wish.kind === 'remove' || wish.kind === 'power-off'
    ? { kind: 'go', step: wish.kind, vm }
    : request(true, canary);
}
