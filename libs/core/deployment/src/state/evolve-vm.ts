import { bug, type DeploymentEvent, entry, type EventOf, inPool, type Recorded } from '@billet/contracts';
import { giveBack, giveUpDisk, noteOrphan, noteFailure } from './evolve-instance';
import { legacyLeaves, legacySpec } from './evolve-legacy';
import { removeFrom } from './evolve-migration';
import { NO_TRIES } from './migration';
import { evolveSettings } from './evolve-settings';
import { intentAfter } from './instance-intent';
import { isPaused } from './rollout-state';
import { ACCESS_MS, AUTOSCALER, type Deployment, instanceOf, isSuccessor, type LastVm, vmsOf } from './state';
import {
  createFailureOf,
  everOrderedOn,
  isGone,
  isGreen,
  NO_INGRESS,
  removalOf,
  specFrom,
  type Vm,
  type VmHealth,
  type VmSpec,
} from './vm';
import { lifeAfter, orderOf } from './vm-life';

export type VmEvent = Exclude<Extract<DeploymentEvent, { vm: string }>, { migration: string }>;

const NOT_STARTED: VmHealth = { status: 'starting', reason: null, deadline: null, waitsFor: 'boot' };

const KEPT_CRASHES = 10;

function standBy(vm: Vm): void {
  const { instance } = vm;
  instance.standby = vm;
  instance.group.swap = 'pending';
  if (instance.proven) instance.group.inUpdate?.add(instance);
}

type Origin = Pick<
  Vm,
  'id' | 'instance' | 'why' | 'disk' | 'replaces' | 'canary' | 'leaves' | 'autoscaled' | 'traffic'
> &
  VmSpec;

function addVm(
  state: Deployment,
  { id, instance, why, disk, replaces, canary, leaves, autoscaled, traffic, launch, signalMs }: Origin,
): Vm {
  const vm: Vm = {
    id,
    instance,
    why,
    specRevision: state.specRevision,
    az: instance.az,
    assignedAz: instance.az,
    rezonedTo: null,
    staticIps: instance.staticIps,
    disk,
    growth: null,
    replaces,
    canary,
    leaves,
    autoscaled,
    launch,
    reconfiguration: null,
    ingress: launch.ingress ? { phase: 'in-force', hash: launch.ingress.hash } : NO_INGRESS,
    signalMs,
    rules: instance.group.spec.rules,
    misplaced: null,
    life: { phase: 'requested' },
    orderedAt: 0,
    host: null,
    addresses: [],
    boots: 0,
    forwards: [],
    hardware: null,
    migrationTries: NO_TRIES,
    health: NOT_STARTED,
    verdictOrder: 0,
    reached: 'nothing',
    provenAt: 0,
    startedAt: 0,
    firstBootMs: 0,
    healthyBoot: 0,
    crashTimes: [],
    traffic,
  };
  state.vms.set(vm.id, vm);
  instance.lostOn = null;
  return vm;
}

function adopt(state: Deployment, { vm: id, instance: owner, launch, disk }: EventOf<'VmAdopted'>): void {
  const instance = instanceOf(state, owner);
  const plain = { replaces: null, canary: false, leaves: null, autoscaled: false, signalMs: null };
  instance.next = addVm(state, { id, instance, launch, disk, why: 'heal', traffic: 'live', ...plain });
}

function request(state: Deployment, event: Recorded<EventOf<'VmRequested'>>): void {
  const instance = instanceOf(state, event.instance);
  const { why, replaces, canary, disk } = event;
  const { launch, signalMs } =
    (event.source ? specFrom(instance, event.source) : legacySpec(instance, event)) ?? bug('unknown launch spec');
  const vm = addVm(state, {
    id: event.vm,
    instance,
    why,
    disk,
    replaces,
    canary,
    launch,
    signalMs,
    leaves: event.leaves ?? legacyLeaves(instance, event),
    autoscaled: why === 'new' && event.actor === AUTOSCALER,
    traffic: event.green ? 'green' : 'live',
  });
  if (event.green) return standBy(vm);
  instance.next = vm;
  if (why === 'placement') instance.group.inUpdate?.add(instance);
  const inPause = instance.inFlight?.inPause ?? isPaused(state);
  if (why === 'heal' && !instance.inFlight) noteFailure(instance, event.at);
  if (why !== 'new') instance.inFlight = { why, canary, oldFirst: replaces?.oldFirst ?? false, inPause };
}

/**
 * Makes the VM's disk the instance's. This waits until the VM has really started, so that the old disk is safe until
 * then.
 */
