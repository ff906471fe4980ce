import { BadInput, bug, type Catalog, type DeploymentSpec, NotFound, Refused } from '@billet/contracts';
import { loadDocument } from '../document/document';
import { launchHash } from './group';
import { type Manifest, readManifest } from './manifest';

function reread(text: string, group: string, vmType: string, catalog: Catalog): Manifest {
  const path = `/instance_groups/name=${group}`;
  const ops = [
    { type: 'remove', path: `${path}/vm_resources?` },
    { type: 'replace', path: `${path}/vm_type?`, value: vmType },
  ];
  try {
    return readManifest(
      loadDocument({
        file: { name: 'the deployed manifest', text },
        ops: [{ name: 'resize', text: JSON.stringify(ops) }],
      }),
      catalog,
    );
  } catch (error) {
    // The message names no line, since the operator gave no file.
    throw error instanceof BadInput
      ? new Refused(`Cannot resize ${group}: ${error.problems.map(({ message }) => message).join('; ')}.`)
      : error;
  }
}

/** The deployed manifest with one group's VM type changed. Nothing else of today's cloud config or images comes with it. */
export function resized(
  text: string,
  deployed: DeploymentSpec,
  group: string,
  vmType: string,
  { cloudConfig }: Catalog,
): Manifest {
  const { name, groups, networks } = deployed;
  const before = groups.find((one) => one.name === group);
  if (!before)
    throw new NotFound(`${name} has no group ${group}. Its groups are: ${groups.map((one) => one.name).join(', ')}.`);
  const manifest = reread(text, group, vmType, { cloudConfig, images: groups.map(({ launch }) => launch.image) });
  const { launch, extraSpecs, rules } =
    manifest.spec.groups.find((one) => one.name === group) ?? bug('a group was lost');
  const { image, guestData } = before.launch;
  const joined = before.launch.networks.flatMap((one) => networks.filter((network) => network.name === one));
  const after = {
    ...before,
    extraSpecs,
    rules,
    launch: {
      ...before.launch,
      size: launch.size,
      vmType,
      hash: launchHash(image, launch.size, joined, guestData, before.launch.watchdog),
    },
  };
  return {
    ...manifest,
    spec: { ...deployed, quota: manifest.spec.quota, groups: groups.map((one) => (one === before ? after : one)) },
  };
}
