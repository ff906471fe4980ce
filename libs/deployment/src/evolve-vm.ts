import { bug, type DeploymentEvent, entry, type EventOf, type Recorded } from '@billet/contracts';
import { ACCESS_MS } from './access';
import { noteSetback } from './backoff';
import { evictionOf } from './evictions';
import { giveBack, noteOrphan } from './evolve-instance';
import { AUTOSCALER } from './mandate';
import { type Deployment, instanceOf, type Vm } from './state';

type VmEvent = Extract<DeploymentEvent, { vm: string }>;

function request(state: Deployment, event: Recorded<EventOf<'VmRequested'>>): void {
  const instance = instanceOf(state, event.instance);
  const { spec } = instance.group;
  const { why, replaces, canary } = event;
  const current = event.launch === spec.launch.hash;
  const vm: Vm = {
    id: event.vm,
    instance,
    why,
    specRevision: state.specRevision,
    az: instance.az,
    seatAz: instance.az,
    staticIps: instance.staticIps,
    disk: event.disk,
    replaces,
    canary,
    leaves: evictionOf(state, instance)?.host ?? null,
    autoscaled: why === 'new' && event.actor === AUTOSCALER,
    green: event.green ?? false,
    superseded: false,
    // An older launch spec may know nothing of signals.
    signalMs: current ? spec.update.signalMs : null,
    launch: current ? spec.launch : (instance.provenLaunch ?? bug('unknown launch spec')),
    rules: spec.rules,
    misplaced: null,
    host: null,
    addresses: [],
    refusal: null,
    error: null,
    order: 'off',
    orderedAt: 0,
    seen: 'nothing',
    everOrderedOn: false,
    boots: 0,
    forwards: [],
    health: 'starting',
    reason: null,
    verdictOrder: 0,
    wasHealthy: false,
    proven: false,
    provenAt: 0,
    deadline: null,
    lost: false,
    shelved: false,
    cleared: null,
    drain: null,
    stranded: false,
    parked: false,
  };
  state.vms.set(vm.id, vm);
  instance.next = vm;
  instance.lostOn = null;
  if (why === 'placement') instance.group.inUpdate?.add(instance);
  const inPause = instance.turn?.inPause ?? state.paused;
  if (why === 'heal' && !instance.turn) noteSetback(instance, event.at);
  if (why !== 'new') instance.turn = { why, canary, oldFirst: replaces?.oldFirst ?? false, inPause };
}

function order(state: Deployment, vm: Vm, what: Vm['order'], deadline: number | null): void {
  vm.order = what;
  vm.orderedAt = state.version;
  vm.deadline = deadline;
  vm.drain = null;
}

function beginStop(state: Deployment, vm: Vm, { drain, deadline }: EventOf<'VmCleared' | 'VmPowerOffOrdered'>): void {
  if (drain) Object.assign(vm, { drain: { ...drain, since: state.version }, deadline: null });
  else order(state, vm, vm.seen === 'running' || !vm.cleared ? 'off' : 'gone', deadline);
}

/** The instance's disk changes only once a VM has really started with the new one. Until then the old one is safe. */
function takeOverDisk(state: Deployment, { instance, disk, host, az, specRevision }: Vm): void {
  if (instance.disk && instance.disk.id !== disk?.id) {
    if (!disk?.copyOf) noteOrphan(state, instance, specRevision);
    giveBack(state, instance, instance.disk.id, false);
  }
  instance.disk = disk && host !== null ? { id: disk.id, size: disk.size, host, az } : null;
  instance.lostDiskSize = 0;
  const attached = instance.attach?.disk.id;
  if (attached === disk?.id || attached === disk?.copyOf?.id) instance.attach = null;
}

function vanish(state: Deployment, vm: Vm): void {
  const { instance, disk, host } = vm;
  Object.assign(vm, { seen: 'gone', deadline: null, drain: null });
  if (disk && vm.boots === 0 && disk.id !== instance.disk?.id) {
    giveBack(state, instance, disk.id, disk.fresh && (!vm.everOrderedOn || vm.error !== null));
  }
  if (host === null) return;
  const onHost = state.hosts.get(host);
  onHost?.delete(vm);
  if (onHost?.size === 0) state.hosts.delete(host);
}

function clear(state: Deployment, vm: Vm, event: EventOf<'VmCleared'>): void {
  const { instance } = vm;
  // A swap is undone for the one instance whose successor did not last.
  const old = instance.next === vm ? (instance.vm ?? instance.relieves?.vm) : null;
  if (old) old.superseded = false;
  if (instance.vm === vm && state.drains.get(vm.host ?? '')?.task) instance.displacedFrom = vm.host;
  if (instance.vm === vm) Object.assign(instance, { vm: null, evictionBlock: null, evictionTries: 0 });
  if (instance.next === vm) instance.next = null;
  instance.leaving = [...instance.leaving, vm];
  vm.cleared = event.why;
  beginStop(state, vm, event);
  if (vm.host === null) vanish(state, vm);
}