function takeOverDisk(state: Deployment, { instance, disk, host, az, specRevision }: Vm): void {
  if (instance.disk && instance.disk.id !== disk?.id) {
    if (!disk?.copyOf && disk?.snapshot === undefined) noteOrphan(state, instance, specRevision);
    giveUpDisk(state, instance, instance.disk.id);
    instance.formerAz = null;
  }
  instance.disk = disk && host !== null ? { id: disk.id, size: disk.size, host, az, ...inPool(disk.pool) } : null;
  instance.lostDiskSize = 0;
  const { attach } = instance;
  const attached = attach?.kind === 'snapshot' ? attach.snapshot : attach?.disk.id;
  if (attached !== undefined && [disk?.id, disk?.copyOf?.id, disk?.snapshot].includes(attached)) instance.attach = null;
}

const lastVmOf = ({ az, addresses, staticIps, launch }: Vm): LastVm => ({
  az,
  addresses,
  staticIps,
  size: launch.size,
});

function vanish(state: Deployment, vm: Vm): void {
  const { instance, disk, host } = vm;
  if (disk && vm.boots === 0 && disk.id !== instance.disk?.id) {
    giveBack(state, instance, disk.id, disk.fresh && (!everOrderedOn(vm) || createFailureOf(vm) === 'error'));
  }
  if (host !== null) removeFrom(state.hosts, host, vm);
}

function clear(state: Deployment, vm: Vm): void {
  const { instance } = vm;
  // If a blue/green successor does not last, the instance's old VM takes traffic again.
  const old = instance.next === vm ? (instance.vm ?? instance.movesFrom?.vm) : null;
  if (old?.traffic === 'superseded') old.traffic = 'live';
  if (instance.vm === vm && state.drains.get(vm.host ?? '')?.task) instance.displacedFrom = vm.host;
  if (instance.vm === vm) Object.assign(instance, { vm: null, evictionBlock: null, evictionTries: 0 });
  vm.reconfiguration = null;
  if (instance.next === vm) instance.next = null;
  if (instance.standby === vm) instance.standby = null;
  if (removalOf(vm)?.why === 'stop') instance.lastVm &&= { ...instance.lastVm, size: null };
  instance.leaving = [...instance.leaving, vm];
  if (isGone(vm)) vanish(state, vm);
}

function makeCurrent(vm: Vm, proven: boolean): void {
  const { instance } = vm;
  if (isSuccessor(vm)) {
    Object.assign(instance, {
      vm,
      next: null,
      standby: instance.standby === vm ? null : instance.standby,
      inFlight: null,
      fallback: null,
      attempts: [],
    });
    instance.intent = intentAfter(instance.intent, 'vm-replaced');
    if (proven && vm.canary) instance.group.canariesPassed++;
    if (vm.az !== vm.assignedAz && instance.az === vm.assignedAz) {
      instance.az = vm.assignedAz = vm.az;
      instance.group.spilledOver = true;
    }
    vm.traffic = 'live';
    instance.lastVm = lastVmOf(vm);
  }
  if (!proven) return;
  if (vm.launch.hash === instance.group.spec.launch.hash) instance.group.tolerated.delete(instance);
  vm.reached = 'proven';
  Object.assign(instance, { failure: null, retryAt: null, displacedFrom: null });
  instance.proven = { launch: vm.launch, signalMs: vm.signalMs };
  instance.intent = intentAfter(instance.intent, 'vm-proven');
}

function release(state: Deployment, vm: Vm): void {
  const { instance } = vm;
  instance.leaving = instance.leaving.filter((one) => one !== vm);
  state.vms.delete(vm.id);
  const held = vmsOf(instance).flatMap(({ addresses }) => addresses.map(({ ip }) => ip));
  for (const { ip } of vm.addresses)
    if (state.addressHolders.get(ip) === instance && !held.includes(ip)) state.addressHolders.delete(ip);
}

function healthAfter(vm: Vm, { health: status, reason, deadline, waitsFor }: EventOf<'VmJudged'>): VmHealth {
  if (status === 'starting') return { status, reason, deadline, waitsFor: waitsFor ?? 'boot' };
  return status === 'unknown'
    ? { status, reason, host: vm.health.status === 'unknown' ? vm.health.host : 'silent' }
    : { status, reason };
}

