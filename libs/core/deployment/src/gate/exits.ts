import type { EventOf, InstanceFailure, Why } from '@billet/contracts';
import { currentSpec } from '../state/evolve-history';
import { silentHostOf } from '../state/migration';
import { isForced } from '../tasks/force';
import { fail } from '../rollout/failures';
import { labelOf } from '../state/state';
import type { ReconcileContext } from '../reconcile/context';
import { isGreen, isUnknown, type Vm, wasHealthy } from '../state/vm';
import type { LifeIn } from '../state/vm-life';

/* The steps by which a VM leaves after the gate has cleared it: drained, stopped, gone. Each has a stored deadline. */

/** How long a host has, beyond the guest's own time to shut down, to confirm a step. */
export const CONFIRM_MS = 60_000;

export const stopDeadline = ({ now }: ReconcileContext, { launch }: Vm): number =>
  now + (launch.drainHook?.timeoutMs ?? 0) + launch.stopTimeoutMs + CONFIRM_MS;

export const balancersOf = ({ state }: ReconcileContext, { launch }: Vm): string[] => [
  ...(state.balancers.get(launch.balancing?.backend ?? '') ?? []),
];

/** The time limits for draining a VM's connections. Empty if the VM can have no requests in progress. */
export function drainFor(context: ReconcileContext, vm: Vm): Pick<EventOf<'VmCleared'>, 'drain'> {
  const { balancing } = vm.launch;
  if (!balancing?.drainTimeoutMs || !wasHealthy(vm) || isGreen(vm)) return {};
  if (vm.life.phase !== 'running' || isUnknown(vm)) return {};
  if (balancing.drainDelayMs === 0 && balancersOf(context, vm).length === 0) return {};
  return { drain: { notBefore: context.now + balancing.drainDelayMs, until: context.now + balancing.drainTimeoutMs } };
}

/**
 * Waits for every balancer of the VM's backend to be alive and to apply `version`. Null: they have. A failure: one is
 * silent.
 */
export function waitForBalancers(
  context: ReconcileContext,
  vm: Vm,
  version: number,
  why: Why,
): InstanceFailure | 'waiting' | null {
  const { instance, launch } = vm;
  if (!launch.balancing) return null;
  const { backend } = launch.balancing;
  const behind = balancersOf(context, vm).filter((name) => !context.balancers.hasApplied(name, version, context.now));
  if (behind.length === 0) return null;
  context.workQueue.waitingForBalancers.add(instance);
  if (!behind.every((name) => context.reached(instance, context.balancers.givenUpAt(name)))) return 'waiting';
  if (isForced(context.state, instance, why)) return null;
  return { code: 'balancer-silent', instance: labelOf(instance), backend, balancer: behind[0] ?? '' };
}

/** How long after a deploy a balancer may take to say that it serves a backend which that deploy named. */
const JOIN_MS = 10_000;

/** An update must not take a VM from a backend that balancers serve to one that none does, as a mistyped name would. */
function unservedBackend(context: ReconcileContext, vm: Vm, why: Why): InstanceFailure | 'waiting' | null {
  const { state } = context;
  const { instance, launch } = vm;
  const [from, to] = [launch.balancing?.backend, instance.group.spec.launch.balancing?.backend];
  if (why !== 'update' || !from || !to || balancersOf(context, vm).length === 0) return null;
  if (state.balancers.get(to)?.size || isForced(state, instance, why)) return null;
  context.workQueue.waitingForBalancers.add(instance);
  if (!context.overdue(instance, currentSpec(state)?.at ?? 0, JOIN_MS)) return 'waiting';
  return { code: 'backend-unserved', instance: labelOf(instance), from, to };
}

/** Null if the balancers are ready for a serving VM to be changed or taken down without losing requests. */
export const balancersAgainst = (context: ReconcileContext, vm: Vm, why: Why): InstanceFailure | 'waiting' | null =>
  waitForBalancers(context, vm, 0, why) ?? unservedBackend(context, vm, why);

export function endDrain(context: ReconcileContext, vm: Vm, late: boolean): void {
  context.recordOnVm(vm, { type: 'VmDrained', vm: vm.id, late, deadline: stopDeadline(context, vm) });
}

function advanceDrain(context: ReconcileContext, vm: Vm, { since, notBefore, until }: LifeIn<'draining'>): boolean {
  const { instance } = vm;
  const busy = balancersOf(context, vm).filter((name) => !context.balancers.hasDrained(name, vm.id, since));
  const over =
    isUnknown(vm) ||
    context.overdue(instance, until) ||
    (context.reached(instance, notBefore) &&
      busy.every((name) => context.reached(instance, context.balancers.givenUpAt(name))));
  if (over) endDrain(context, vm, busy.length > 0);
  else context.workQueue.waitingForBalancers.add(instance);
  return over;
}

/** Moves a leaving VM on when its step has ended or timed out. Returns whether it recorded an event. */
export function advanceExit(context: ReconcileContext, vm: Vm): boolean {
  const { life, instance } = vm;
  if (life.phase === 'draining') return advanceDrain(context, vm, life);
  if (life.phase !== 'stopping' && life.phase !== 'deleting') return false;
  if (!isUnknown(vm) && !context.overdue(instance, life.deadline)) return false;
  context.recordOnVm(vm, { type: 'VmStranded', vm: vm.id });
  if (life.exit.kind === 'power-off')
    fail(context, instance, { code: 'host-silent', instance: labelOf(instance), host: silentHostOf(vm) });
  return true;
}
