import { canonical, hashOf, type HealthCheck, type Launch } from '@billet/contracts';
import type { LocalVm, Order } from './local-vm';
import { type Job, planOf, type StopOptions, type VmPlan, type VmState } from './vm';

const watchKeys = new WeakMap<Launch, string>();

function watchKey(launch: Launch): string {
  let key = watchKeys.get(launch);
  if (key === undefined) {
    const { check, ports, balancing, drainHook, stopTimeoutMs, ingress } = launch;
    watchKeys.set(
      launch,
      (key = canonical([check, ports, balancing?.port, drainHook?.port, stopTimeoutMs, ingress?.hash])),
    );
  }
  return key;
}

const checkHashes = new WeakMap<HealthCheck, string>();

export function checkHash(check: HealthCheck | undefined): string | undefined {
  if (check && !checkHashes.has(check)) checkHashes.set(check, hashOf(check));
  return check && checkHashes.get(check);
}

/** Whether a running VM's order has changed in a way that the hypervisor has to be told of. */
function needsWatch(applied: VmPlan | null, { vm, launch }: Order, { signal }: VmState): boolean {
  return (
    applied === null ||
    watchKey(applied.launch) !== watchKey(launch) ||
    applied.disk?.size !== vm.disk?.size ||
    checkHash(applied.trialCheck) !== checkHash(vm.trialCheck) ||
    (signal === null && applied.awaitsSignal !== vm.awaitsSignal)
  );
}

/**
 * Whether a job should be abandoned. A create or a start may hang, so one that is no longer ordered is not waited for.
 */
export function isUnwanted({ action }: Job, order: Order | null): boolean {
  return action === 'start' ? order?.vm.power !== 'on' : action === 'create' && order === null;
}

function stopOptionsFor({ vm: { farewell }, launch: { drainHook } }: Order): StopOptions {
  const hook = drainHook && farewell?.reason ? { ...drainHook, reason: farewell.reason } : null;
  return { hook, keepConsole: farewell?.failed ?? false, ...(farewell?.hard && { hard: true }) };
}

export function nextJob({ id, order, state, error, watching, owner }: LocalVm): Job | null {
  if (!order) return { action: state?.status === 'running' ? 'stop' : 'destroy', id };
  let action: Job['action'] | null = null;
  if (order.vm.power === 'off' && state) action = state.status === 'off' ? null : 'stop';
  else if (!state || state.status === 'off') action = error !== null ? null : state ? 'start' : 'create';
  else if (state.status === 'running' && needsWatch(watching, order, state)) action = 'watch';
  if (action === null || action === 'stop') return action && { action, id, stopOptions: stopOptionsFor(order) };
  return { action, id, plan: planOf(order.vm, order.launch, owner.deployment) };
}
