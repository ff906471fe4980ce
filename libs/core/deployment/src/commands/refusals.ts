import {
  amountText,
  type DeploymentSpec,
  type Failure,
  type GroupSpec,
  ifLocal,
  imageName,
  LIMITS,
  refused,
  refusedAsMissing,
  refusedAsStale,
  thousands,
} from '@billet/contracts';
import { countFor, withinLimits } from '../reconcile/counts';
import { roundedUp } from '../gate/floor';
import { isLeaving, isRetiring, isStopped } from '../state/instance-intent';
import type { PreparedCommand, PreparedOf } from './prepared';
import { rollbackTarget } from '../rollout/rollback';
import { isHalted, isPaused, isRolling } from '../state/rollout-state';
import { canBeRestarted, whyNothingStarts } from '../reconcile/starting';
import { chosenBy, type Deployment, findInstance, type Group, type Instance, labelOf, vmsOf } from '../state/state';
import { canBeCalledOff } from '../state/migration';
import { shownVmOf } from '../views/views';
import { isGone, isOffForDrain, isUp } from '../state/vm';

/* The checks that refuse a command before it changes anything. */

/** A string is the message of a plain refusal. */
type Fault = Failure | string | null;

type Needs = Record<'instances' | 'cpu' | 'ram', number>;

function needsOf(groups: readonly (readonly [GroupSpec, number])[]): Needs {
  const needs = { instances: 0, cpu: 0, ram: 0 };
  for (const [{ launch }, count] of groups) {
    needs.instances += count;
    needs.cpu += count * launch.size.cpu;
    needs.ram += count * launch.size.ram;
  }
  return needs;
}

function overLimits(state: Deployment, spec: DeploymentSpec, countOf: (group: GroupSpec) => number): Fault {
  const wanted = spec.groups.map((group) => [group, countOf(group)] as const);
  const needs = needsOf(wanted);
  // A quota binds growth only, so a deployment that it has been cut under can still be changed.
  const has = needsOf(Array.from(state.groups.values(), ({ spec, count }) => [spec, count]));
  if (needs.instances > LIMITS.instancesPerDeployment) {
    return `A deployment can have ${thousands(LIMITS.instancesPerDeployment)} instances, not ${thousands(needs.instances)}.`;
  }
  if (needsOf(wanted.filter(([{ launch }]) => launch.balancing)).instances > LIMITS.balancedInstances)
    return `A deployment can have ${thousands(LIMITS.balancedInstances)} instances behind load balancers.`;
  for (const resource of ['instances', 'cpu', 'ram'] as const) {
    const limit = spec.quota[resource];
    if (limit === undefined || needs[resource] <= Math.max(limit, has[resource])) continue;
    const message = `${spec.name} would need ${resource}: ${thousands(needs[resource])}, and its quota is ${thousands(limit)}. Ask for less, or raise the quota in the cloud config.`;
    return { code: 'refused', message, quota: { resource, limit, needed: needs[resource] } };
  }
  return null;
}

function groupFault(state: Deployment, spec: GroupSpec): string | null {
  for (const { name, az } of [{ name: spec.name, az: null }, ...spec.migratedFrom]) {
    const group = state.groups.get(name);
    // The size that counts is the last released one, so a deploy may undo a growth whose rollout failed. Disks that
    // grew stay large.
    const settledSize = group ? Math.min(group.spec.persistentDisk, (group.released ?? group.spec).persistentDisk) : 0;
    const shrinks = spec.persistentDisk > 0 && spec.persistentDisk < settledSize;
    for (const instance of group?.instances ?? []) {
      const size = isLeaving(instance) ? 0 : (instance.disk?.size ?? 0);
      if (shrinks && size > spec.persistentDisk) {
        return `The disk of ${labelOf(instance)} is ${thousands(size)} MiB, and a disk cannot shrink to ${thousands(spec.persistentDisk)}. Keep its size, or copy the data to a new group.`;
      }
      if (az !== null && name !== spec.name && az !== instance.az) {
        return `migrated_from says that ${name} is in zone ${az}, but ${labelOf(instance)} is in ${instance.az}.`;
      }
    }
  }
  return null;
}

