import {
  bug,
  byName,
  describeCommand,
  type DiskView,
  type FleetCopy,
  type FleetPlan,
  hashOf,
  isMissing,
  NotFound,
  type Query,
  Refused,
} from '@billet/contracts';
import { type Deployment, labelOf } from '@billet/deployment';
import { diskViews, fleetConfirmation } from '@billet/fleet';
import { workInProgress } from './ongoing';
import { isAtRest, runStage, setStage } from '../harness/stage';
import { followWay } from './ways';

export type FleetRequest = Query<'fleetPlan'>['command'];

const inOrder = (a: { instance: string }, b: { instance: string }): number => byName(a.instance, b.instance);

/** `owners` has DEPLOYMENT/GROUP/INDEX by disk. An orphan is known only by the id of the instance that it left. */
const listed = (disks: readonly DiskView[], owners: ReadonlyMap<string | undefined, string>): FleetPlan['lost_disks'] =>
  disks
    .map(({ id, size, host, deployment, instance }) => ({
      id,
      size,
      host,
      instance: owners.get(id) ?? `${deployment}/${instance}`,
    }))
    .sort(inOrder);

const isLostBy = (command: FleetRequest, { id, host, pool }: DiskView): boolean =>
  (command.type === 'delete-disk' && id === command.disk) ||
  (command.type === 'forget-host' && host === command.host && pool === undefined);

/**
 * Finds what a command on hosts or disks would do, by rehearsing it. It changes the states that it is given, so pass
 * copies.
 */
export function forecastFleet(
  states: readonly Deployment[],
  fleet: FleetCopy,
  command: FleetRequest,
  now: number,
): FleetPlan {
  // The scheduler may have granted a claim that its conductor has yet to hear of.
  const claimed = new Map(fleet.claims.flatMap(({ claims }) => claims.map(({ vm, host }) => [vm, host] as const)));
  const before = states.flatMap((state) =>
    [...state.instances.values()].flatMap((instance) =>
      [instance.vm, instance.next, instance.standby].flatMap((vm) => {
        const from = vm && (vm.host ?? claimed.get(vm.id));
        if (!vm || !from) return [];
        const way = command.type === 'drain' ? followWay(state, vm, command.live) : () => ({});
        return { instance, label: `${state.name}/${labelOf(instance)}`, vm: vm.id, from, way };
      }),
    ),
  );
  const owners = new Map(before.map(({ instance, label }) => [instance.disk?.id, label]));
  const ongoing = workInProgress(states, fleet);
  const stage = setStage(states, fleet, now, before.length);
  const { rehearsal } = stage;
  const { state } = rehearsal.scheduler.core;
  const disks = diskViews(state);
  const confirmation = fleetConfirmation(state, command);

  const id = 'dry-run';
  const head = { id, actor: 'plan', digest: hashOf(id), description: describeCommand(command) };
  const body = command.type === 'drain' ? { ...command, ...head, timeoutMs: null } : { ...command, ...head };
  rehearsal.scheduler.give({ kind: 'command', body });
  // A host is forgotten as soon as its claims are released, and its instances are healed after that.
  runStage(stage, () => isAtRest(stage) || (command.type === 'drain' && state.tasks.get(id)?.endedAt !== null));

  const { hosts, failure, endedAt } = state.tasks.get(id) ?? bug('the rehearsal took no task');
  if (failure?.code === 'refused' && !state.disks.get(command.type === 'delete-disk' ? command.disk : '')?.deleting)
    throw isMissing(failure) ? new NotFound(failure.message) : new Refused(failure.message);
  const named = new Set(hosts);
  const stopped = new Set(stage.journal.flatMap(({ action, vm }) => (action === 'stop' ? vm : [])));
  const moves: FleetPlan['moves'] = [];
  const stops: FleetPlan['stops'] = [];
  // An instance whose VM and successor are both on the hosts is listed once, by its VM.
  const onHosts = new Map(
    before.flatMap((one) => (named.has(one.from) ? [[one.instance, one] as const] : [])).reverse(),
  );
  for (const { instance, label, vm, from, way } of onHosts.values()) {
    const to = (instance.vm ?? instance.next ?? instance.standby)?.host;
    if (to && to !== from) moves.push({ instance: label, vm, from, to, ...way() });
    else if (stopped.has(vm) || command.type === 'forget-host') stops.push({ instance: label, host: from, ...way() });
  }
  const isLeftBehind = ({ id: disk, host, orphaned_at: orphanedAt }: DiskView): boolean =>
    named.has(host) && orphanedAt === null && state.disks.get(disk)?.orphanedAt != null;
  return {
    hosts: [...hosts],
    fits: endedAt !== null && !failure,
    moves: moves.sort(inOrder),
    stragglers: [...rehearsal.drainStatuses.values()]
      .flatMap((status) => status.stragglers)
      .filter(({ host }) => named.has(host))
      .sort(inOrder),
    stops: stops.sort(inOrder),
    orphaned_disks: listed(disks.filter(isLeftBehind), owners),
    lost_disks: listed(
      disks.filter((disk) => isLostBy(command, disk)),
      owners,
    ),
    in_progress: ongoing,
    confirmation,
  };
}

export const forecastDrain = (
  states: readonly Deployment[],
  fleet: FleetCopy,
  request: Query<'drainPlan'>,
  now: number,
): FleetPlan =>
  forecastFleet(states, fleet, { ...request, type: 'drain', id: 'plan', actor: 'plan', timeoutMs: null }, now);
