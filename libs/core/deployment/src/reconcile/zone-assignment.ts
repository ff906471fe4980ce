import { bug, groupBy, type StaticIpSlot, type StaticIp, type Why } from '@billet/contracts';
import { goesBlueGreen } from '../rollout/blue-green';
import { isLeaving, isRetiring, isStopped, shouldRun, whyLeaving } from '../state/instance-intent';
import { renameGroup } from '../rollout/group-rename';
import { keepDroppedGroup } from './outgoing';
import { reattach } from '../commands/reattach';
import { isHeldByHost } from '../hosts/rezoned-hosts';
import { reinstateWithDisks, isFromUndoneRevision, ReclaimableOrphans } from '../rollout/rollback';
import { isHalted, isRolling } from '../state/rollout-state';
import { canBeReinstated, type Deployment, type Group, type Instance, isServing, type Orphan } from '../state/state';
import type { ReconcileContext } from './context';
import { everOrderedOn } from '../state/vm';
import { carriesDisk, changeFor, needsSettings, sameIps } from './desired-changes';
import { chooseRemovals, type Member, spread } from './zones';

/* Decides which instances a group should have, and in which zones. */

interface Slot extends Member {
  readonly instance: Instance | null;
  allowed: readonly string[];
  readonly staticIps: readonly StaticIp[];
}

const hasDisk = ({ disk, next }: Instance): boolean => disk !== null || next?.disk != null;

const hasStartedNext = ({ next, standby }: Instance): boolean =>
  [next, standby].some((vm) => vm !== null && everOrderedOn(vm));

function tierOf(state: Deployment, instance: Instance): number {
  const { spec } = instance.group;
  if (isLeaving(instance) || (!spec.azs.includes(instance.az) && !staysPut(state, instance))) return 0;
  // An instance that never had a VM has nothing to lose, so it goes even before a stopped one.
  if (!instance.proven && !instance.disk && !instance.vm && !hasStartedNext(instance)) return 1;
  if (isFromUndoneRevision(state, instance)) return 1;
  if (isStopped(instance)) return 2;
  // An instance in the middle of its update is not unhealthy, and is kept before those that are not yet updated.
  const updating = instance.inFlight?.why === 'update' && instance.next?.health.status === 'starting';
  if (!isServing(instance) && !instance.disk && !updating) return 3;
  return (instance.next ?? instance.vm)?.launch.hash === spec.launch.hash || !instance.vm ? 5 : 4;
}

/**
 * Whether the instance keeps its zone. Only a rollout moves it out of one that its group no longer has, or a `scale`
 * could orphan its disk.
 */
const staysPut = (state: Deployment, instance: Instance): boolean =>
  isHalted(state) || isHeldByHost(instance) || (!isRolling(state) && !instance.group.spec.azs.includes(instance.az));

const slotFor = (state: Deployment, instance: Instance | null, { azs, ips: staticIps }: StaticIpSlot): Slot => ({
  instance,
  allowed: instance && staysPut(state, instance) ? [instance.az] : azs,
  staticIps,
  az: instance?.az ?? null,
  movable:
    instance !== null &&
    !isStopped(instance) &&
    !instance.group.spilledOver &&
    (!hasDisk(instance) || carriesDisk(instance)),
});

function keepAtMost(state: Deployment, instances: readonly Instance[], count: number): Instance[] {
  const candidates = instances.map((instance) => ({
    instance,
    az: instance.az,
    index: instance.index,
    tier: tierOf(state, instance),
  }));
  const removed = chooseRemovals(candidates, instances.length - count);
  return candidates.filter((candidate) => !removed.has(candidate)).map(({ instance }) => instance);
}

function countedSlots(state: Deployment, { spec, count }: Group, instances: readonly Instance[]): Slot[] {
  const kept = keepAtMost(state, instances, count);
  const anywhere = { azs: spec.azs, ips: [] };
  return Array.from({ length: count }, (_, position) => slotFor(state, kept[position] ?? null, anywhere));
}

