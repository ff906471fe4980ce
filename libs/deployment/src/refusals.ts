import { type DeploymentSpec, type Failure, type GroupSpec, LIMITS, refused, thousands } from '@billet/contracts';
import type { Intent, IntentOf } from './intents';
import { type Deployment, findInstance, type Group, keepsCount, labelOf } from './state';

/* Reasons to turn a command down before it changes anything. */

function overLimits(spec: DeploymentSpec, countOf: (group: GroupSpec) => number): string | null {
  const total = (each: (group: GroupSpec) => number): number =>
    spec.groups.reduce((sum, group) => sum + countOf(group) * each(group), 0);
  const needs = {
    instances: total(() => 1),
    cpu: total(({ launch }) => launch.size.cpu),
    ram: total(({ launch }) => launch.size.ram),
  };
  if (needs.instances > LIMITS.instancesPerDeployment) {
    return `A deployment can have ${thousands(LIMITS.instancesPerDeployment)} instances, not ${thousands(needs.instances)}.`;
  }
  for (const resource of ['instances', 'cpu', 'ram'] as const) {
    const limit = spec.quota[resource];
    if (limit === undefined || needs[resource] <= limit) continue;
    return `${spec.name} would need ${resource}: ${thousands(needs[resource])}, and its quota is ${thousands(limit)}. Ask for less, or raise the quota in the cloud config.`;
  }
  return null;
}

function groupFault(state: Deployment, spec: GroupSpec): string | null {
  for (const { name, az } of [{ name: spec.name, az: null }, ...spec.migratedFrom]) {
    const group = state.groups.get(name);
    const shrinks = spec.persistentDisk > 0 && spec.persistentDisk < (group?.spec.persistentDisk ?? 0);
    for (const instance of group?.instances ?? []) {
      const size = instance.retiring ? 0 : (instance.disk?.size ?? 0);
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

function deployFault(state: Deployment, { spec, ifRevision }: IntentOf<'deploy'>): string | null {
  if (ifRevision !== null && ifRevision !== state.revision) {
    return `${state.name} has changed since the plan was made: it was at revision ${ifRevision}, and is now at ${state.revision}. Nothing was done. Plan again.`;
  }
  const countOf = (wanted: GroupSpec): number => {
    const group = state.groups.get(wanted.name);
    return group && keepsCount(group, wanted) ? group.count : wanted.instances;
  };
  return (
    spec.groups.map((group) => groupFault(state, group)).find((fault) => fault !== null) ?? overLimits(spec, countOf)
  );
}

function scaleFault(state: Deployment, group: Group, count: number): string | null {
  if (group.spec.seats.length > 0 && count !== group.count) {
    return `${group.name} has one static IP for each instance. Change its instances and static_ips in the manifest, and deploy.`;
  }
  // The quota may have changed since the last deploy. The scheduler holds the new claims to today's.
  return overLimits({ ...state.spec, quota: {} }, ({ name }) =>
    name === group.name ? count : (state.groups.get(name)?.count ?? 0),
  );
}

function faultOf(state: Deployment, intent: Intent): string | null {
  if (intent.type === 'deploy') return deployFault(state, intent);
  if (intent.type === 'delete-deployment') return null;
  const group = state.groups.get(intent.group);
  if (!group || group.dropped) {
    return `${state.name} has no group ${intent.group}. Its groups are: ${state.spec.groups.map(({ name }) => name).join(', ')}.`;
  }
  if (intent.type === 'scale') return scaleFault(state, group, intent.count);
  if (intent.instance === null) return null;

  const instance = findInstance(group, intent.instance);
  if (!instance) return `${group.name} has no instance ${intent.instance}. "billet instances" lists them.`;
  const label = labelOf(instance);
  if (instance.retiring) return `${label} is being removed.`;
  if (intent.type === 'recreate' && instance.hold !== 'none')
    return `${label} is stopped. Start it with "billet start ${label}".`;
  if (intent.type !== 'attach-disk') return null;
  if (group.spec.persistentDisk === 0)
    return `${group.name} has no persistent_disk in its manifest, so it cannot take one.`;
  const { id, orphaned_at: orphanedAt, deployment, instance: owner } = intent.disk;
  return orphanedAt === null ? `Disk ${id} is in use by ${deployment}/${owner}. Only an orphan can be attached.` : null;
}

export function refusalOf(state: Deployment, intent: Intent): Failure | null {
  const fault = faultOf(state, intent);
  if (fault !== null) return refused(fault);
  return intent.type === 'deploy' ? intent.foreseen : null;
}
