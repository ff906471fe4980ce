import type { HostView, InstanceView } from '@billet/contracts';
import { localSizeOf, type Boot, idIn } from '../boots';
import type { Listing } from '../evidence';
import { groupedBy, type History } from '../history';
import { type Group, hasDisk, matches, staticIpsOf } from '../written';
import { limitOf } from './sharing';

/* Whether an instance that is down at the end could have been healed. Part of promise 7. */

export const TEN_MINUTES = 600_000;

/** Healing holds back while a whole zone of several hosts, or more than half of all hosts, is silent. */
function isOutage(hosts: readonly HostView[]) {
  const silent = (some: readonly HostView[]) => some.filter(({ state }) => state === 'silent').length;
  const zones = [...groupedBy(hosts, ({ az }) => az).values()];
  return silent(hosts) > hosts.length / 2 || zones.some((zone) => zone.length > 1 && silent(zone) === zone.length);
}

/** A little more than a host has to create or to start a VM. */
const STEP_MS = 300_000;
/** What it has on top of that for each MiB of a disk that it copies. */
const COPY_MS = 200;

const stillHangs = ({ evidence }: History, host?: string) =>
  evidence.disturbances.some(
    (one) => one.kind === 'hanging' && one.until === Infinity && one.host === (host ?? one.host),
  );

/** A host that hangs uses up the whole deadline of each attempt, so Billet may be slow without being stuck. */
export function keepsTrying(history: History, listings: readonly Listing[]) {
  const { now, live } = history.evidence;
  const since = now - STEP_MS - COPY_MS * Math.max(0, ...live.disks.map(({ size }) => size));
  return stillHangs(history) && listings.some(({ attempts }) => attempts.some((at) => at > since));
}

/** Whether some host would take the VM beyond doubt. The rules that this does not work through count as a no. */
function hasRoomFor(history: History, view: InstanceView, group: Group, last: Boot) {
  const { live, now, journal } = history.evidence;
  const config = history.configAt(now);
  const isStrict = (name: string) => config.affinity_groups?.find((one) => one.name === name)?.strict;
  const hasQuota = config.quotas?.some(({ deployment }) => deployment === view.deployment);
  if (hasQuota || config.aggregates?.length || group.affinity_groups?.some(isStrict) || staticIpsOf(group).length > 0)
    return false;
  const needs = {
    cpu: last.cpu,
    ram: Math.max(last.ram, group.ram ?? Infinity),
    disk: last.root_disk + localSizeOf(last),
  };
  const home = live.disks.find(({ id, pool }) => id === view.disk && pool === undefined)?.host;
  return live.hosts.some(
    ({ name, az, state, maintenance, used, capacity }) =>
      state === 'up' &&
      !stillHangs(history, name) &&
      (home ? name === home : maintenance === null) &&
      az === view.az &&
      needs.ram <= capacity.ram &&
      !journal.some(({ action, host }) => action === 'fail' && host === name) &&
      (['cpu', 'ram', 'disk'] as const).every((one) => used[one] + needs[one] <= limitOf(history, name, one, now, now)),
  );
}

/** Its failed VM still has its claim, on a host that may take a successor of that size. */
function holdsRoom(history: History, view: InstanceView, group: Group, last: Boot) {
  const { live, claims } = history.evidence;
  const host = live.hosts.find(({ name }) => name === last.host);
  return (
    claims.some(({ vm, holdsRoom }) => vm === last.vm && holdsRoom) &&
    host?.state === 'up' &&
    !stillHangs(history, host.name) &&
    host.az === view.az &&
    last.ram <= host.capacity.ram &&
    (host.maintenance === null || localSizeOf(last) > 0) &&
    matches(group, last) &&
    (group.persistent_disk ?? 0) <= last.disk_size &&
    // A manifest that moves it, or changes its address, needs more than it holds.
    group.azs.includes(host.az) &&
    staticIpsOf(group).length ===
      staticIpsOf(history.declaredIn(history.timelineOf(last).between(last.time, last.time)[0]!, last) ?? group)
        .length &&
    !group.affinity_groups?.length
  );
}

/** Billet is still trying, and it is the guest that does not come up. */
const keepsFailingToBoot = ({ evidence }: History, last: Boot) =>
  last.healthy.length === 0 && last.time > evidence.now - TEN_MINUTES - evidence.lagMs;

const wasSeenHealthy = (history: History, { healthy, host }: Boot) =>
  healthy.some(({ from, until }) => from < history.seenBefore(until, host) && !isUnheard(history, host, from, until));

const isUnheard = (history: History, host: string, since: number, until: number) =>
  history.evidence.disturbances.some(
    (one) =>
      one.host === host &&
      history.lagBefore(one.from) <= since &&
      (one.until === Infinity || (one.kind === 'unreachable' && one.until + history.evidence.lagMs >= until)),
  );

