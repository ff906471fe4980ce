import { type CloudConfig, type DeploymentSpec, type GroupSpec, RESOURCES, type Team } from '@billet/contracts';

/** The keys of a group that a team's limits bear on. */
export const LIMITED_KEYS = [
  'networks',
  'vm_type',
  'vm_resources',
  'vm_extensions',
  'persistent_disk_type',
  'persistent_disk',
  'load_balancer',
] as const;
type LimitedKey = (typeof LIMITED_KEYS)[number];

/** Something that a group uses, and its team may not. `message` continues the key's name. */
export interface TeamFault {
  readonly group: string;
  readonly key: LimitedKey;
  readonly message: string;
}

function faultsOf(
  { name: group, launch, persistentDisk, diskType }: GroupSpec,
  team: Team,
  types: CloudConfig['vmTypes'],
): TeamFault[] {
  const faults: TeamFault[] = [];
  const check = (key: LimitedKey, kind: string, used: string | null, allowed: readonly string[] | undefined): void => {
    if (!allowed || (used !== null && allowed.includes(used))) return;
    const what = used === null ? `is a size with no ${kind}` : `names the ${kind} ${used}`;
    faults.push({
      group,
      key,
      message: `${what}, which team ${team.name} may not use. It has ${allowed.join(', ') || 'none'}`,
    });
  };
  for (const network of launch.networks) check('networks', 'network', network, team.networks);
  const { size = {} } = types.find(({ name }) => name === launch.vmType) ?? {};
  if (RESOURCES.some((one) => (size[one] ?? launch.size[one]) !== launch.size[one]))
    check('vm_extensions', 'VM type', null, team.vmTypes);
  check(launch.vmType === null ? 'vm_resources' : 'vm_type', 'VM type', launch.vmType, team.vmTypes);
  if (persistentDisk > 0)
    check(diskType === null ? 'persistent_disk' : 'persistent_disk_type', 'disk type', diskType, team.diskTypes);
  if (launch.balancing) check('load_balancer', 'backend', launch.balancing.backend, team.backends);
  return faults;
}

/** `types` are the VM types that the spec was made from, if they are known, by which a changed size is found. */
export const teamFaultsOf = ({ groups }: DeploymentSpec, team: Team, types: CloudConfig['vmTypes'] = []): TeamFault[] =>
  groups.flatMap((group) => faultsOf(group, team, types));
