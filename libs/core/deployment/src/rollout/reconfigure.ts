import { canonical, hashOf, type HealthCheck, type Launch, type InstanceFailure, type Trial } from '@billet/contracts';
import { waitForBalancers } from '../gate/exits';
import { isRetiring, shouldRun } from '../state/instance-intent';
import { isFrozen, sourceFor, specFor } from './released-spec';
import { fail } from './failures';
import { differsInSettings, sameCheck, sameSettings } from '../state/settings';
import { type Deployment, type Instance, labelOf } from '../state/state';
import type { Progress } from './successor';
import type { ReconcileContext } from '../reconcile/context';
import { hasFailed, isOrderedOn, isStopping, isUnknown, type Reconfiguration, serves, type Vm } from '../state/vm';
import { whyUpdated } from '../reconcile/desired-changes';

/*
 * Changes the health check or load balancer setting of running VMs, without replacing them. A serving VM goes through
 * the gate, canaries first. Its host tries the new check, and the balancer's new port, while the old ones stay in
 * force. Only then does the VM get them, and it is watched. So a mistyped path fails its canary, and takes nothing out
 * of service.
 */

/** Time for an order to reach a host, and for its report to come back. */
const ROUND_TRIP_MS = 5000;
const PORT_CHECK = { path: null, intervalMs: 1000, timeoutMs: 2000, unhealthyAfter: 3, healthyAfter: 1, graceMs: 0 };

/** The time by which the check has had enough runs to pass or fail the VM. */
function decidedAt({ now }: ReconcileContext, { startedAt }: Vm, check: HealthCheck | null): number {
  if (!check) return now + ROUND_TRIP_MS;
  const { graceMs, unhealthyAfter, healthyAfter, intervalMs, timeoutMs } = check;
  return Math.max(now, startedAt + graceMs) + (unhealthyAfter + healthyAfter) * intervalMs + timeoutMs + ROUND_TRIP_MS;
}

function trialsFor({ launch: own, instance }: Vm): HealthCheck[] {
  const { launch } = instance.group.spec;
  const trials = launch.check && !sameCheck(own, launch) ? [launch.check] : [];
  const port = launch.balancing?.port;
  const isKnownOpen = port === undefined || port === own.balancing?.port || port === launch.check?.port;
  return isKnownOpen ? trials : [...trials, { ...PORT_CHECK, port }];
}

/** Gives a failed VM that still runs time to pass its new check, since the old check may have been the only fault. */
function anotherChance(context: ReconcileContext, vm: Vm, launch: Launch): { passBy?: number } {
  const mayPass = hasFailed(vm) && vm.life.phase === 'running' && !sameCheck(vm.launch, launch);
  return mayPass ? { passBy: decidedAt(context, vm, launch.check) } : {};
}

function apply(context: ReconcileContext, vm: Vm, canary: boolean, notBefore = 0): void {
  const { lowMs } = vm.instance.group.spec.update[canary ? 'canaryWatch' : 'updateWatch'];
  const watch = { why: whyUpdated(context.state), canary, until: Math.max(context.now + lowMs, notBefore) };
  context.recordOnVm(vm, { type: 'VmReconfigured', vm: vm.id, source: 'current', watch });
}

function tryOrApply(context: ReconcileContext, vm: Vm, canary: boolean, check: HealthCheck | undefined): void {
  if (!check) return apply(context, vm, canary);
  const why = whyUpdated(context.state);
  context.recordOnVm(vm, {
    type: 'VmTrialBegan',
    vm: vm.id,
    why,
    canary,
    check,
    deadline: decidedAt(context, vm, check),
  });
}

export const beginReconfiguration = (context: ReconcileContext, vm: Vm, canary: boolean): void =>
  tryOrApply(context, vm, canary, trialsFor(vm)[0]);

function undo(context: ReconcileContext, vm: Vm): void {
  const chance = vm.reconfiguration?.phase === 'watch' && anotherChance(context, vm, vm.reconfiguration.before);
  context.recordOnVm(vm, { type: 'VmReconfigureEnded', vm: vm.id, outcome: 'undone', ...chance });
}

function failWith(context: ReconcileContext, vm: Vm, failure: InstanceFailure): void {
  fail(context, vm.instance, failure, { subject: 'settings', dispose: () => undo(context, vm) });
}

const unhealthy = ({ instance, host }: Vm, reason: string): InstanceFailure => ({
  code: 'unhealthy',
  instance: labelOf(instance),
  host: host ?? '',
  reason,
  vm: null,
  oldVmRunning: true,
});

