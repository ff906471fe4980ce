import {
  type Accepted,
  canonical,
  type CloudConfig,
  type DeploymentView,
  type Failure,
  type Image,
  imageName,
  refused,
} from '@billet/contracts';
import type { Recorder } from './asks';
import type { Fleet } from './state';

/** A command whose files have been read and checked. */
export type FleetIntent = Accepted &
  (
    | {
        readonly type: 'update-cloud-config';
        readonly config: CloudConfig;
        readonly deployments: readonly Pick<DeploymentView, 'name' | 'uses'>[];
      }
    | { readonly type: 'register-image'; readonly image: Image }
    | { readonly type: 'delete-disk'; readonly disk: string }
  );

type Intent<Type> = Extract<FleetIntent, { type: Type }>;

export const deletionOf = (disk: string): string => `delete disk ${disk}`;

function describe(intent: FleetIntent): string {
  if (intent.type === 'update-cloud-config') return 'update the cloud config';
  return intent.type === 'register-image' ? `upload image ${imageName(intent.image)}` : deletionOf(intent.disk);
}

function updateCloudConfig(
  fleet: Fleet,
  { config, deployments }: Intent<'update-cloud-config'>,
  record: Recorder,
): Failure | null {
  const names = (items: readonly { name: string }[]): Set<string> => new Set(items.map(({ name }) => name));
  const kept = {
    zone: new Set(config.azs),
    network: names(config.networks),
    'VM type': names(config.vmTypes),
    'disk type': names(config.diskTypes),
    'affinity group': names(config.affinityGroups),
  };
  const dropped = deployments.flatMap(({ name: deployment, uses }) =>
    uses
      .filter(({ kind, name }) => !kept[kind].has(name))
      .map(({ kind, name, group }) => `\n  ${kind} ${name}, used by ${deployment}/${group}`),
  );
  if (dropped.length > 0) {
    return refused(`The cloud config drops what is in use:${dropped.join('')}\nDeploy those without it first.`);
  }
  if (canonical(config) !== canonical(fleet.config)) record({ type: 'CloudConfigUpdated', config });
  return null;
}

function registerImage(fleet: Fleet, { image }: Intent<'register-image'>, record: Recorder): Failure | null {
  const known = fleet.images.find(({ os, version }) => os === image.os && version === image.version);
  if (!known) record({ type: 'ImageRegistered', image });
  return !known || canonical(known) === canonical(image)
    ? null
    : refused(`Image ${imageName(image)} already exists, and differs from this one. Upload it as a new version.`);
}

function deleteDisk(fleet: Fleet, { disk: id }: Intent<'delete-disk'>, record: Recorder): Failure | null {
  const disk = fleet.disks.get(id);
  if (!disk) return refused(`There is no disk ${id}. "billet disks --orphaned" lists those that can be deleted.`);
  if (disk.orphanedAt === null || fleet.holders.has(id)) {
    return refused(
      `Disk ${id} is in use by ${disk.deployment}/${disk.group}/${disk.instance}. Only an orphan can be deleted.`,
    );
  }
  if (!disk.deleting) record({ type: 'DiskDeletionOrdered', disk: id });
  return null;
}

export function carryOut(fleet: Fleet, intent: FleetIntent, record: Recorder): void {
  const { id, digest, type: command } = intent;
  if (fleet.tasks.has(id)) return;
  record({ type: 'TaskAccepted', id, command, digest, description: describe(intent), group: null, force: false });
  if (intent.type === 'delete-disk') {
    // Once ordered, it ends when the host confirms.
    const failure = deleteDisk(fleet, intent, record);
    if (failure) record({ type: 'TaskEnded', id, failure });
    return;
  }
  const failure =
    intent.type === 'register-image' ? registerImage(fleet, intent, record) : updateCloudConfig(fleet, intent, record);
  record({ type: 'TaskEnded', id, failure });
}
