import { type Body, chunked, type EventOf, LIMITS, type Notice, type SentVerdict, type Watch } from '@billet/contracts';
import { noteSilence } from '../migration/observations';
import { type Deployment, usesHost } from '../state/state';
import type { ReconcileContext } from '../reconcile/context';
import { hasFailed, isDown, isOrderedOn, isUnknown, removalOf, type Vm, wasHealthy } from '../state/vm';

/*
 * Turns health-signal's verdicts into events. Only a verdict fails a VM: when its watch time ends, the conductor asks for
 * a fresh one, and waits for as long as nobody answers.
 */

/** How long health-signal may take to answer before the task's log says that it is waiting for a verdict. */
const ANSWER_MS = 5000;

/** A guest that boots this many times without turning healthy has failed. Each boot starts a new watch time. */
const MOST_FRUITLESS_BOOTS = 6;

export function watchOf(vm: Vm): Watch {
  const { canary, instance, signalMs, launch } = vm;
  const { lowMs, highMs } = instance.group.spec.update[canary ? 'canaryWatch' : 'updateWatch'];
  return { lowMs, highMs: Math.max((wasHealthy(vm) ? null : signalMs) ?? highMs, launch.check?.graceMs ?? 0) };
}

type Judgement = Pick<EventOf<'VmJudged'>, 'health' | 'reason' | 'waitsFor'> & { readonly deadline?: number };

function judge(
  context: ReconcileContext,
  vm: Vm,
  { deadline, ...judgement }: Judgement,
  order = vm.verdictOrder,
): void {
  context.recordOnVm(vm, {
    type: 'VmJudged',
    vm: vm.id,
    boots: vm.boots,
    ...judgement,
    order,
    deadline: deadline ?? null,
  });
}

const HEALTHY: Judgement = { health: 'healthy', reason: null };

/** The end of the watch time of a VM that has yet to turn healthy. */
const watchEndOf = (vm: Vm): number | null =>
  isOrderedOn(vm) && vm.health.status === 'starting' && vm.health.waitsFor !== 'signal' ? vm.health.deadline : null;

/**
 * The judgement of a rebooted guest that has not signalled again. cloud-init runs user data only once, so the guest may
 * never do so. It counts as healthy after twice the time of its first boot.
 */
function withoutNewSignal({ boots, healthyBoot, startedAt, firstBootMs, signalMs }: Vm): Judgement {
  if (healthyBoot === boots) return HEALTHY;
  const deadline = startedAt + 2 * Math.min(firstBootMs, signalMs ?? 0);
  return { health: 'starting', reason: 'it has sent no signal in this boot', waitsFor: 'signal', deadline };
}

function outOfTime(vm: Vm, reason: string | null): Judgement {
  const limit = vm.signalMs === null || wasHealthy(vm) ? 'its watch time' : 'the time that wait_for_signal gives';
  return { health: 'failed', reason: `it was not healthy within ${limit}${reason === null ? '' : ` (${reason})`}` };
}

const answers = (context: ReconcileContext, vm: Vm, { asked }: SentVerdict): boolean =>
  asked === watchEndOf(vm) && context.overdue(vm.instance, asked);

function judgementOf(context: ReconcileContext, vm: Vm, verdict: SentVerdict): Judgement {
  const { health, reason, awaitsSignal } = verdict;
  if (health !== 'starting') return { health, reason };
  const running = vm.life.phase === 'running';
  if (running && awaitsSignal && wasHealthy(vm)) return withoutNewSignal(vm);
  if (answers(context, vm, verdict)) return outOfTime(vm, reason ?? vm.health.reason);
  return running
    ? { health, reason, deadline: watchEndOf(vm) ?? context.now + watchOf(vm).highMs }
    : { health, reason };
}

/**
 * Whether a verdict is to be ignored. A guest that ran out of time gets no more by a late signal, or by still starting.
 * A crash is final.
 */
function changesNothing(context: ReconcileContext, vm: Vm, verdict: SentVerdict): boolean {
  const { health, boots, awaitsSignal } = verdict;
  if (boots < vm.boots && !(health === 'starting' && answers(context, vm, verdict))) return true;
  if (removalOf(vm) || (isDown(vm) && !isUnknown(vm))) return true;
  // A VM that is on its way to another boot is not judged by the boot before.
  if (vm.life.phase === 'starting' && vm.boots > 0 && (health === 'failed' || health === 'paused')) return true;
  // Until the watch time is up, a failed verdict may be about the VM's previous health check.
  if (health === 'failed' && vm.health.status === 'starting' && vm.health.waitsFor === 'check')
    return !answers(context, vm, verdict);
  if (!hasFailed(vm)) return false;
  const stillStarting = health === 'starting' && !(awaitsSignal && vm.healthyBoot === boots);
  return stillStarting || vm.life.phase === 'crashed' || (vm.signalMs !== null && !wasHealthy(vm));
}

