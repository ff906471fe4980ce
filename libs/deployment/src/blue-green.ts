import { toggle } from '@billet/contracts';
import { shouldRun } from './instance-intent';
import { isFrozen } from './released-spec';
import { isRolling } from './rollout-state';
import type { Group, Instance } from './state';
import type { Turn } from './turn';
import { isGreen, serves } from './vm';

/** Whether the instance's next VM is one of a set that takes over all at once. */
export function goesGreen({ state, agenda }: Turn, instance: Instance): boolean {
  const { group, vm, disk } = instance;
  if (group.spec.update.strategy !== 'blue-green' || agenda.board(group).blue.size === 0) return false;
  if (!shouldRun(instance) || disk || !isRolling(state) || isFrozen(state, instance)) return false;
  if (!vm) return true;
  // In a rollback, what has failed goes first.
  const urgent = state.restoring !== null && !serves(vm);
  return vm.launch.hash !== group.spec.launch.hash && vm.staticIps.length === 0 && !urgent;
}

export function countGreen(turn: Turn, instance: Instance, unsettled: boolean): void {
  const { next, group } = instance;
  const board = turn.agenda.board(group);
  const ready = next !== null && isGreen(next) && serves(next) && turn.now >= next.provenAt;
  toggle(board.greenReady, instance, ready);
  toggle(board.greenAwaited, instance, !ready && (isGreen(next) || (unsettled && goesGreen(turn, instance))));
}

export function swapIfReady(turn: Turn, group: Group): void {
  const { state, agenda } = turn;
  const { greenReady, greenAwaited } = agenda.board(group);
  if (greenReady.size === 0 || greenAwaited.size > 0 || agenda.dirty.size > 0 || state.rollout.phase !== 'rolling')
    return;
  turn.recordOnGroup(group, { type: 'GroupSwapped', group: group.name });
  for (const instance of group.instances) agenda.touch(instance);
}