function isCalledOff(state: Deployment, vm: Vm, { phase, specRevision }: Reconfiguration): boolean {
  const { instance } = vm;
  if (specRevision !== state.specRevision || !shouldRun(instance) || isFrozen(state, instance)) return true;
  return phase === 'trial' ? !serves(vm) : isUnknown(vm);
}

/** Acts on the host's report of the check that is on trial. Only a report ends a trial, never silence. */
export function takeTrial(context: ReconcileContext, vm: Vm, trial: Trial | undefined): void {
  const { reconfiguration, instance } = vm;
  if (reconfiguration?.phase !== 'trial' || isCalledOff(context.state, vm, reconfiguration)) return;
  const { check, deadline } = reconfiguration;
  const canary = instance.inFlight?.canary ?? false;
  // An agent of 0.2.0 cannot run trials. Its VM gets the check at once, and is watched for as long as that could take
  // to fail.
  if (!trial) return apply(context, vm, canary, decidedAt(context, vm, instance.group.spec.launch.check));
  if (trial.check !== hashOf(check)) return;
  const trials = trialsFor(vm);
  if (trial.passed) tryOrApply(context, vm, canary, trials[trials.findIndex((one) => hashOf(one) === trial.check) + 1]);
  else if (context.overdue(instance, deadline)) {
    const what =
      canonical(check) === canonical(instance.group.spec.launch.check) ? 'health check' : 'load balancer port';
    failWith(
      context,
      vm,
      unhealthy(vm, `it did not pass with its new ${what} (${trial.detail ?? 'no reason was given'})`),
    );
  }
}

function watch(context: ReconcileContext, vm: Vm, until: number): Progress {
  if (hasFailed(vm)) {
    failWith(
      context,
      vm,
      unhealthy(vm, `it failed with its new settings (${vm.health.reason ?? 'no reason was given'})`),
    );
    return 'acted';
  }
  if (!serves(vm) || !context.reached(vm.instance, until)) return 'busy';
  const balancers = waitForBalancers(context, vm, context.workQueue.backends.listedAt(vm), whyUpdated(context.state));
  if (balancers === 'waiting') return 'busy';
  if (balancers) failWith(context, vm, balancers);
  else context.recordOnVm(vm, { type: 'VmReconfigureEnded', vm: vm.id, outcome: 'kept' });
  return 'acted';
}

/**
 * Whether a booting VM keeps its settings until it passes the gate: it may be healthy already, unknown to the
 * conductor. It gets the new ones at once if they are the released ones, or if its own are unreleased and it has missed
 * its check.
 */
function keepsWhileBooting(vm: Vm, wanted: Launch): boolean {
  if (vm.health.status !== 'starting' || !isOrderedOn(vm)) return false;
  const released = vm.instance.group.released?.launch;
  if (released && sameSettings(wanted, released)) return false;
  return vm.health.reason === null || (released !== undefined && sameSettings(vm.launch, released));
}

/**
 * Gives a VM that does not serve the settings that a new VM would get. It has no traffic to lose, so it skips the gate.
 */
function follow(context: ReconcileContext, vm: Vm): boolean {
  const { state } = context;
  if (serves(vm) || isUnknown(vm) || isStopping(vm) || isRetiring(vm.instance)) return false;
  // A paused VM will serve again as it is, so it waits for the canaries.
  if (vm.health.status === 'paused') return false;
  const { launch } = specFor(state, vm.instance);
  if (!differsInSettings(vm.launch, launch) || keepsWhileBooting(vm, launch)) return false;
  const source = sourceFor(state, vm.instance);
  context.recordOnVm(vm, { type: 'VmReconfigured', vm: vm.id, source, ...anotherChance(context, vm, launch) });
  return true;
}

export function advanceSettings(context: ReconcileContext, { vm, next }: Instance): Progress | null {
  if (!vm?.reconfiguration) return [vm, next].some((one) => one && follow(context, one)) ? 'acted' : null;
  const { reconfiguration, instance, host } = vm;
  if (isCalledOff(context.state, vm, reconfiguration)) {
    undo(context, vm);
    return 'acted';
  }
  if (reconfiguration.phase === 'watch') return watch(context, vm, reconfiguration.until);
  // Sending the orders again makes the host report on the trial.
  if (host !== null && context.overdue(instance, reconfiguration.deadline)) context.outbox.order(host);
  return 'busy';
}