/** Only an instance's own VM waits for room on a full disk. A new one has its watch time, so that no task hangs. */
const asItCounts = (vm: Vm | undefined, verdict: SentVerdict): SentVerdict =>
  verdict.health === 'paused' && vm && !(vm === vm.instance.vm && wasHealthy(vm))
    ? { ...verdict, health: 'starting' }
    : verdict;

export function takeVerdicts(context: ReconcileContext, { deployment, verdicts }: Body<'verdicts'>): Notice {
  const recorded: Body<'verdictsRecorded'>['vms'] = [];
  for (const sent of verdicts) {
    const named = context.state.vms.get(sent.vm);
    const verdict = asItCounts(named, sent);
    // A host has no say in the health of a VM that is not its own.
    const vm = named?.host === (verdict.host ?? named?.host) ? named : undefined;
    // The host has not reported this boot yet. health-signal will send the verdict again.
    if (vm && !removalOf(vm) && verdict.boots > vm.boots) continue;
    // The verdict may overtake the host's report. Judged as a plain failure, the VM would be replaced, not started again.
    if (verdict.crashed && vm?.life.phase === 'running' && verdict.boots === vm.boots)
      context.recordOnVm(vm, { type: 'VmCrashed', vm: vm.id, detail: verdict.reason ?? 'no reason was given' });
    const counts = vm !== undefined && !changesNothing(context, vm, verdict);
    if (counts && verdict.order > vm.verdictOrder) judge(context, vm, judgementOf(context, vm, verdict), verdict.order);
    recorded.push({ vm: verdict.vm, order: counts ? vm.verdictOrder : verdict.order });
  }
  return { kind: 'verdictsRecorded', body: { deployment, vms: recorded } };
}

export function takeHostVerdicts(context: ReconcileContext, { heard, silent }: Body<'hostVerdicts'>): void {
  const { hosts } = context.state;
  for (const { name, order } of silent) {
    noteSilence(context, name, 'silent');
    for (const vm of hosts.get(name) ?? []) {
      // The same verdict counts again, since a host may get a report through and no heartbeat.
      if (isUnknown(vm) || order < vm.verdictOrder) continue;
      judge(context, vm, { health: 'unknown', reason: `${name} has stopped sending heartbeats` }, order);
    }
  }
  for (const { facts } of heard) if (usesHost(context.state, facts.name)) context.outbox.order(facts.name);
}

/** Acts on the watch deadline of a starting VM. Returns whether it recorded an event. */
export function keepWatch(context: ReconcileContext, vm: Vm): boolean {
  const { health, instance, host } = vm;
  if (!isOrderedOn(vm) || host === null || health.status !== 'starting' || health.deadline === null) return false;
  if (vm.life.phase === 'running' && vm.boots - vm.healthyBoot >= MOST_FRUITLESS_BOOTS) {
    judge(context, vm, { health: 'failed', reason: 'it keeps rebooting' });
    return true;
  }
  if (health.waitsFor === 'verdict' || !context.overdue(instance, health.deadline)) return false;
  if (health.waitsFor === 'signal') judge(context, vm, HEALTHY);
  else if (context.overdue(instance, health.deadline, ANSWER_MS))
    context.recordOnVm(vm, { type: 'VmVerdictAwaited', vm: vm.id });
  else {
    // Sending the host its orders also makes the outbox ask health-signal for the verdict.
    context.outbox.order(host);
    return false;
  }
  return true;
}

/** Asks health-signal about the VMs on these hosts whose watch time is over. */
export function verdictsWanted(
  { name: deployment, hosts }: Deployment,
  names: readonly string[],
  now: number,
): Notice[] {
  const wanted: Body<'verdictsRecorded'>['wanted'] = [];
  for (const host of names) {
    for (const vm of hosts.get(host) ?? []) {
      const deadline = watchEndOf(vm);
      if (deadline !== null && deadline <= now) wanted.push({ vm: vm.id, host, deadline });
    }
  }
  return chunked(wanted, LIMITS.batch).map((some) => ({
    kind: 'verdictsRecorded',
    body: { deployment, vms: [], wanted: some },
  }));
}
