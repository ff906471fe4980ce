import { diskRefOf, type DiskRequest, ifLocal, inPool, offered, type StaticIp, type Why } from '@billet/contracts';
import { evictionOf, isEviction, staysOffForDrain } from '../gate/evictions';
import {
  isLeaving,
  isOutgoing,
  isRestarting,
  isStopped,
  baseIntentOf,
  pendingRestartOf,
  requestedBy,
  whyLeaving,
} from '../state/instance-intent';
import { isScaling, mayGrow } from '../tasks/task-scope';
import { diskPoolFor, diskSizeFor, isFrozen, isOnPause, specFor, waitsForSwap } from '../rollout/released-spec';
import { canGrowLive, goesLive } from '../migration/obstacles';
import { isHeldByHost } from '../hosts/rezoned-hosts';
import { isHalted, isRolling } from '../state/rollout-state';
import { differsInSettings } from '../state/settings';
import { type Deployment, type Instance, isAttachedByHand } from '../state/state';
import {
  hasCrashed,
  hasFailed,
  holdsFormerIp,
  isExclusive,
  isLost,
  isOrderedOn,
  isProven,
  isStranded,
  isUnknown,
  serves,
  type Vm,
  wasHealthy,
} from '../state/vm';

/* What should happen to an instance's VM, and why. The gate decides when. */

export interface DesiredChange {
  readonly kind: 'create' | 'replace' | 'remove' | 'power-off' | 'reconfigure' | 'migrate' | 'grow';
  readonly why: Why;
}

function evictsDisk(state: Deployment, instance: Instance): boolean {
  const { inFlight, vm, disk } = instance;
  const eviction = evictionOf(state, instance);
  if (eviction?.disks !== 'move' || eviction.host !== ifLocal(disk)?.host) return false;
  return inFlight ? isEviction(inFlight.why) : vm !== null && !instance.evictionBlock && changeFor(state, vm) === null;
}

/** Whether the instance takes its data along to another zone. A disk that is in a pool, or bound for one, always goes. */
export const carriesDisk = ({ disk, next, group: { spec } }: Instance): boolean =>
  spec.update.moveDisks || spec.diskPool !== undefined || (disk ?? next?.disk)?.pool !== undefined;

/** The disk that the instance's next VM should have. A fresh disk has no id yet. */
export function diskFor(
  state: Deployment,
  instance: Instance,
): (Omit<DiskRequest, 'id'> & { id: string | null }) | null {
  const { disk, attach } = instance;
  const size = diskSizeFor(state, instance);
  if (size === 0 && !attach) return null;
  const where = inPool(diskPoolFor(state, instance));
  if (attach?.kind === 'snapshot')
    return {
      id: null,
      size: Math.max(size, attach.size),
      fresh: true,
      copyOf: null,
      snapshot: attach.snapshot,
      ...where,
    };
  const source = attach?.disk ?? disk;
  const leavesZone = !attach && ifLocal(disk) !== null && disk?.az !== instance.az;
  if (!source || (leavesZone && !carriesDisk(instance))) return { id: null, size, fresh: true, copyOf: null, ...where };
  const grown = Math.max(size, source.size);
  const leavesHost =
    attach?.copy === true || leavesZone || instance.fallback === 'move-disk' || evictsDisk(state, instance);
  return source.pool !== where.pool || (ifLocal(source) && leavesHost)
    ? { id: null, size: grown, fresh: true, copyOf: diskRefOf(source), ...where }
    : { id: source.id, size: grown, fresh: false, copyOf: null, ...where };
}

export const sameIps = (a: readonly StaticIp[], b: readonly StaticIp[]): boolean =>
  a.length === b.length &&
  a.every(({ network, ip }) => b.some((other) => other.network === network && other.ip === ip));

export const matchesAssignment = (vm: Vm): boolean =>
  vm.assignedAz === vm.instance.az && sameIps(vm.staticIps, vm.instance.staticIps);

function addressesHold(state: Deployment, vm: Vm): boolean {
  // A VM of the current spec got its addresses from a cloud config at least as new, so a successor would get the same.
  if (vm.specRevision === state.specRevision) return true;
  const formerAz = (isHeldByHost(vm.instance) ? vm.instance.formerAz : null) ?? vm.az;
  return vm.addresses.every(({ network: name, ip, prefix, gateway, dns, bridge }) => {
    const network = state.spec.networks.find((one) => one.name === name);
    const isStatic = vm.staticIps.some((one) => one.ip === ip);
    const now = network && (offered(network, vm.az, ip, isStatic) ?? offered(network, formerAz, ip, isStatic));
    return now?.prefix === prefix && now.gateway === gateway && now.dns.join() === dns.join() && now.bridge === bridge;
  });
}

