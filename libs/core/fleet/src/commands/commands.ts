import {
  type Accepted,
  canonical,
  type CloudConfig,
  type DeploymentView,
  type DiskRef,
  type EventRecorder,
  type Failure,
  type FleetCommand,
  type FleetEvent,
  type Image,
  imageName,
  refused,
  refusedAsMissing,
  type Task,
  taskKindOf,
  teamIn,
} from '@billet/contracts';
import type { Recorder } from '../claims/asks';
import { applyDiskJobCommand, type DiskJobCommand } from '../disk-jobs/beginning';
import { refusalIfStale } from './effects';
import { hostsNamedBy, maintain } from '../hosts/maintenance';
import { unaccounted } from '../hosts/silence';
import type { Fleet } from '../state/state';

/** A command whose files have been read and checked. */
export type PreparedFleetCommand = Accepted &
  (
    | {
        readonly type: 'update-cloud-config';
        readonly config: CloudConfig;
        readonly deployments: readonly Pick<DeploymentView, 'name' | 'uses' | 'team'>[];
      }
    | { readonly type: 'register-image'; readonly image: Image }
    | (Extract<FleetCommand, { type: 'delete-image' }> & {
        readonly deployments: readonly Pick<DeploymentView, 'name' | 'needs_images'>[];
      })
    | { readonly type: 'adopt-disks'; readonly disks: readonly DiskRef[] }
    | { readonly type: 'delete-disk'; readonly disk: string }
    | DiskJobCommand
    | Extract<
        FleetCommand,
        { type: 'healing' | 'forget-host' | 'cordon' | 'uncordon' | 'drain' | 'consolidate' | 'rebalance' }
      >
  );

type PreparedOf<Type> = Extract<PreparedFleetCommand, { type: Type }>;

/** Why the new cloud config is refused for dropping something that is in use. Null if it drops nothing. */
export function whyInUse(
  config: CloudConfig,
  deployments: PreparedOf<'update-cloud-config'>['deployments'],
): string | null {
  const names = (items: readonly { name: string }[]): Set<string> => new Set(items.map(({ name }) => name));
  const kept = {
    zone: new Set(config.azs),
    network: names(config.networks),
    'VM type': names(config.vmTypes),
    'disk type': names(config.diskTypes),
    'affinity group': names(config.affinityGroups),
  };
  const dropped = deployments.flatMap(({ name: deployment, uses, team }) => [
    ...(team === undefined || teamIn(config, team) ? [] : [`\n  team ${team}, which has ${deployment}`]),
    ...uses
      .filter(({ kind, name }) => !kept[kind].has(name))
      .map(({ kind, name, group }) => `\n  ${kind} ${name}, used by ${deployment}/${group}`),
  ]);
  return dropped.length > 0
    ? `The cloud config drops what is in use:${dropped.join('')}\nDeploy those without it first.`
    : null;
}

function updateCloudConfig(
  fleet: Fleet,
  { config, deployments }: PreparedOf<'update-cloud-config'>,
  record: Recorder,
): Failure | null {
  const inUse = whyInUse(config, deployments);
  if (inUse !== null) return refused(inUse);
  const stranded = [...fleet.disks.values()].find(
    ({ pool }) => pool !== undefined && !config.storagePools?.some((one) => one.pool === pool),
  );
  if (stranded)
    return refused(
      `The cloud config drops pool ${stranded.pool ?? ''}, which still has disks, such as ${stranded.id}. Move or delete them first.`,
    );
  if (canonical(config) !== canonical(fleet.config)) record({ type: 'CloudConfigUpdated', config });
  return null;
}

function registerImage(fleet: Fleet, { image }: PreparedOf<'register-image'>, record: Recorder): Failure | null {
  const known = fleet.images.find(({ os, version }) => os === image.os && version === image.version);
  if (!known) record({ type: 'ImageRegistered', image });
  return !known || canonical(known) === canonical(image)
    ? null
    : refused(`Image ${imageName(image)} already exists, and differs from this one. Upload it as a new version.`);
}

function deleteImage(fleet: Fleet, command: PreparedOf<'delete-image'>, record: Recorder): Failure | null {
  const name = imageName(command);
  const image = fleet.images.find(({ os, version }) => os === command.os && version === command.version);
  if (!image) return refusedAsMissing(`There is no image ${name}. "billet images" lists them.`);
  const users = command.deployments.flatMap(({ name: deployment, needs_images: needs }) =>
    needs
      .filter((need) => need.image === name)
      .map((need) => `\n  ${deployment}, ${need.for === 'vms' ? 'for its VMs' : 'to roll back to'}`),
  );
  if (users.length > 0) return refused(`Image ${name} is kept. It is needed by:${users.join('')}`);
  record({ type: 'ImageDeleted', image });
  return null;
}

