import { bug, groupBy, type Seat, type StaticIp, type Why } from '@billet/contracts';
import { goesBlueGreen } from '../rollout/blue-green';
import { isLeaving, isRetiring, isStopped, shouldRun, whyLeaving } from '../state/instance-intent';
import { migrate } from '../rollout/group-rename';
import { keepDroppedGroup } from './outgoing';
import { reattach } from '../commands/reattach';
import { isHeldByHost } from '../hosts/rezoned-hosts';
import { callBackDisks, isNewcomer, OrphanStock } from '../rollout/rollback';
import { isHalted, isRolling } from '../state/rollout-state';
import { canBeCalledBack, type Deployment, type Group, type Instance, isServing, type Orphan } from '../state/state';
import type { Turn } from './context';
import { everOrderedOn } from '../state/vm';
import { changeFor, needsSettings, sameIps } from './desired-changes';
import { chooseRemovals, type Member, spread } from './zones';

/* Decides which instances a group should have, and in which zones. */

interface Place extends Member {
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
  if (isNewcomer(state, instance)) return 1;
  if (isStopped(instance)) return 2;
  // An instance in the middle of its update is not unhealthy, and is kept before those that are not yet updated.
  const updating = instance.turn?.why === 'update' && instance.next?.health.status === 'starting';
  if (!isServing(instance) && !instance.disk && !updating) return 3;
  return (instance.next ?? instance.vm)?.launch.hash === spec.launch.hash || !instance.vm ? 5 : 4;
}

/**
 * Whether the instance keeps its zone. Only a rollout moves it out of one that its group no longer has, or a `scale`
 * could orphan its disk.
 */
const staysPut = (state: Deployment, instance: Instance): boolean =>
  isHalted(state) || isHeldByHost(instance) || (!isRolling(state) && !instance.group.spec.azs.includes(instance.az));

const placeFor = (state: Deployment, instance: Instance | null, { azs, ips: staticIps }: Seat): Place => ({
  instance,
  allowed: instance && staysPut(state, instance) ? [instance.az] : azs,
  staticIps,
  az: instance?.az ?? null,
  movable:
    instance !== null &&
    !isStopped(instance) &&
    !instance.group.spilt &&
    (!hasDisk(instance) || instance.group.spec.update.moveDisks),
});

function keepAtMost(state: Deployment, instances: readonly Instance[], count: number): Instance[] {
  const sitters = instances.map((instance) => ({
    instance,
    az: instance.az,
    index: instance.index,
    tier: tierOf(state, instance),
  }));
  const removed = chooseRemovals(sitters, instances.length - count);
  return sitters.filter((sitter) => !removed.has(sitter)).map(({ instance }) => instance);
}

function countedPlaces(state: Deployment, { spec, count }: Group, instances: readonly Instance[]): Place[] {
  const kept = keepAtMost(state, instances, count);
  const anywhere = { azs: spec.azs, ips: [] };
  return Array.from({ length: count }, (_, position) => placeFor(state, kept[position] ?? null, anywhere));
}

/** An instance follows its static IP. One whose IP is gone takes a spare IP, in its own zone if there is one. */
function staticPlaces(state: Deployment, { spec }: Group, instances: readonly Instance[]): Place[] {
  const seatByIp = new Map(spec.seats.flatMap((seat) => seat.ips.map(({ ip }) => [ip, seat] as const)));
  const sitters = new Map<Seat, Instance>();
  const sit = (instance: Instance, seat: Seat | undefined): boolean =>
    seat !== undefined && !!sitters.set(seat, instance);
  const free = (seat: Seat | undefined): boolean => seat !== undefined && !sitters.has(seat);
  const spare = (): Seat[] => spec.seats.filter(free).reverse();

  const unmatched = instances.filter((one) => !sit(one, one.staticIps.map(({ ip }) => seatByIp.get(ip)).find(free)));
  const byZone = groupBy(
    spare().flatMap((seat) => seat.azs.map((az) => ({ az, seat }))),
    ({ az }) => az,
  );
  const displaced = unmatched.filter((one) => {
    const stack = byZone.get(one.az) ?? [];
    while (stack.length > 0 && !free(stack.at(-1)?.seat)) stack.pop();
    return !sit(one, stack.pop()?.seat);
  });
  const left = spare();
  for (const one of keepAtMost(state, displaced, left.length)) sit(one, left.pop());
  return spec.seats.map((seat) => placeFor(state, sitters.get(seat) ?? null, seat));
}

function* freeIndexes(group: Group): Generator<number, never> {
  const held = new Set([...group.instances].filter((one) => whyLeaving(one) !== 'withdrawn').map(({ index }) => index));
  for (let index = 0; ; index++) if (!held.has(index)) yield index;
}

