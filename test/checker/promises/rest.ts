import type { InstanceView } from '@billet/contracts';
import { idIn } from '../boots';
import type { Command } from '../evidence';
import { groupedBy, type History } from '../history';
import { isRollout } from '../timeline';
import { bootMsOf, matches } from '../written';
import { couldBeHealed, keepsTrying, TEN_MINUTES } from './healing';

/* Promises 7 and 8, about where it all comes to rest. */

const idOf = ({ name }: InstanceView) => idIn({ instance: name });

const answers = ({ evidence }: History, host: string | null) =>
  host === null || evidence.live.hosts.some(({ name, state }) => name === host && state === 'up');

/** Whether Billet has had its ten minutes since the last command or fault. */
function hasHadTime({ commands, evidence: { disturbances, now } }: History) {
  const ends = disturbances.map(({ from, until }) => (until === Infinity ? from : until));
  return [...commands.map(({ at }) => at), ...ends].every((time) => time <= now - TEN_MINUTES);
}

/** The time for a rollout's next step, after a guest's watch time. */
const NEXT_STEP_MS = 15_000;

/**
 * A guest that never comes up takes its whole watch time. A rollout may meet several before it fails, and its rollback
 * one more.
 */
const awaitsGuest = (history: History, { deployment, log }: Command) =>
  history.boots.some((boot) => {
    const group = boot.deployment === deployment && history.declaredIn(history.timelineOf(boot).last, boot);
    const failedAt = log.find(({ step }) => step === 'failed')?.at ?? Infinity;
    if (!group) return false;
    const watchEnd = boot.time + bootMsOf(group);
    const isBooting =
      boot.healthy.every(({ from }) => from >= watchEnd) && watchEnd + NEXT_STEP_MS > history.evidence.now;
    return isBooting && boot.time < failedAt + bootMsOf(group);
  });

/** Only a migration's other host can say where the guest is, so the one cannot be forgotten while the other is silent. */
const awaitsOtherHost = (history: History, { type, host }: Command) =>
  type === 'forget-host' &&
  history.stalledClaims.some(({ instance }) =>
    history.evidence.claims.some(
      (one) => one.instance === instance && one.host !== host && !answers(history, one.host),
    ),
  );

const openTasks = (history: History) =>
  history.commands
    .filter(
      (one) => one.outcome === 'running' && !(isRollout(one) && history.timelineOf(one).last.rollout === 'paused'),
    )
    .filter(
      (one) =>
        !keepsTrying(
          history,
          history.evidence.listings.filter(({ deployment }) => deployment === one.deployment),
        ),
    )
    .filter((one) => !awaitsGuest(history, one) && !awaitsOtherHost(history, one))
    .map(({ type, id }) => `${type} ${id} has not ended`);

/** A stopped instance needs a new VM to start on a newer spec, and there may be no room for that. */
function awaitsRoom(history: History, view: InstanceView) {
  const lastTry = history.listingOf(idOf(view))?.attempts.at(-1) ?? -Infinity;
  return history.bootsOf(idOf(view)).every(({ endedAt }) => endedAt < lastTry) && !couldBeHealed(history, view);
}

function unsettledInstances(history: History): string[] {
  const { live, claims } = history.evidence;
  const running = new Map(history.boots.filter(({ endedBy }) => endedBy === null).map((boot) => [boot.vm, boot]));
  const claimed = new Set(claims.map(({ vm }) => vm));
  const overdue = hasHadTime(history);
  return live.instances.flatMap((view) => {
    const { state, vm, host } = view;
    const name = `${view.deployment}/${view.name}`;
    const { stopped, rollout } = history.timelineOf(view).last;
    const boot = running.get(vm ?? '');
    if (state !== 'running' && state !== 'stopped')
      return overdue && !stopped.has(idOf(view)) && couldBeHealed(history, view)
        ? `${name} is ${state}, and could be healed`
        : state === 'stopping' && answers(history, host) && rollout === 'complete' && boot
          ? `${name} is still stopping`
          : [];
    if (!answers(history, host)) return [];
    if (vm !== null && !claimed.has(vm)) return `${vm} has no claim`;
    if (state === 'running') return boot ? [] : `${name} is said to run, and does not`;
    if (boot) return `${name} is said to be stopped, and runs`;
    const inMaintenance = live.hosts.some((one) => one.name === host && one.maintenance !== null);
    const isExcused = stopped.has(idOf(view)) || inMaintenance || awaitsRoom(history, view);
    return isExcused || !overdue ? [] : `${name} is stopped, and nobody asked for that`;
  });
}

