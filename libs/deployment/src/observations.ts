import type { Body, Notice, Report, Verdict, VmSighting, Watch } from '@billet/contracts';
import { CONFIRM_MS, endDrain } from './exits';
import { createDeadline } from './host-steps';
import { isUnanswered } from './messages';
import type { Turn } from './turn';
import {
  createFailed,
  everOrderedOn,
  hasFailed,
  isDown,
  isOrderedOn,
  isParked,
  isUnknown,
  removalOf,
  type Vm,
  wasHealthy,
} from './vm';
import { orderOf } from './vm-life';

/* Turns what other services say into events. Any of it may come twice, late or out of order. */

function watchOf(vm: Vm): Watch {
  const { canary, instance, signalMs, launch } = vm;
  const { lowMs, highMs } = instance.group.spec.update[canary ? 'canaryWatch' : 'updateWatch'];
  return { lowMs, highMs: Math.max((wasHealthy(vm) ? null : signalMs) ?? highMs, launch.check?.graceMs ?? 0) };
}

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
    if (vm && !(keepAddresses && isParked(vm))) turn.recordOnVm(vm, { type: 'VmReleased', vm: id, keepAddresses });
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

/** `current`: the agent had this VM's latest order when it looked. */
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
  } else if (status === 'failed' && vm === vm.instance.next && vm.boots === 0) {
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
    // The agent ignores older orders, so nothing can bring it back.
    else if (current && orderOf(vm) === 'gone') turn.recordOnVm(vm, { type: 'VmGone', vm: vm.id });
  }
  if (sightings.size > 0 && stamp.version < state.version) turn.outbox.order(host);
}

function judge(turn: Turn, vm: Vm, { health, reason, order }: Pick<Verdict, 'health' | 'reason' | 'order'>): void {
  const booting = health === 'starting' && vm.life.phase === 'running';
  const running = vm.health.status === 'starting' ? vm.health.deadline : null;
  const deadline = booting ? (running ?? turn.now + watchOf(vm).highMs) : null;
  turn.recordOnVm(vm, { type: 'VmJudged', vm: vm.id, boots: vm.boots, health, reason, order, deadline });
}

/** A guest that ran out of time gets no more by saying again that it is starting, or by a late signal. A crash is final. */
const changesNothing = (vm: Vm, { health, boots }: Verdict): boolean =>
  boots < vm.boots ||
  removalOf(vm) !== null ||
  (hasFailed(vm) &&
    (health === 'starting' || vm.life.phase === 'crashed' || (vm.signalMs !== null && !wasHealthy(vm)))) ||
  (isDown(vm) && !isUnknown(vm));

export function takeVerdicts(turn: Turn, { deployment, verdicts }: Body<'verdicts'>): Notice {
  const recorded: Body<'verdictsRecorded'>['vms'] = [];
  for (const verdict of verdicts) {
    const named = turn.state.vms.get(verdict.vm);
    // A host has no say in the health of a VM that is not its own.
    const vm = named?.host === (verdict.host ?? named?.host) ? named : undefined;
    // Its start has not been reported here yet. The verdict will come again.
    if (vm && !removalOf(vm) && verdict.boots > vm.boots) continue;
    const counts = vm !== undefined && !changesNothing(vm, verdict);
    if (counts && verdict.order > vm.verdictOrder) judge(turn, vm, verdict);
    recorded.push({ vm: verdict.vm, order: counts ? vm.verdictOrder : verdict.order });
  }
  return { kind: 'verdictsRecorded', body: { deployment, vms: recorded } };
}

export function takeHostVerdicts(turn: Turn, { heard, silent }: Body<'hostVerdicts'>): void {
  const { hosts } = turn.state;
  for (const { name, order } of silent) {
    for (const vm of hosts.get(name) ?? []) {
      if (isUnknown(vm) || order <= vm.verdictOrder) continue;
      judge(turn, vm, { health: 'unknown', reason: `${name} has stopped sending heartbeats`, order });
    }
  }
  for (const { facts } of heard) if (hosts.has(facts.name)) turn.outbox.order(facts.name);
}