export const whyUpdated = ({ restoring }: Deployment): Why => (restoring === null ? 'update' : 'rollback');

/** Whether the VM can stay, but needs another health check or load balancer setting. */
export const needsSettings = (state: Deployment, { launch, instance }: Vm): boolean =>
  differsInSettings(launch, instance.group.spec.launch) && !isFrozen(state, instance);

/** Why the newest revision needs this VM replaced. Null if it does not. */
export function differenceFromSpec(state: Deployment, vm: Vm): Why | null {
  const { spec } = vm.instance.group;
  if (vm.launch.hash !== spec.launch.hash) return whyUpdated(state);
  const diskSize = vm.disk?.size ?? 0;
  // A disk that did not grow in time has its new size only in the orders.
  if (vm.growth?.phase === 'timeout' && vm.growth.size <= spec.persistentDisk) return 'disk';
  if (diskSize < spec.persistentDisk || (diskSize > 0 && spec.persistentDisk === 0)) return 'disk';
  if (vm.disk && vm.disk.pool !== spec.diskPool) return 'disk';
  if (!addressesHold(state, vm)) return 'address';
  if (vm.misplaced !== null && vm.rules === spec.rules) return 'placement';
  return vm.rezonedTo !== null && isRolling(state) ? 'placement' : null;
}

/** Why the VM has to be replaced: for a new zone, spec or disk, or by `recreate`. Null if it does not. */
export function changeFor(state: Deployment, vm: Vm): Why | null {
  const { instance } = vm;
  if (!matchesAssignment(vm) && !isOnPause(state, instance) && !waitsForSwap(state, instance))
    return instance.whyReassigned;
  if (!isFrozen(state, instance)) {
    const why = differenceFromSpec(state, vm);
    if (why) return why;
  } else if (vm.life.phase === 'stopped' && vm.launch.hash !== specFor(state, instance).launch.hash) return 'start';
  if (instance.attach && (isAttachedByHand(instance) || !isFrozen(state, instance))) return 'disk';
  return requestedBy(instance) === 'recreate' ? 'recreate' : null;
}

/**
 * Whether the VM's placement has to be checked again: its launch spec is current, but its group's placement rules
 * changed.
 */
export function needsReview(state: Deployment, instance: Instance): boolean {
  const { vm, group } = instance;
  return (
    vm !== null &&
    vm.rules !== group.spec.rules &&
    vm.launch.hash === group.spec.launch.hash &&
    !isLeaving(instance) &&
    !isHalted(state)
  );
}

const heals = (state: Deployment, { group }: Instance): boolean => state.healing && group.spec.heal !== 'never';

/**
 * Whether a `scale` may add the instance during a pause. It uses the released spec. Moves, and unreleased specs, wait
 * for `resume`.
 */
const growsInPause = (state: Deployment, instance: Instance): boolean =>
  isScaling(state, instance.group) &&
  !instance.movesFrom &&
  (instance.group.released !== null || !instance.group.inUpdate?.has(instance));

/** Why an instance with no VM should get one. Null if it should not. */
export function whyVmIsNeeded(state: Deployment, instance: Instance): Why | null {
  const { inFlight, movesFrom, proven, group } = instance;
  const requested = requestedBy(instance);
  if (requested) return inFlight?.why ?? requested;
  // A restart whose VM has gone meanwhile, as in a drain, ends with a new one.
  if (pendingRestartOf(instance) || isRestarting(instance)) return inFlight?.why ?? 'start';
  if (instance.attach && (proven || isAttachedByHand(instance))) return 'disk';
  const growing =
    mayGrow(state, group) &&
    !isOutgoing(instance) &&
    (isOnPause(state, instance) ? growsInPause(state, instance) : !waitsForSwap(state, instance));
  if (proven || group.tolerated.has(instance))
    return inFlight?.why ?? (heals(state, instance) || growing ? 'heal' : null);
  return growing ? (inFlight?.why ?? (movesFrom && whyLeaving(movesFrom)) ?? 'new') : null;
}

/** In a move between zones, the old instance stays until the new one is healthy. */
export const awaitsMove = ({ movesTo }: Instance): boolean =>
  movesTo !== null && !isStopped(movesTo) && !isProven(movesTo.vm);