function deleteDisk(fleet: Fleet, { disk: id }: PreparedOf<'delete-disk'>, record: Recorder): Failure | null {
  const disk = fleet.disks.get(id);
  if (!disk)
    return refusedAsMissing(`There is no disk ${id}. "billet disks --orphaned" lists those that can be deleted.`);
  if (disk.orphanedAt === null || fleet.holders.has(id)) {
    return refused(
      `Disk ${id} is in use by ${disk.deployment}/${disk.group}/${disk.instance}. Only an orphan can be deleted.`,
    );
  }
  const reading = [...fleet.diskJobs.values()].find(({ job }) => 'disk' in job && job.disk.id === id);
  if (reading)
    return refused(
      `Disk ${id} is being read for ${reading.job.id}. Wait for that, or cancel it with "billet cancel-disk-job".`,
    );
  record({ type: 'DiskDeletionOrdered', disk: id });
  return null;
}

function switchHealing(fleet: Fleet, { on, force }: PreparedOf<'healing'>, record: Recorder): null {
  if (on !== fleet.healing) record({ type: 'HealingSwitched', on });
  const hosts = on && force ? [...fleet.hosts.values()].filter(unaccounted).map(({ name }) => name) : [];
  if (hosts.length > 0) record({ type: 'HostsWrittenOff', hosts, fate: 'lost' });
  return null;
}

function forgetHost(fleet: Fleet, { host: name }: PreparedOf<'forget-host'>, record: Recorder): Failure | null {
  const host = fleet.hosts.get(name);
  if (!host) return refusedAsMissing(`There is no host ${name}. "billet hosts" lists them.`);
  if (!host.silent)
    return refused(`${name} still answers. Only a silent host can be forgotten: stop its agent and its VMs first.`);
  if (host.fate !== 'forgotten') record({ type: 'HostsWrittenOff', hosts: [name], fate: 'forgotten' });
  return null;
}

function begin(fleet: Fleet, command: PreparedFleetCommand, record: Recorder, now: number): Failure | null {
  switch (command.type) {
    case 'update-cloud-config':
      return updateCloudConfig(fleet, command, record);
    case 'register-image':
      return registerImage(fleet, command, record);
    case 'delete-image':
      return deleteImage(fleet, command, record);
    case 'delete-disk':
      return deleteDisk(fleet, command, record);
    case 'adopt-disks':
      record({
        type: 'DisksFound',
        disks: command.disks.filter(({ id, host }) => fleet.hosts.has(host) && !fleet.disks.has(id)),
      });
      return null;
    case 'healing':
      return switchHealing(fleet, command, record);
    case 'forget-host':
      return forgetHost(fleet, command, record);
    case 'snapshot-disk':
    case 'delete-snapshot':
    case 'export-disk':
    case 'import-disk':
    case 'cancel-disk-job':
      return applyDiskJobCommand(fleet, command, record, now);
    default:
      return maintain(fleet, command, record, now);
  }
}

/**
 * Fails tasks that nothing would ever end. A crash can leave one, since a large decision is stored in several commits.
 */
export function endCutShort(fleet: Fleet, recorder: EventRecorder<FleetEvent>): void {
  const goesOn = ({ id, command, hosts }: Task): boolean =>
    fleet.drains.has(id) ||
    (command === 'forget-host' && fleet.hosts.get(hosts[0] ?? '')?.fate === 'forgotten') ||
    fleet.deletions.has(id) ||
    [...fleet.diskJobs.values(), ...fleet.erasures.values()].some(({ task }) => task === id);
  const failure = refused('The scheduler stopped before it had stored all of this. Run the command again.');
  for (const task of [...fleet.openTasks].filter((one) => !goesOn(one)))
    recorder.record({ type: 'TaskEnded', id: task.id, failure }, task);
}

export function applyCommand(fleet: Fleet, command: PreparedFleetCommand, record: Recorder, now: number): void {
  const { id, digest, description, type, proof } = command;
  if (fleet.tasks.has(id)) return;
  const force = 'force' in command && command.force;
  const hosts =
    'hosts' in command ? { hosts: hostsNamedBy(fleet, command) } : type === 'forget-host' && { hosts: [command.host] };
  record({
    type: 'TaskAccepted',
    id,
    command: type,
    digest,
    description,
    group: null,
    force,
    ...hosts,
    ...(proof && { proof }),
  });
  const failure = refusalIfStale(fleet, command) ?? begin(fleet, command, record, now);
  if (failure || taskKindOf(type) !== 'lasting') record({ type: 'TaskEnded', id, failure });
}