/** An instance follows its static IP. One whose IP is gone takes a spare IP, in its own zone if there is one. */
function staticSlots(state: Deployment, { spec }: Group, instances: readonly Instance[]): Slot[] {
  const ipSlotByIp = new Map(spec.seats.flatMap((ipSlot) => ipSlot.ips.map(({ ip }) => [ip, ipSlot] as const)));
  const candidates = new Map<StaticIpSlot, Instance>();
  const assign = (instance: Instance, ipSlot: StaticIpSlot | undefined): boolean =>
    ipSlot !== undefined && !!candidates.set(ipSlot, instance);
  const free = (ipSlot: StaticIpSlot | undefined): boolean => ipSlot !== undefined && !candidates.has(ipSlot);
  const spare = (): StaticIpSlot[] => spec.seats.filter(free).reverse();

  const unmatched = instances.filter(
    (one) => !assign(one, one.staticIps.map(({ ip }) => ipSlotByIp.get(ip)).find(free)),
  );
  const byZone = groupBy(
    spare().flatMap((ipSlot) => ipSlot.azs.map((az) => ({ az, ipSlot }))),
    ({ az }) => az,
  );
  const displaced = unmatched.filter((one) => {
    const stack = byZone.get(one.az) ?? [];
    while (stack.length > 0 && !free(stack.at(-1)?.ipSlot)) stack.pop();
    return !assign(one, stack.pop()?.ipSlot);
  });
  const left = spare();
  for (const one of keepAtMost(state, displaced, left.length)) assign(one, left.pop());
  return spec.seats.map((ipSlot) => slotFor(state, candidates.get(ipSlot) ?? null, ipSlot));
}

function* freeIndexes(group: Group): Generator<number, never> {
  const held = new Set([...group.instances].filter((one) => whyLeaving(one) !== 'withdrawn').map(({ index }) => index));
  for (let index = 0; ; index++) if (!held.has(index)) yield index;
}

/** Cancels moves between zones that have not started. They are planned again if they are still needed. */
function dissolveUnstartedMoves(context: ReconcileContext, group: Group): void {
  for (const moved of group.instances) {
    const { movesFrom } = moved;
    if (!movesFrom || moved.vm || isStopped(moved) || (hasStartedNext(moved) && group.spec.azs.includes(moved.az)))
      continue;
    context.recordOn(movesFrom, { type: 'InstanceReinstated', instance: movesFrom.id });
    context.recordOn(moved, { type: 'InstanceRetired', instance: moved.id, why: 'withdrawn' });
  }
}

/** Whether the instance itself changes zone, old VM first, because no second instance can run beside it. */
function movesInPlace(instance: Instance, slot: Slot): boolean {
  const { spec, count } = instance.group;
  const untouched = !instance.vm && !hasStartedNext(instance) && !instance.disk;
  const takesDisk = hasDisk(instance) && carriesDisk(instance);
  // A stopped instance is replaced now, so that its disk is orphaned by the deploy that warned of it, and not by
  // `start`.
  if (isStopped(instance)) return untouched || takesDisk;
  return untouched || takesDisk || slot.staticIps.length > 0 || (count === 1 && !spec.surge);
}

/**
 * Gives each new instance its index before its zone, so that one with an orphan to reattach goes to the orphan's zone.
 */
function goToOrphans(
  { reattach, inUpdate }: Group,
  slots: readonly Slot[],
  indexes: Iterator<number, never>,
): Map<Slot, number> {
  const reserved = new Map<Slot, number>();
  if (reattach.size === 0 || inUpdate) return reserved;
  for (const slot of slots.filter(({ instance }) => instance === null)) {
    const index = indexes.next().value;
    const az = reattach.get(index)?.az;
    if (az !== undefined && slot.allowed.includes(az)) slot.allowed = [az];
    reserved.set(slot, index);
  }
  return reserved;
}