export function evictionChange(state: Deployment, vm: Vm): DesiredChange | null {
  const eviction = vm.instance.evictionBlock ? null : evictionOf(state, vm.instance);
  if (!eviction) return null;
  const { why, disks } = eviction;
  if (goesLive(state, vm, eviction)) return { kind: 'migrate', why };
  // `evict` restarts a VM on the host that has its disk. That would not help a drain.
  if (!ifLocal(vm.disk) || disks === 'move' || why === 'evict') return { kind: 'replace', why };
  return disks === 'in-place' && isOrderedOn(vm) ? { kind: 'power-off', why } : null;
}

function stopChange(state: Deployment, vm: Vm): DesiredChange | null {
  if (vm.disk && !diskFor(state, vm.instance)) return { kind: 'remove', why: 'stop' };
  if (isOrderedOn(vm)) return { kind: 'power-off', why: 'stop' };
  if (holdsFormerIp(vm) && !isFrozen(state, vm.instance)) return { kind: 'remove', why: 'stop' };
  // A stopped VM leaves a draining host without a successor. `start` makes a new one later.
  return !ifLocal(vm.disk) && evictionOf(state, vm.instance) ? { kind: 'remove', why: 'stop' } : null;
}

/** A VM that crashes this many times within the window is replaced, since starting it again does not help. */
const MOST_CRASHES = 4;
const CRASH_WINDOW_MS = 15 * 60_000;

const keepsCrashing = ({ crashTimes }: Vm): boolean =>
  (crashTimes.at(-1) ?? 0) - (crashTimes.at(-MOST_CRASHES) ?? -Infinity) < CRASH_WINDOW_MS;

/**
 * Whether a crashed VM is started again with its root disk. That holds for a crash in the middle of a later boot too,
 * since a host's power often fails twice.
 */
const canBeRevived = (vm: Vm): boolean =>
  hasCrashed(vm) &&
  (isProven(vm) || (wasHealthy(vm) && vm.healthyBoot < vm.boots)) &&
  !keepsCrashing(vm) &&
  !isUnknown(vm);

/** Whether the VM has failed, or can be given up with its lost host. A stranded one was on its way to a restart. */
const isBroken = (vm: Vm): boolean =>
  (isOrderedOn(vm) && hasFailed(vm)) || (isLost(vm) && !isExclusive(vm) && (isOrderedOn(vm) || isStranded(vm)));

function wayToChange(state: Deployment, vm: Vm, why: Why): DesiredChange['kind'] {
  if (!matchesAssignment(vm) || requestedBy(vm.instance) === 'recreate' || vm.instance.attach) return 'replace';
  if (why === 'disk' && addressesHold(state, vm) && canGrowLive(state, vm)) return 'grow';
  return why === 'placement' && vm.rezonedTo === null && goesLive(state, vm) ? 'migrate' : 'replace';
}

export function desiredChangeFor(state: Deployment, instance: Instance): DesiredChange | null {
  const { vm, intent } = instance;
  if (instance.failure) return null;
  if (intent.kind === 'retire') return vm && !awaitsMove(instance) ? { kind: 'remove', why: intent.why } : null;
  const { kind } = baseIntentOf(intent);
  if (kind === 'detach') return vm && { kind: 'remove', why: 'stop' };
  if (kind === 'stop') return vm && stopChange(state, vm);
  if (!vm) {
    const why = whyVmIsNeeded(state, instance);
    return why && { kind: 'create', why };
  }
  const repairable =
    isBroken(vm) &&
    (heals(state, instance) || requestedBy(instance) !== null || (!isProven(vm) && mayGrow(state, instance.group)));
  // A rollout's change comes before an eviction: it also takes the VM off the host, and it keeps the canaries' order.
  const why = changeFor(state, vm);
  if (staysOffForDrain(state, vm)) return why ? null : evictionChange(state, vm);
  if (why) return { kind: wayToChange(state, vm, why), why };
  if (requestedBy(instance) === 'start' && hasCrashed(vm) && isProven(vm)) return { kind: 'power-off', why: 'start' };
  if (pendingRestartOf(instance) && isOrderedOn(vm) && !(isLost(vm) && repairable))
    return { kind: 'power-off', why: 'restart' };
  if (serves(vm) && needsSettings(state, vm)) return { kind: 'reconfigure', why: whyUpdated(state) };
  const repair = canBeRevived(vm) ? 'power-off' : 'replace';
  return evictionChange(state, vm) ?? (repairable ? { kind: repair, why: 'heal' } : null);
}
