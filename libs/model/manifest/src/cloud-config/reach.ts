import {
  BadInput,
  canonical,
  type CloudConfig,
  type DeploymentSpec,
  type GroupSpec,
  type Reach,
  RESOURCES,
  type Team,
  teamIn,
  type TeamQuota,
  thousands,
} from '@billet/contracts';
import { teamFaultsOf } from '../deployment/team-limits';
import { loadDocument } from '../document/document';
import { readManifest } from '../deployment/manifest';

/*
 * Finds what a change to the cloud config means for a deployment, by reading its manifest against the old config and
 * the new.
 */

type Change = Pick<Reach, 'change' | 'text'>;

function groupChanges(was: GroupSpec, is: GroupSpec): Change[] {
  const changes: Change[] = [];
  const sizes = RESOURCES.filter((one) => was.launch.size[one] !== is.launch.size[one]).map(
    (one) => `${one} ${thousands(was.launch.size[one])} -> ${thousands(is.launch.size[one])}`,
  );
  if (sizes.length > 0) changes.push({ change: 'size', text: `its next deploy replaces its VMs: ${sizes.join(', ')}` });
  else if (was.launch.hash !== is.launch.hash)
    changes.push({ change: 'network', text: "its next deploy replaces its VMs: a network's type changes" });
  if (was.persistentDisk !== is.persistentDisk) {
    const fate =
      is.persistentDisk === 0
        ? 'orphans its disks'
        : is.persistentDisk < was.persistentDisk
          ? 'is refused, since a disk cannot shrink'
          : 'grows its disks';
    changes.push({
      change: 'disk',
      text: `its next deploy ${fate}: ${thousands(was.persistentDisk)} -> ${thousands(is.persistentDisk)} MiB`,
    });
  }
  if (was.rules !== is.rules)
    changes.push({ change: 'placement', text: 'its next deploy moves any VM whose host no longer meets the rules' });
  return changes;
}

const quotaText = (quota: TeamQuota = {}): string =>
  Object.entries(quota)
    .map(([resource, limit]) => `${resource} ${thousands(limit)}`)
    .join(', ') || 'none';

function deploymentChanges(was: DeploymentSpec, is: DeploymentSpec): Change[] {
  const networks = is.networks.filter(
    (one) => canonical(one) !== canonical(was.networks.find(({ name }) => name === one.name) ?? null),
  );
  const changes = networks.map(({ name }): Change => ({
    change: 'network',
    text: `network ${name} changes, and its next deploy replaces any VM whose address no longer holds`,
  }));
  if (canonical(was.quota) !== canonical(is.quota))
    changes.push({
      change: 'quota',
      text: `its quota changes at once: ${quotaText(was.quota)} -> ${quotaText(is.quota)}`,
    });
  return changes;
}

function teamChanges(spec: DeploymentSpec, was: Team | undefined, is: Team | undefined): Change[] {
  if (!was || !is) return [];
  const [before, after] = [quotaText(was.quota), quotaText(is.quota)];
  const known = new Set(teamFaultsOf(spec, was).map(({ group, key }) => `${group}/${key}`));
  return [
    ...(before === after
      ? []
      : [
          {
            change: 'quota',
            text: `the quota of its team, ${is.name}, changes at once: ${before} -> ${after}`,
          } as const,
        ]),
    ...teamFaultsOf(spec, is)
      .filter(({ group, key }) => !known.has(`${group}/${key}`))
      .map(({ group, key, message }): Change => ({
        change: 'rejected',
        text: `its manifest would be rejected: ${group}/${key} ${message}`,
      })),
  ];
}

/** `text` is the manifest that `deployed` was made from. */
export function reachOf(
  text: string,
  deployed: DeploymentSpec,
  before: CloudConfig,
  after: CloudConfig,
  team?: string,
): Reach[] {
  const document = loadDocument({ file: { name: 'the deployed manifest', text } });
  const images = deployed.groups.map(({ launch }) => launch.image);
  const read = (cloudConfig: CloudConfig): DeploymentSpec | string => {
    try {
      return readManifest(document, { cloudConfig, images }).spec;
    } catch (error) {
      if (error instanceof BadInput) return error.problems.map(({ message }) => message).join('; ');
      throw error;
    }
  };
  const [old, is] = [read(before), read(after)];
  const deployment = deployed.name;
  if (typeof is === 'string')
    return is === old
      ? []
      : [{ deployment, group: null, change: 'rejected', text: `its manifest would be rejected: ${is}` }];
  const was = typeof old === 'string' ? deployed : old;
  return [
    ...[...deploymentChanges(was, is), ...teamChanges(is, teamIn(before, team), teamIn(after, team))].map((change) => ({
      deployment,
      group: null,
      ...change,
    })),
    ...is.groups.flatMap((spec, position) =>
      groupChanges(was.groups[position] ?? spec, spec).map((change) => ({ deployment, group: spec.name, ...change })),
    ),
  ];
}
