import type { Body, ObservedVm, Report, ReportChanges } from '@billet/contracts';
import { CONFIRM_MS, endDrain } from '../gate/exits';
import { takeIngress } from '../rollout/ingress';
import { takeSnapshotAnswer } from '../snapshots/steps';
import { createDeadline } from './host-steps';
import { isUnanswered } from '../messaging/messages';
import { takeDiskSize, takeGrowthAnswer } from '../migration/growth';
import { takeMigrationAnswer, takeMigrationReport } from '../migration/observations';
import { undecidedMigrationOf } from '../state/migration';
import { takeTrial } from '../rollout/reconfigure';
import { isSuccessor } from '../state/state';
import type { ReconcileContext } from '../reconcile/context';
import { watchOf } from './health-verdicts';
import { createFailed, everOrderedOn, isDown, isGone, isOrderedOn, isParked, type Vm } from '../state/vm';
import { orderOf } from '../state/vm-life';

/*
 * Turns the scheduler's answers and the hosts' reports into events. Any of them may come twice, late or out of order.
 */

export function takeAnswer(context: ReconcileContext, answer: Body<'answer'>): void {
  const { vms, instances } = context.state;
  const unanswered = (id: string): Vm | undefined => {
    const vm = vms.get(id) ?? null;
    return isUnanswered(vm) ? vm : undefined;
  };
  takeMigrationAnswer(context, answer);
  takeGrowthAnswer(context, answer);
  takeSnapshotAnswer(context, answer);
  for (const { vm: id, host, addresses, az } of answer.granted) {
    const vm = unanswered(id);
    if (vm)
      context.recordOnVm(vm, {
        type: 'VmPlaced',
        vm: id,
        host,
        addresses,
        deadline: createDeadline(context, vm, host),
        ...(az !== undefined && az !== vm.az && { az }),
      });
  }
  for (const { vm: id, refusal } of answer.refused) {
    const vm = unanswered(id);
    if (vm) context.recordOnVm(vm, { type: 'VmRefused', vm: id, refusal });
  }
  for (const { vm: id, rules, misplaced } of answer.reviewed) {
    const vm = vms.get(id);
    if (vm && vm.rules !== rules && rules === vm.instance.group.spec.rules) {
      context.recordOnVm(vm, { type: 'VmReviewed', vm: id, rules, misplaced });
    }
  }
  for (const { vm: id, keepAddresses } of answer.released) {
    const vm = vms.get(id);
    // A conductor that has been deposed also hears the answers to its replacement's releases, so the VM's state is
    // checked.
    if (vm && isGone(vm) && !(keepAddresses && isParked(vm)))
      context.recordOnVm(vm, { type: 'VmReleased', vm: id, keepAddresses });
  }
  for (const { disk, instance: id, asOf } of answer.disks) {
    const instance = instances.get(id);
    const returning = instance?.returning.find((one) => one.disk === disk && one.since <= asOf);
    if (instance && returning)
      context.recordOn(instance, { type: 'DiskReturned', instance: id, disk, unused: returning.unused });
  }
}

const sameForwards = (a: Vm['forwards'], b: Vm['forwards']): boolean =>
  a.length === b.length &&
  a.every(({ guest, address, port }, i) => b[i]?.guest === guest && b[i].address === address && b[i].port === port);

/** Records what a host reports about one VM. `current`: the agent had this VM's latest order when it looked. */
function takeObservation(
  context: ReconcileContext,
  vm: Vm,
  host: string,
  observed: ObservedVm,
  current: boolean,
): void {
  const { id } = vm;
  const { status, boots, forwards, hardware } = observed;
  const detail = observed.detail ?? 'no reason was given';
  if (isOrderedOn(vm) && boots > vm.boots && status !== 'busy') {
    const { lowMs, highMs } = watchOf(vm);
    context.recordOnVm(vm, {
      type: 'VmStarted',
      vm: id,
      boots,
      forwards,
      provenAt: context.now + lowMs,
      deadline: context.now + highMs,
      ...(hardware && { hardware }),
    });
  }
  if (!current || boots < vm.boots || orderOf(vm) === 'gone' || createFailed(vm)) return;
  if (status === 'running') {
    if (isOrderedOn(vm) && !sameForwards(forwards, vm.forwards))
      context.recordOnVm(vm, { type: 'VmForwarded', vm: id, forwards });
    takeTrial(context, vm, observed.trial);
    takeDiskSize(context, vm, observed);
    takeIngress(context, vm, observed);
  } else if (status === 'failed' && isSuccessor(vm) && vm.boots === 0) {
    context.recordOnVm(vm, { type: 'VmCreateFailed', vm: id, host, error: detail });
  } else if (!isOrderedOn(vm)) {
    if (status === 'busy' || isDown(vm)) return;
    context.recordOnVm(
      vm,
      everOrderedOn(vm)
        ? { type: 'VmStopped', vm: id, deadline: context.now + CONFIRM_MS }
        : { type: 'VmCreated', vm: id },
    );
  } else if ((status === 'crashed' || status === 'failed') && vm.life.phase !== 'crashed') {
    context.recordOnVm(vm, { type: 'VmCrashed', vm: id, detail });
    if (vm.life.phase === 'draining') endDrain(context, vm, false);
  }
}

/** Records what a report says of one VM. `observed` is absent if the host does not have it. */
function takeNews(
  context: ReconcileContext,
  vm: Vm,
  { host, stamp }: Pick<Report, 'host' | 'stamp'>,
  observed?: ObservedVm,
): void {
  const current = stamp.version >= vm.orderedAt;
  if (observed) takeObservation(context, vm, host, observed, current);
  // The VM is gone for good: the agent has the order to delete it, and ignores older ones.
  else if (current && orderOf(vm) === 'gone' && !undecidedMigrationOf(vm))
    context.recordOnVm(vm, { type: 'VmGone', vm: vm.id });
}

export function takeReport(context: ReconcileContext, report: Report): void {
  const { state } = context;
  const { host, stamp, vms } = report;
  if (report.migrations || state.migrationHosts.has(host)) takeMigrationReport(context, report);
  const observations = new Map<string, ObservedVm>();
  for (const observed of vms) observations.set(observed.id, observed);
  for (const vm of state.hosts.get(host) ?? []) {
    takeNews(context, vm, report, observations.get(vm.id));
    observations.delete(vm.id);
  }
  if (observations.size > 0 && stamp.version < state.version) context.outbox.order(host);
  context.outbox.orders.heard(host, report.takesChanges === true);
}

export function takeReportChanges(context: ReconcileContext, report: ReportChanges): void {
  const { state } = context;
  const { host, stamp } = report;
  const onHost = (id: string): Vm | undefined => {
    const vm = state.vms.get(id);
    return vm && state.hosts.get(host)?.has(vm) ? vm : undefined;
  };
  for (const observed of report.vms) {
    const vm = onHost(observed.id);
    if (vm) takeNews(context, vm, report, observed);
    else if (stamp.version < state.version) context.outbox.order(host);
  }
  for (const vm of report.gone.map(onHost)) if (vm) takeNews(context, vm, report);
}