/** The command that made the boot failed, and the guest was not healthy then, whatever it was before or since. */
const failedItsCommand = ({ commands }: History, { deployment, time, healthy }: Boot) =>
  commands.some(
    (one) =>
      one.deployment === deployment &&
      one.outcome === 'failed' &&
      one.at <= time &&
      time <= one.endedAt &&
      !healthy.some(({ from, until }) => from <= one.endedAt && one.endedAt < until),
  );

/** Its group is whole without it, so it is on its way out. */
function isSurplus({ evidence }: History, view: InstanceView, count: number) {
  const takesItsPlace = ({ state, index }: InstanceView) =>
    view.state === 'unknown' ? state !== 'unknown' || index < view.index : state === 'running' || state === 'stopped';
  const members = evidence.live.instances.filter(
    (one) => one.deployment === view.deployment && one.group === view.group,
  );
  return members.filter(takesItsPlace).length >= count;
}

/** Its last VM had no disk, and the one that it is to have is out of reach: its host is silent, or has changed its zone. */
function awaitsDisk(history: History, view: InstanceView, groups: readonly Group[]) {
  const { live } = history.evidence;
  const hasLeft = (host: string, az: string) => history.factsBetween(host, 0, Infinity).some((one) => one.az !== az);
  const isAway = (host: string) =>
    live.hosts.some(({ name, state, az }) => name === host && (state === 'silent' || hasLeft(host, az)));
  const own = live.disks.filter(
    ({ instance, pool }) => pool === undefined && idIn({ instance }) === idIn({ instance: view.name }),
  );
  return (
    view.disk === null && own.some((one) => isAway(one.host) && (one.orphaned_at === null || groups.some(hasDisk)))
  );
}

export function couldBeHealed(history: History, view: InstanceView): boolean {
  const { live } = history.evidence;
  const boots = history.bootsOf(idIn({ instance: view.name }));
  const last = boots.at(-1);
  // One that was never seen to work has nothing to be healed back to, and waits for the next command.
  if (!last || !boots.some((boot) => wasSeenHealthy(history, boot))) return false;
  if (boots.length === 1 && failedItsCommand(history, last)) return false;
  // No rollout that it was part of has succeeded, so it has no good spec.
  if (
    (view.state === 'pending' || failedItsCommand(history, last)) &&
    history.settledBefore(view.deployment, Infinity) < boots[0]!.time
  )
    return false;
  const period = history.timelineOf(view).last;
  const declared = history.declaredIn(period, last);
  const switchedOff = history.commands.findLast(({ type }) => type === 'healing')?.on === false;
  if (!declared || switchedOff || keepsFailingToBoot(history, last)) return false;
  const wasDropped = history
    .timelineOf(view)
    .between(last.time, Infinity)
    .some((one) => !history.declaredIn(one, last));
  if (wasDropped && view.state === 'unknown') return false;
  if (keepsTrying(history, [history.listingOf(last.id)!])) return false;
  if (isSurplus(history, view, period.counts.get(declared.name)?.least ?? 0)) return false;
  const groups = [declared, history.releasedIn(period, last) ?? declared];
  if (groups.some(({ heal }) => heal === false) || !groups.some(({ azs }) => azs.includes(view.az))) return false;
  // `on_failure: pause` keeps the VM that failed, to be looked at.
  const isKept = declared.update.on_failure === 'pause' && period.rollout === 'halted' && last.healthy.length === 0;
  if (isKept || live.disks.some(({ id, lost }) => id === view.disk && lost)) return false;

  const isStalled = history.stalledClaims.some(({ instance }) => instance === last.id);
  // An instance that is being removed stays listed until its migration's host answers.
  if ((isStalled && view.state === 'stopping') || awaitsDisk(history, view, groups)) return false;

  const host = live.hosts.find(({ name }) => name === view.host);
  const isBetweenHosts = view.state === 'unknown' && isStalled;
  if (host?.state === 'silent' || isBetweenHosts) {
    const waitsForHost =
      (isBetweenHosts ? last.disk !== null : localSizeOf(last) > 0) || groups.some((one) => one.heal === 'after-fence');
    const hadStaticIp = history
      .timelineOf(view)
      .between(Math.min(history.requestedAfter(last), boots.at(-2)?.time ?? Infinity), last.time)
      .some((one) =>
        [history.declaredIn(one, last), history.releasedIn(one, last)].some((it) => it && staticIpsOf(it).length > 0),
      );
    if (waitsForHost || hadStaticIp || host?.maintenance || isOutage(live.hosts)) return false;
  }
  return groups.every((group) => holdsRoom(history, view, group, last) || hasRoomFor(history, view, group, last));
}
