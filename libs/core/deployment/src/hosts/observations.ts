import type { Body, Report, VmSighting } from '@billet/contracts';
import { CONFIRM_MS, endDrain } from '../gate/exits';
import { createDeadline } from './host-steps';
import { isUnanswered } from '../messaging/messages';
import { takeTrial } from '../rollout/reconfigure';
import { isSuccessor } from '../state/state';
import type { Turn } from '../reconcile/context';
import { watchOf } from './health-verdicts';
import { createFailed, everOrderedOn, isDown, isGone, isOrderedOn, isParked, type Vm } from '../state/vm';
import { orderOf } from '../state/vm-life';

/*
 * Turns the scheduler's answers and the hosts' reports into events. Any of them may come twice, late or out of order.
 */

export function takeAnswer(turn: Turn, answer: Body<'answer'>): void {
  const { vms, instances } = turn.state;
  const unanswered = (id: string): Vm | undefined => {
    const vm = vms.get(id) ?? null;
    return isUnanswered(vm) ? vm : undefined;
  };
  for (const { vm: id, host, addresses, az } of answer.granted) {
    const vm = unanswered(id);
    if (vm)
      turn.recordOnVm(vm, {
        type: 'VmPlaced',
        vm: id,
        host,
        addresses,
        deadline: createDeadline(turn, vm, host),
        ...(az !== undefined && az !== vm.az && { az }),
      });
  }
  for (const { vm: id, refusal } of answer.refused) {
    const vm = unanswered(id);
    if (vm) turn.recordOnVm(vm, { type: 'VmRefused', vm: id, refusal });
  }
  for (const { vm: id, rules, misplaced } of answer.reviewed) {
    const vm = vms.get(id);
    if (vm && vm.rules !== rules && rules === vm.instance.group.spec.rules) {
      turn.recordOnVm(vm, { type: 'VmReviewed', vm: id, rules, misplaced });
    }
  }
  for (const { vm: id, keepAddresses } of answer.released) {
    const vm = vms.get(id);
    // A conductor that has been deposed also hears the answers to its replacement's releases, so the VM's state is
    // checked.
    if (vm && isGone(vm) && !(keepAddresses && isParked(vm)))
      turn.recordOnVm(vm, { type: 'VmReleased', vm: id, keepAddresses });
  }
  for (const { disk, instance: id, asOf } of answer.disks) {
    const instance = instances.get(id);
    const returning = instance?.returning.find((one) => one.disk === disk && one.since <= asOf);
    if (instance && returning)
      turn.recordOn(instance, { type: 'DiskReturned', instance: id, disk, unused: returning.unused });
  }
}

const sameForwards = (a: Vm['forwards'], b: Vm['forwards']): boolean =>
  a.length === b.length &&
  a.every(({ guest, address, port }, i) => b[i]?.guest === guest && b[i].address === address && b[i].port === port);

/** Records what a host reports about one VM. `current`: the agent had this VM's latest order when it looked. */
function takeSighting(turn: Turn, vm: Vm, host: string, sighting: VmSighting, current: boolean): void {
  const { id } = vm;
  const { status, boots, forwards } = sighting;
  const detail = sighting.detail ?? 'no reason was given';
  if (isOrderedOn(vm) && boots > vm.boots && status !== 'busy') {
    const { lowMs, highMs } = watchOf(vm);
    turn.recordOnVm(vm, {
      type: 'VmStarted',
      vm: id,
      boots,
      forwards,
      provenAt: turn.now + lowMs,
      deadline: turn.now + highMs,
    });
  }
  if (!current || boots < vm.boots || orderOf(vm) === 'gone' || createFailed(vm)) return;
  if (status === 'running') {
    if (isOrderedOn(vm) && !sameForwards(forwards, vm.forwards))
      turn.recordOnVm(vm, { type: 'VmForwarded', vm: id, forwards });
    takeTrial(turn, vm, sighting.trial);
  } else if (status === 'failed' && isSuccessor(vm) && vm.boots === 0) {
    turn.recordOnVm(vm, { type: 'VmCreateFailed', vm: id, host, error: detail });
  } else if (!isOrderedOn(vm)) {
    if (status === 'busy' || isDown(vm)) return;
    turn.recordOnVm(
      vm,
      everOrderedOn(vm)
        ? { type: 'VmStopped', vm: id, deadline: turn.now + CONFIRM_MS }
        : { type: 'VmCreated', vm: id },
    );
  } else if ((status === 'crashed' || status === 'failed') && vm.life.phase !== 'crashed') {
    turn.recordOnVm(vm, { type: 'VmCrashed', vm: id, detail });
    if (vm.life.phase === 'draining') endDrain(turn, vm, false);
  }
}

export function takeReport(turn: Turn, { host, stamp, vms }: Report): void {
  const { state } = turn;
  const sightings = new Map<string, VmSighting>();
  for (const sighting of vms) sightings.set(sighting.id, sighting);
  for (const vm of state.hosts.get(host) ?? []) {
    const sighting = sightings.get(vm.id);
    const current = stamp.version >= vm.orderedAt;
    sightings.delete(vm.id);
    if (sighting) takeSighting(turn, vm, host, sighting, current);
    // The VM is gone for good: the agent has the order to delete it, and ignores older ones.
    else if (current && orderOf(vm) === 'gone') turn.recordOnVm(vm, { type: 'VmGone', vm: vm.id });
  }
  if (sightings.size > 0 && stamp.version < state.version) turn.outbox.order(host);
}