function assignGroupZones(context: ReconcileContext, group: Group): void {
  dissolveUnstartedMoves(context, group);
  reinstateWithDisks(context, group);
  const candidates = [...group.instances]
    .filter((one) => !isLeaving(one) || canBeReinstated(one))
    .sort((a, b) => a.index - b.index);
  const slots =
    group.spec.seats.length > 0 && !group.dropped
      ? staticSlots(context.state, group, candidates)
      : countedSlots(context.state, group, candidates);
  const orphans = new ReclaimableOrphans(context.state, group);
  const reclaimed = new Map<Slot, Orphan>();
  for (const slot of slots) {
    const { instance, allowed } = slot;
    const orphan = orphans.take(instance, allowed, slot.staticIps);
    if (!orphan) continue;
    reclaimed.set(slot, orphan);
    slot.allowed = [orphan.az];
  }
  const indexes = freeIndexes(group);
  const reserved = goToOrphans(group, slots, indexes);
  const zones = spread(slots);

  const kept = new Set(slots.map(({ instance }) => instance));
  for (const instance of candidates) {
    if (kept.has(instance) || isRetiring(instance)) continue;
    context.recordOn(instance, {
      type: 'InstanceRetired',
      instance: instance.id,
      why: group.dropped ? 'group-removed' : 'scale-in',
    });
  }
  for (const slot of slots) {
    const { instance } = slot;
    const az = zones.get(slot) ?? bug('a place with no zone');
    const staticIps = [...slot.staticIps];
    if (instance && isLeaving(instance))
      context.recordOn(instance, { type: 'InstanceReinstated', instance: instance.id });
    const reclaims = reclaimed.get(slot)?.disk;
    if (instance && reclaims && (instance.az === az || movesInPlace(instance, slot)))
      context.recordOn(instance, { type: 'DiskAttachRequested', instance: instance.id, disk: reclaims, copy: false });
    if (instance?.az === az && sameIps(instance.staticIps, staticIps)) continue;
    const stays = instance !== null && slot.allowed.includes(instance.az);
    let why: Why = stays ? 'rebalance' : 'zone-removed';
    if (instance && (instance.az === az || (!stays && group.spec.azs.includes(instance.az)))) why = 'address';
    if (instance && (instance.az === az || movesInPlace(instance, slot))) {
      context.recordOn(instance, { type: 'InstanceReseated', instance: instance.id, az, staticIps, why });
    } else {
      const relieves = instance && { instance: instance.id, why };
      const index = reserved.get(slot) ?? indexes.next().value;
      context.add(group, {
        type: 'InstanceAdded',
        instance: context.newId('instance'),
        group: group.name,
        index,
        az,
        staticIps,
        relieves,
        ...(reclaims && { reclaims }),
      });
    }
  }
}

const outdatedIn = (state: Deployment, { instances }: Group): number[] =>
  [...instances]
    .filter((one) => shouldRun(one) && one.vm && (changeFor(state, one.vm) ?? needsSettings(state, one.vm)))
    .map(({ index }) => index);

export function assignZones(context: ReconcileContext): void {
  const { unassigned } = context.state;
  for (const group of unassigned) renameGroup(context, group);
  for (const group of unassigned) {
    // Static IPs fix a group's count, so only a rollout has anything to change there.
    if (group.spec.seats.length === 0 || !group.inUpdate) assignGroupZones(context, group);
    reattach(context, group);
    const isNewRevision = !group.inUpdate;
    if (isNewRevision) keepDroppedGroup(context, group);
    context.recordOnGroup(group, {
      type: 'GroupSeated',
      group: group.name,
      outdated: isNewRevision ? outdatedIn(context.state, group) : [],
      ...(isNewRevision && goesBlueGreen(context.state, group) && { blueGreen: true }),
    });
    context.workQueue.groupIndex(group).queue.changed.clear();
  }
}