export function evolveVm(state: Deployment, event: Recorded<VmEvent>): void {
  if (event.type === 'VmRequested') return request(state, event);
  if (event.type === 'VmAdopted') return adopt(state, event);
  const vm = state.vms.get(event.vm) ?? bug(`${event.type} names unknown VM ${event.vm}`);
  const { instance } = vm;
  const order = orderOf(vm);
  vm.life = lifeAfter(vm.life, event, state.version);
  if (event.type === 'VmPlaced' || orderOf(vm) !== order) vm.orderedAt = state.version;
  switch (event.type) {
    case 'VmPlaced':
      vm.host = event.host;
      vm.az = event.az ?? vm.az;
      vm.addresses = event.addresses;
      for (const { ip } of event.addresses) state.addressHolders.set(ip, instance);
      state.bridged ||= event.addresses.some(({ bridge }) => bridge);
      entry(state.hosts, event.host, () => new Set()).add(vm);
      entry(state.hostZones, event.host, () => new Set()).add(vm.az);
      break;
    case 'VmCreateFailed':
      instance.attempts = [...instance.attempts, { host: event.host, error: event.error }];
      break;
    case 'VmStartOrdered':
      if (vm.reached === 'nothing') vm.reached = 'start';
      else if (vm.reached === 'proven') vm.reached = 'healthy';
      break;
    case 'VmStarted':
      if (vm.boots === 0) takeOverDisk(state, vm);
      if (!isGreen(vm)) instance.lastVm = lastVmOf(vm);
      vm.health = { status: 'starting', reason: null, deadline: event.deadline, waitsFor: 'boot' };
      vm.startedAt = event.at;
      vm.boots = event.boots;
      vm.forwards = event.forwards;
      vm.provenAt = event.provenAt;
      vm.hardware = event.hardware ?? null;
      break;
    case 'VmGrowthRequested':
      vm.growth = { phase: 'claiming', size: event.size };
      instance.group.inUpdate?.add(instance);
      break;
    case 'VmGrowthGranted':
      vm.growth = { phase: 'growing', size: event.size, deadline: event.deadline };
      vm.disk &&= { ...vm.disk, size: event.size };
      instance.disk &&= { ...instance.disk, size: event.size };
      vm.orderedAt = state.version;
      break;
    case 'VmGrowthEnded':
      vm.growth = event.outcome === 'grown' ? null : { phase: event.outcome, size: vm.growth?.size ?? 0 };
      break;
    case 'VmCrashed':
      vm.health = { status: 'failed', reason: event.detail };
      vm.crashTimes = [...vm.crashTimes, event.at].slice(-KEPT_CRASHES);
      break;
    case 'VmPowerOffOrdered':
      if (event.why === 'heal') noteFailure(instance, event.at);
      if (event.why === 'restart') instance.intent = intentAfter(instance.intent, 'powered-off');
      break;
    case 'VmForwarded':
      vm.forwards = event.forwards;
      break;
    case 'VmJudged':
      vm.health = healthAfter(vm, event);
      vm.verdictOrder = event.order;
      if (event.health !== 'healthy') break;
      vm.healthyBoot = event.boots;
      if (vm.reached === 'start') Object.assign(vm, { reached: 'healthy', firstBootMs: event.at - vm.startedAt });
      break;
    case 'VmVerdictAwaited':
      if (vm.health.status === 'starting') vm.health = { ...vm.health, waitsFor: 'verdict' };
      break;
    case 'VmAccessed':
      for (const [task, { at }] of state.accesses) if (event.at - at > ACCESS_MS) state.accesses.delete(task);
      state.accesses.set(event.task ?? '', { vm: vm.id, host: vm.host, way: event.way, at: event.at });
      break;
    case 'VmLost':
      vm.health = { status: 'unknown', reason: vm.health.reason, host: event.barred ? 'barred' : 'lost' };
      if (event.fate !== 'lost' && !removalOf(vm)) instance.lostOn = vm.host;
      break;
    case 'VmTrialBegan':
    case 'VmReconfigured':
    case 'VmReconfigureEnded':
      evolveSettings(state, vm, event);
      break;
    case 'VmIngressOrdered':
      vm.ingress = { phase: 'ordered', hash: event.hash, deadline: event.deadline };
      vm.orderedAt = state.version;
      break;
    case 'VmIngressEnded':
      vm.ingress = { phase: event.confirmed ? 'in-force' : 'unconfirmed', hash: vm.ingress.hash };
      break;
    case 'VmReviewed':
      vm.rules = event.rules;
      vm.misplaced = event.misplaced;
      break;
    case 'VmSeated':
      makeCurrent(vm, event.proven);
      break;
    case 'VmCleared':
      clear(state, vm);
      break;
    case 'VmStopped':
      vm.health = NOT_STARTED;
      vm.forwards = [];
      break;
    case 'VmGone':
      vanish(state, vm);
      break;
    case 'VmReleased':
      if (!event.keepAddresses) release(state, vm);
      break;
    case 'VmRefused':
    case 'VmCreated':
    case 'VmDrained':
    case 'VmStranded':
      break;
  }
}