/**
 * Why the group could never be updated, if so. The operator hears it at this deploy, and not at an urgent update later.
 */
function deadlockIn({ name, update, surge, persistentDisk, seats }: GroupSpec, count: number): string | null {
  const { minInService, strategy } = update;
  const pinned = persistentDisk > 0 || seats.length > 0;
  if (!minInService || count === 0 || roundedUp(minInService, count) < count) return null;
  if (strategy === 'blue-green' || (surge && !pinned)) return null;
  return [
    `${name} could never be updated: min_in_service: ${amountText(minInService)} leaves none of its ${thousands(count)} to take down,`,
    pinned
      ? `and with ${persistentDisk > 0 ? 'a persistent disk' : 'static IPs'} a successor cannot start first.`
      : 'and no successor may start first.',
    `Ways out: lower min_in_service to ${count - 1}; add an instance; ${pinned ? '' : 'set surge: true; '}or run the command again with --force.`,
  ].join(' ');
}

function deployFault(state: Deployment, { spec, force }: PreparedOf<'deploy'>): Fault {
  const countOf = (wanted: GroupSpec): number => countFor(state, wanted);
  const faults = spec.groups.map(
    (group) =>
      groupFault(state, group) ?? (force ? null : deadlockIn(group, Math.max(group.instances, countOf(group)))),
  );
  return faults.find((fault) => fault !== null) ?? overLimits(state, spec, countOf);
}

function scaleFault(state: Deployment, group: Group, count: number): Fault {
  if (group.spec.seats.length > 0 && count !== group.count) {
    return `${group.name} has one static IP for each instance. Change its instances and static_ips in the manifest, and deploy.`;
  }
  const { autoscale } = group.spec;
  if (autoscale && withinLimits(group.spec, count) !== count)
    return `${group.name} autoscales from ${autoscale.min} to ${autoscale.max}. Change that in the manifest, and deploy.`;
  // The stored quota may be out of date, so it is ignored here. The scheduler checks new claims against the current
  // one.
  return overLimits(state, { ...state.spec, quota: {} }, ({ name }) =>
    name === group.name ? count : (state.groups.get(name)?.count ?? 0),
  );
}

export function withLostDisks(state: Deployment, command: PreparedOf<'recreate'>): Instance[] {
  const lost = new Set(command.disks.filter((disk) => disk.lost).map(({ id }) => id));
  return chosenBy(state, command).filter((one) => one.disk && lost.has(one.disk.id) && !one.vm && !isStopped(one));
}

/** A guest on a silent host may still be writing, and what it writes would be lost without a word. */
function restoreFault(instance: Instance, { silent }: PreparedOf<'restore-disk'>): Fault {
  const hosts = [ifLocal(instance.disk)?.host, ...vmsOf(instance).flatMap((vm) => (isGone(vm) ? [] : vm.host))];
  const host = silent.find(({ name, fate }) => fate !== 'fenced' && hosts.includes(name))?.name;
  return host === undefined
    ? null
    : `${labelOf(instance)} is on ${host}, which has stopped answering, and its guest may still run. Bring that host back, fence it, or give it up with "billet forget-host ${host}".`;
}

function faultOf(state: Deployment, command: PreparedCommand): Fault {
  switch (command.type) {
    case 'deploy':
      return deployFault(state, command);
    case 'delete-deployment':
    case 'set-team':
      return null;
    case 'resize':
      if (isRolling(state) || isHalted(state) || command.basis !== state.specRevision)
        return `${state.name} has a rollout that is not complete. Let it finish, resume it or roll it back, and then resize.`;
      return overLimits(state, command.spec, ({ name }) => state.groups.get(name)?.count ?? 0);
    case 'rollback': {
      const target = rollbackTarget(state, command.revision);
      if ('code' in target) return target;
      const gone = target.spec.groups.find(({ launch }) =>
        command.images?.every(({ sha256 }) => sha256 !== launch.image.sha256),
      );
      return gone
        ? `Revision ${target.revision} needs image ${imageName(gone.launch.image)}, which has been deleted. Upload it again.`
        : null;
    }
    case 'pause':
    case 'cancel':
      return isRolling(state) ? null : `${state.name} has no rollout in progress.`;
    case 'resume':
      return isPaused(state) || isHalted(state) ? null : `${state.name} has no rollout that is paused or has failed.`;
    case 'forget-balancer':
      return [...state.balancers.values()].some((names) => names.has(command.balancer))
        ? null
        : `${state.name} knows no balancer ${command.balancer}. "billet endpoints" lists them.`;
    default:
      return groupCommandFault(state, command);
  }
}

