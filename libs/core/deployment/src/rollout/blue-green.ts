import type { Why } from '@billet/contracts';
import { isBeingDrained } from '../gate/evictions';
import { balancersAgainst } from '../gate/exits';
import { giveUpTurn, withdraw } from '../gate/gate';
import { orderStart } from '../hosts/host-steps';
import { isOutgoing, shouldRun, whyLeaving } from '../state/instance-intent';
import { isSetAside, waitsForSwap } from './released-spec';
import { isPaused, isRolling } from '../state/rollout-state';
import { fail } from './failures';
import { sameSettings } from '../state/settings';
import { type Deployment, type Group, type Instance, isSwapping } from '../state/state';
import { abandon, awaitHost, failureOf, type Progress } from './successor';
import type { Turn } from '../reconcile/context';
import { everOrderedOn, hasFailed, isGreen, isStranded, serves, type Vm } from '../state/vm';
import { inItsSeat, whyUpdated } from '../reconcile/desired-changes';

/*
 * A blue/green update. Each instance gets a VM in the new set, its `standby`, which takes no traffic. Meanwhile the
 * instance is still healed, drained and scaled on its old spec. When the whole new set is healthy, one event makes
 * every standby its instance's successor.
 */

/** An instance with a disk or a static IP cannot run two VMs. It is replaced in the usual way, after the swap. */
const canHaveTwin = ({ disk, vm, staticIps }: Instance): boolean =>
  !disk && staticIps.length === 0 && !vm?.staticIps.length;

/** Whether the instance still lacks the new launch spec. */
const isOld = ({ next, vm, proven, group }: Instance): boolean =>
  (next ?? vm ?? proven)?.launch.hash !== group.spec.launch.hash;

/** Whether the newest revision changes the group by blue/green. With no old VM that serves, there is nothing to swap. */
export function goesBlueGreen(state: Deployment, { spec, dropped, instances }: Group): boolean {
  if (spec.update.strategy !== 'blue-green' || dropped || !isRolling(state)) return false;
  return [...instances].some(
    (one) => one.standby?.launch.hash === spec.launch.hash || (serves(one.vm) && canHaveTwin(one) && isOld(one)),
  );
}

function needsStandby(state: Deployment, instance: Instance): boolean {
  if (!waitsForSwap(state, instance) || isSetAside(state, instance)) return false;
  if (
    !shouldRun(instance) ||
    isOutgoing(instance) ||
    (instance.failure && !instance.proven && !instance.group.inUpdate?.has(instance))
  )
    return false;
  return canHaveTwin(instance) && isOld(instance);
}

function isObsolete(state: Deployment, vm: Vm): boolean {
  const { instance } = vm;
  const { launch } = instance.group.spec;
  if (!needsStandby(state, instance) || !inItsSeat(vm)) return true;
  if (vm.launch.hash !== launch.hash || !sameSettings(vm.launch, launch)) return true;
  // A drain waits for a standby that has started, since it will soon be in service, and then moves it like any other
  // VM.
  if (!everOrderedOn(vm)) return isPaused(state) || isBeingDrained(state, vm);
  return isPaused(state) && isBeingDrained(state, vm);
}

function whyOf(state: Deployment, { vm, proven, relieves }: Instance): Why {
  if (vm || proven) return whyUpdated(state);
  return (relieves && whyLeaving(relieves)) ?? 'new';
}

function requestStandby(turn: Turn, instance: Instance): Progress {
  const { state, agenda } = turn;
  const { vm, group, leaving } = instance;
  if (leaving.some((one) => isGreen(one) && !isStranded(one))) return 'busy';
  if (!agenda.mayClaim(instance)) return 'waiting';
  const why = whyOf(state, instance);
  const balancers = vm && serves(vm) ? balancersAgainst(turn, vm, why) : null;
  if (balancers === 'waiting') return 'waiting';
  if (balancers) fail(turn, instance, balancers, { why, subject: 'green-vm' });
  else
    turn.recordOn(instance, {
      type: 'VmRequested',
      vm: turn.newId('vm'),
      instance: instance.id,
      launch: group.spec.launch.hash,
      why,
      replaces: vm && { vm: vm.id, oldFirst: false },
      canary: false,
      green: true,
      disk: null,
    });
  return 'acted';
}

function bringUp(turn: Turn, vm: Vm): Progress | null {
  if (everOrderedOn(vm)) {
    if (hasFailed(vm)) return abandon(turn, vm, failureOf(vm));
    return serves(vm) && turn.reached(vm.instance, vm.provenAt) ? null : 'busy';
  }
  if (!turn.agenda.mayStart(vm.instance.group)) return 'waiting';
  orderStart(turn, vm);
  return 'acted';
}

/** The next step for the instance's standby. Null if the swap has nothing to wait for from this instance. */
export function advanceStandby(turn: Turn, instance: Instance): Progress | null {
  const { state } = turn;
  const { standby } = instance;
  if (!standby) return needsStandby(state, instance) && !isPaused(state) ? requestStandby(turn, instance) : null;
  if (!isObsolete(state, standby)) return awaitHost(turn, standby) ?? bringUp(turn, standby);
  withdraw(turn, standby);
  return 'acted';
}

export function swapIfReady(turn: Turn, group: Group): void {
  const { state, agenda } = turn;
  if (!isSwapping(state, group) || agenda.board(group).greenAwaited.size > 0 || agenda.dirty.size > 0) return;
  // A VM that was repairing the old set is no longer needed.
  for (const { next, standby } of group.instances) if (next && standby) giveUpTurn(turn, next, null);
  turn.recordOnGroup(group, { type: 'GroupSwapped', group: group.name });
  for (const instance of group.instances) agenda.touch(instance);
}