function seat(vm: Vm, proven: boolean): void {
  const { instance } = vm;
  if (instance.next === vm) {
    Object.assign(instance, { vm, next: null, turn: null, fallback: null, attempts: [], summoned: null });
    if (proven && vm.canary) instance.group.canariesPassed++;
    if (vm.az !== vm.seatAz && instance.az === vm.seatAz) {
      instance.az = vm.seatAz = vm.az;
      instance.group.spilt = true;
    }
    vm.green = false;
  }
  if (!proven) return;
  if (vm.launch.hash === instance.group.spec.launch.hash) instance.group.tolerated.delete(instance);
  vm.proven = true;
  Object.assign(instance, { provenLaunch: vm.launch, failure: null, retryAt: null, displacedFrom: null });
  if (instance.summoned === 'start') instance.summoned = null;
}

export function evolveVm(state: Deployment, event: Recorded<VmEvent>): void {
  if (event.type === 'VmRequested') return request(state, event);
  const vm = state.vms.get(event.vm) ?? bug(`${event.type} names unknown VM ${event.vm}`);
  const { instance } = vm;
  switch (event.type) {
    case 'VmPlaced':
      vm.host = event.host;
      vm.az = event.az ?? vm.az;
      vm.addresses = event.addresses;
      state.bridged ||= event.addresses.some(({ bridge }) => bridge);
      order(state, vm, 'off', null);
      entry(state.hosts, event.host, () => new Set()).add(vm);
      break;
    case 'VmRefused':
      vm.refusal = event.refusal;
      break;
    case 'VmCreated':
      vm.seen = 'off';
      break;
    case 'VmCreateFailed':
      vm.error = event.error;
      instance.attempts = [...instance.attempts, { host: event.host, error: event.error }];
      break;
    case 'VmStartOrdered':
      vm.everOrderedOn = true;
      vm.proven = vm.shelved = false;
      order(state, vm, 'on', null);
      break;
    case 'VmStarted':
      if (vm.boots === 0) takeOverDisk(state, vm);
      instance.lastAddresses = vm.addresses;
      Object.assign(vm, { seen: 'running', health: 'starting', reason: null, boots: event.boots });
      Object.assign(vm, { forwards: event.forwards, provenAt: event.provenAt, deadline: event.deadline });
      break;
    case 'VmCrashed':
      Object.assign(vm, { seen: 'crashed', health: 'failed', reason: event.detail, deadline: null });
      break;
    case 'VmForwarded':
      vm.forwards = event.forwards;
      break;
    case 'VmJudged':
      Object.assign(vm, { health: event.health, reason: event.reason, verdictOrder: event.order });
      vm.deadline = event.deadline;
      vm.wasHealthy ||= event.health === 'healthy';
      vm.lost &&= event.health === 'unknown';
      break;
    case 'VmAccessed':
      for (const [task, { at }] of state.accesses) if (event.at - at > ACCESS_MS) state.accesses.delete(task);
      state.accesses.set(event.task ?? '', { vm: vm.id, host: vm.host, way: event.way, at: event.at });
      break;
    case 'VmLost':
      vm.lost = true;
      if (event.fate !== 'lost' && !vm.cleared) instance.lostOn = vm.host;
      break;
    case 'VmReviewed':
      vm.rules = event.rules;
      vm.misplaced = event.misplaced;
      break;
    case 'VmSeated':
      seat(vm, event.proven);
      break;
    case 'VmPowerOffOrdered':
      vm.shelved = event.why === 'drain';
      beginStop(state, vm, event);
      break;
    case 'VmDrained':
      order(state, vm, vm.seen === 'running' || !vm.cleared ? 'off' : 'gone', event.deadline);
      break;
    case 'VmCleared':
      clear(state, vm, event);
      break;
    case 'VmStopped':
      Object.assign(vm, {
        seen: 'off',
        health: 'starting',
        reason: null,
        forwards: [],
        deadline: null,
        stranded: false,
      });
      if (vm.cleared) order(state, vm, 'gone', event.deadline);
      break;
    case 'VmGone':
      vanish(state, vm);
      break;
    case 'VmStranded':
      vm.stranded = true;
      vm.deadline = null;
      break;
    case 'VmReleased':
      vm.parked = event.keepAddresses;
      if (vm.parked) break;
      instance.leaving = instance.leaving.filter((one) => one !== vm);
      state.vms.delete(vm.id);
      break;
  }
}