function groupCommandFault(
  state: Deployment,
  command: Exclude<Extract<PreparedCommand, { group: string }>, { type: 'resize' }>,
): Fault {
  const group = state.groups.get(command.group);
  if (!group || group.dropped) {
    const names = state.spec.groups.map(({ name }) => name).join(', ');
    return refusedAsMissing(`${state.name} has no group ${command.group}. Its groups are: ${names}.`);
  }
  if (command.type === 'scale') return scaleFault(state, group, command.count);
  const instance = command.instance === null ? null : findInstance(group, command.instance);
  if (instance === undefined)
    return refusedAsMissing(`${group.name} has no instance ${command.instance ?? ''}. "billet instances" lists them.`);
  if (command.type === 'recreate' && command.freshDisk && withLostDisks(state, command).length === 0)
    return '--fresh-disk is only for an instance whose disk was lost with its host, after "billet forget-host". Nothing was done.';
  if (command.type === 'restart' && !chosenBy(state, command).some(canBeRestarted))
    return `${instance ? labelOf(instance) : group.name} has no running VM to restart. "billet instances" shows why.`;
  if (command.type === 'take-snapshot' && !chosenBy(state, command).some(({ disk }) => disk))
    return `${instance ? labelOf(instance) : group.name} has no persistent disk to take a snapshot of.`;
  const idle = command.type === 'start' ? whyNothingStarts(state, command) : null;
  if (!instance || idle !== null) return idle;

  const label = labelOf(instance);
  if (command.type === 'access') return isUp(shownVmOf(instance)) ? null : `${label} has no running VM.`;
  if (command.type === 'cancel-migration')
    return instance.migrations.some(canBeCalledOff) ? null : `${label} has no migration that can still be called off.`;
  const givesDisk = command.type === 'attach-disk' || command.type === 'restore-disk';
  if (givesDisk ? isLeaving(instance) : isRetiring(instance)) return `${label} is being removed.`;
  if (command.type === 'recreate' && isStopped(instance))
    return `${label} is stopped. Start it with "billet start ${label}".`;
  if (
    (command.type === 'evict' || command.type === 'migrate') &&
    (isStopped(instance) || !instance.vm || isOffForDrain(instance.vm))
  )
    return `${label} has no running VM to ${command.type}.`;
  if (command.type === 'migrate' && command.to === instance.vm?.host) return `${label} is already on ${command.to}.`;
  if (!givesDisk) return null;
  if (group.spec.persistentDisk === 0)
    return `${group.name} has no persistent_disk in its manifest, so it cannot take one.`;
  if (command.type === 'restore-disk') return restoreFault(instance, command);
  const { id, orphaned_at: orphanedAt, deployment, instance: owner } = command.disk;
  return orphanedAt === null ? `Disk ${id} is in use by ${deployment}/${owner}. Only an orphan can be attached.` : null;
}

export function refusalOf(state: Deployment, command: PreparedCommand): Failure | null {
  const { ifRevision = null, foreseen = null } = command;
  if (ifRevision !== null && ifRevision !== state.revision)
    return refusedAsStale(
      `${state.name} has changed since the plan was made: it was at revision ${ifRevision}, and is now at ${state.revision}. Nothing was done. Plan again.`,
    );
  const fault = faultOf(state, command);
  return typeof fault === 'string' ? refused(fault) : (fault ?? foreseen);
}
