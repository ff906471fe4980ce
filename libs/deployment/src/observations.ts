import { type Body, type Notice, type Report, type Verdict, type VmSighting, type Watch } from '@billet/contracts';
import { CONFIRM_MS } from './exits';
import { isUnanswered } from './messages';
import type { Vm } from './state';
import type { Turn } from './turn';

/* Turns what other services say into events. Any of it may come twice, late or out of order. */

function watchOf({ canary, instance, signalMs, wasHealthy, launch }: Vm): Watch {
  const { lowMs, highMs } = instance.group.spec.update[canary ? 'canaryWatch' : 'updateWatch'];
  return { lowMs, highMs: Math.max((wasHealthy ? null : signalMs) ?? highMs, launch.check?.graceMs ?? 0) };
}

export function takeAnswer(turn: Turn, answer: Body<'answer'>): void {
  const { vms, instances } = turn.state;
  const unanswered = (id: string): Vm | undefined => {
    const vm = vms.get(id) ?? null;
    return isUnanswered(vm) && !vm.cleared ? vm : undefined;
  };
  for (const { vm: id, host, addresses, az } of answer.granted) {
    const vm = unanswered(id);
    if (vm)
      turn.recordOnVm(vm, {
        type: 'VmPlaced',
        vm: id,
        host,
        addresses,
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
    if (vm && !(keepAddresses && vm.parked)) turn.recordOnVm(vm, { type: 'VmReleased', vm: id, keepAddresses });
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
  if (vm.order === 'on' && boots > vm.boots && status !== 'busy') {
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
  if (!current || vm.order === 'gone' || vm.error !== null || boots < vm.boots) return;
  if (status === 'running') {
    if (vm.order === 'on' && !sameForwards(forwards, vm.forwards))
      turn.recordOnVm(vm, { type: 'VmForwarded', vm: id, forwards });
  } else if (status === 'failed' && vm === vm.instance.next && vm.boots === 0) {
    turn.recordOnVm(vm, { type: 'VmCreateFailed', vm: id, host, error: detail });
  } else if (vm.order === 'off') {
    if (status === 'busy' || vm.seen === 'off') return;
    turn.recordOnVm(
      vm,
      vm.everOrderedOn ? { type: 'VmStopped', vm: id, deadline: turn.now + CONFIRM_MS } : { type: 'VmCreated', vm: id },
    );
  } else if ((status === 'crashed' || status === 'failed') && vm.seen !== 'crashed') {
    turn.recordOnVm(vm, { type: 'VmCrashed', vm: id, detail });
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
    else if (current && vm.order === 'gone') turn.recordOnVm(vm, { type: 'VmGone', vm: vm.id });
  }
  if (sightings.size > 0 && stamp.version < state.version) turn.outbox.order(host);
}

function judge(turn: Turn, vm: Vm, { health, reason, order }: Pick<Verdict, 'health' | 'reason' | 'order'>): void {
  const booting = health === 'starting' && vm.seen === 'running';
  const deadline = vm.order === 'on' ? (booting ? (vm.deadline ?? turn.now + watchOf(vm).highMs) : null) : vm.deadline;
  turn.recordOnVm(vm, { type: 'VmJudged', vm: vm.id, boots: vm.boots, health, reason, order, deadline });
}

/** A guest that ran out of time gets no more by saying again that it is starting, or by a late signal. A crash is final. */
const changesNothing = (vm: Vm, { health, boots }: Verdict): boolean =>
  boots < vm.boots ||
  vm.cleared !== null ||
  (vm.health === 'failed' &&
    (health === 'starting' || vm.seen === 'crashed' || (vm.signalMs !== null && !vm.wasHealthy))) ||
  (vm.seen === 'off' && vm.health !== 'unknown');

export function takeVerdicts(turn: Turn, { deployment, verdicts }: Body<'verdicts'>): Notice {
  const recorded: Body<'verdictsRecorded'>['vms'] = [];
  for (const verdict of verdicts) {
    const named = turn.state.vms.get(verdict.vm);
    // A host has no say in the health of a VM that is not its own.
    const vm = named?.host === (verdict.host ?? named?.host) ? named : undefined;
    // Its start has not been reported here yet. The verdict will come again.
    if (vm && !vm.cleared && verdict.boots > vm.boots) continue;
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
      if (vm.health === 'unknown' || order <= vm.verdictOrder) continue;
      judge(turn, vm, { health: 'unknown', reason: `${name} has stopped sending heartbeats`, order });
    }
  }
  for (const { facts } of heard) if (hosts.has(facts.name)) turn.outbox.order(facts.name);
}