function strays(history: History): string[] {
  const { live, claims } = history.evidence;
  const listed = new Map(live.instances.map((view) => [idOf(view), view]));
  // A paused blue/green rollout keeps its second set, and an instance that is being healed may have a successor.
  const isOwned = (vm: string, id: string) => {
    const view = listed.get(id);
    if (view && keepsTrying(history, [history.listingOf(id)!])) return true;
    return view && (view.vm === vm || view.state !== 'running' || history.timelineOf(view).last.rollout === 'paused');
  };
  const rooms = groupedBy(
    claims.filter(({ holdsRoom }) => holdsRoom),
    ({ host }) => host,
  );
  return [
    ...history.boots
      .filter(({ vm, id, host, endedBy }) => endedBy === null && !isOwned(vm, id) && answers(history, host))
      .map(({ vm, host }) => `${vm} runs on ${host} for no instance`),
    ...claims
      .filter(({ vm, instance, host }) => !isOwned(vm, instance) && answers(history, host))
      .filter(({ instance }) => history.stalledClaims.every((one) => one.instance !== instance))
      .map(({ vm }) => `claim ${vm} is held for no instance`),
    ...live.hosts
      .filter(({ name, vms }) => vms > (rooms.get(name)?.length ?? 0))
      .map(({ name, vms }) => `${name} has room booked for ${vms} VMs, and claims for ${rooms.get(name)?.length ?? 0}`),
  ];
}

/** After a rollout that completed, what runs is what the manifest says, where it says, and behind its balancer. */
function departuresFromManifest(history: History): string[] {
  const { live } = history.evidence;
  const endpoints = new Map(live.backends.flatMap(({ endpoints: all }) => all.map((one) => [one.vm, one])));
  const boots = new Map(history.boots.map((boot) => [boot.vm, boot]));
  return live.instances.flatMap((view) => {
    const { rollout, declared, declaredAt, declaredBy } = history.timelineOf(view).last;
    const [group, boot] = [declared.get(view.group), boots.get(view.vm ?? '')];
    if (rollout !== 'complete' || view.state !== 'running' || !boot) return [];
    const name = `${view.deployment}/${view.name}`;
    if (!group) return `${name} runs, and its group is not in the manifest`;
    if (!matches(group, boot) && (group.update.min_successful_percent ?? 100) === 100)
      return `${name} runs ${boot.image} with ${boot.ram} MiB, which is not what its manifest says`;
    // A VM that was paused during the rollout tries the new settings afterwards, and says so if it fails them.
    const keepsOldSettings = view.detail?.startsWith('it keeps its old health check');
    if (group.load_balancer && !endpoints.has(boot.vm) && !keepsOldSettings)
      return `${name} is healthy, and not in its balancer`;
    const zones = history.factsBetween(boot.host, history.lagBefore(declaredAt), Infinity).map(({ az }) => az);
    return declaredBy?.type === 'deploy' && declaredBy.outcome === 'done' && !zones.includes(view.az)
      ? `${name} is listed in ${view.az}, and its host is in ${zones.at(-1)}`
      : [];
  });
}

export const restlessness = (history: History) =>
  [openTasks, unsettledInstances, strays, departuresFromManifest].flatMap((check) => check(history));

const inOrder = (_: string, value: unknown) =>
  value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value;

export function unrebuildable({ evidence: { live, rebuilt } }: History): string[] {
  const textOf = (views: readonly object[]) =>
    views
      .map((view) => JSON.stringify(view, inOrder))
      .sort()
      .join();
  // Most often they are the same to the letter, which is much quicker to see.
  const differs = (a: readonly object[], b: readonly object[]) =>
    JSON.stringify(a) !== JSON.stringify(b) && textOf(a) !== textOf(b);
  return (['instances', 'hosts', 'disks'] as const)
    .filter((kind) => differs(rebuilt[kind], live[kind]))
    .map((kind) => `the ${kind} rebuilt from events differ from the live ones`);
}