/** Cancels moves between zones that have not started. They are planned again if they are still needed. */
function dissolveUnstartedMoves(turn: Turn, group: Group): void {
  for (const heir of group.instances) {
    const { relieves } = heir;
    if (!relieves || heir.vm || isStopped(heir) || (hasStartedNext(heir) && group.spec.azs.includes(heir.az))) continue;
    turn.recordOn(relieves, { type: 'InstanceReinstated', instance: relieves.id });
    turn.recordOn(heir, { type: 'InstanceRetired', instance: heir.id, why: 'withdrawn' });
  }
}

/** Whether the instance itself changes zone, old VM first, because no second instance can run beside it. */
function movesInPlace(instance: Instance, place: Place): boolean {
  const { spec, count } = instance.group;
  const untouched = !instance.vm && !hasStartedNext(instance) && !instance.disk;
  const carriesDisk = hasDisk(instance) && spec.update.moveDisks;
  // A stopped instance is replaced now, so that its disk is orphaned by the deploy that warned of it, and not by
  // `start`.
  if (isStopped(instance)) return untouched || carriesDisk;
  return untouched || carriesDisk || place.staticIps.length > 0 || (count === 1 && !spec.surge);
}

/**
 * Gives each new instance its index before its zone, so that one with an orphan to reattach goes to the orphan's zone.
 */
function goToOrphans(
  { reattach, inUpdate }: Group,
  places: readonly Place[],
  indexes: Iterator<number, never>,
): Map<Place, number> {
  const reserved = new Map<Place, number>();
  if (reattach.size === 0 || inUpdate) return reserved;
  for (const place of places.filter(({ instance }) => instance === null)) {
    const index = indexes.next().value;
    const az = reattach.get(index)?.az;
    if (az !== undefined && place.allowed.includes(az)) place.allowed = [az];
    reserved.set(place, index);
  }
  return reserved;
}

function seat(turn: Turn, group: Group): void {
  dissolveUnstartedMoves(turn, group);
  callBackDisks(turn, group);
  const candidates = [...group.instances]
    .filter((one) => !isLeaving(one) || canBeCalledBack(one))
    .sort((a, b) => a.index - b.index);
  const places =
    group.spec.seats.length > 0 && !group.dropped
      ? staticPlaces(turn.state, group, candidates)
      : countedPlaces(turn.state, group, candidates);
  const stock = new OrphanStock(turn.state, group);
  const reclaimed = new Map<Place, Orphan>();
  for (const place of places) {
    const { instance, allowed } = place;
    const orphan = stock.take(instance, allowed, place.staticIps);
    if (!orphan) continue;
    reclaimed.set(place, orphan);
    place.allowed = [orphan.az];
  }
  const indexes = freeIndexes(group);
  const reserved = goToOrphans(group, places, indexes);
  const zones = spread(places);

  const kept = new Set(places.map(({ instance }) => instance));
  for (const instance of candidates) {
    if (kept.has(instance) || isRetiring(instance)) continue;
    turn.recordOn(instance, {
      type: 'InstanceRetired',
      instance: instance.id,
      why: group.dropped ? 'group-removed' : 'scale-in',
    });
  }
  for (const place of places) {
    const { instance } = place;
    const az = zones.get(place) ?? bug('a place with no zone');
    const staticIps = [...place.staticIps];
    if (instance && isLeaving(instance)) turn.recordOn(instance, { type: 'InstanceReinstated', instance: instance.id });
    const reclaims = reclaimed.get(place)?.disk;
    if (instance && reclaims && (instance.az === az || movesInPlace(instance, place)))
      turn.recordOn(instance, { type: 'DiskAttachRequested', instance: instance.id, disk: reclaims, copy: false });
    if (instance?.az === az && sameIps(instance.staticIps, staticIps)) continue;
    const stays = instance !== null && place.allowed.includes(instance.az);
    let why: Why = stays ? 'rebalance' : 'zone-removed';
    if (instance && (instance.az === az || (!stays && group.spec.azs.includes(instance.az)))) why = 'address';
    if (instance && (instance.az === az || movesInPlace(instance, place))) {
      turn.recordOn(instance, { type: 'InstanceReseated', instance: instance.id, az, staticIps, why });
    } else {
      const relieves = instance && { instance: instance.id, why };
      const index = reserved.get(place) ?? indexes.next().value;
      turn.add(group, {
        type: 'InstanceAdded',
        instance: turn.newId('instance'),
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

export function seatGroups(turn: Turn): void {
  const { unseated } = turn.state;
  for (const group of unseated) migrate(turn, group);
  for (const group of unseated) {
    // Static IPs fix a group's count, so only a rollout has anything to change there.
    if (group.spec.seats.length === 0 || !group.inUpdate) seat(turn, group);
    reattach(turn, group);
    const isNewRevision = !group.inUpdate;
    if (isNewRevision) keepDroppedGroup(turn, group);
    turn.recordOnGroup(group, {
      type: 'GroupSeated',
      group: group.name,
      outdated: isNewRevision ? outdatedIn(turn.state, group) : [],
      ...(isNewRevision && goesBlueGreen(turn.state, group) && { blueGreen: true }),
    });
    turn.agenda.board(group).changed.clear();
  }
}
