import {
  canonical,
  type CloudConfig,
  type GroupSpec,
  hashOf,
  type Image,
  imageName,
  LIMITS,
  type Network,
  reaches,
  RESOURCES,
  sha256,
  type Size,
  thousands,
} from '@billet/contracts';
import { autoscaleOf, balancingOf, budgetOf, checkOf, snapshotsOf, updateOf } from './group-policy';
import { ingressOf, type IngressSurroundings } from './ingress';
import type { WrittenGroup, WrittenManifest } from './manifest-schema';
import type { Path } from '../schema/reader';
import { lookUp, requireUnique, requireZones } from '../schema/references';
import { type IpOwners, staticIpSlotsFor } from './static-ips';

export interface Surroundings extends IngressSurroundings {
  readonly update: WrittenManifest['update'];
  readonly imageOf: (path: Path, alias: string) => Image | undefined;
  readonly ipOwners: IpOwners;
  /** Guest data by its hash. */
  readonly guestData: Map<string, string>;
  /** VM types that have been warned of. */
  readonly sizeless: Set<string>;
}

type VmType = CloudConfig['vmTypes'][number];

function sizeOf(
  { reader, config, sizeless }: Surroundings,
  path: Path,
  group: WrittenGroup,
  type: VmType | undefined,
  image: Image,
): Size {
  const { vm_resources: resources } = group;
  const base = resources ? { cpu: resources.cpu, ram: resources.ram, disk: resources.ephemeral_disk_size } : type?.size;
  const stated = group.vm_extensions.reduce<Partial<Size>>(
    (size, name, position) => ({
      ...size,
      ...lookUp(reader, [...path, 'vm_extensions', position], name, 'VM extension', config.vmExtensions)?.size,
    }),
    { ...base },
  );
  const size = { ...config.defaultSize, disk: Math.max(config.defaultSize.disk, image.virtualSize), ...stated };
  const assumed = RESOURCES.filter((resource) => stated[resource] === undefined).map(
    (resource) => `${resource}: ${size[resource]}`,
  );
  if (type && assumed.length > 0 && !sizeless.has(type.name)) {
    sizeless.add(type.name);
    reader.warn(
      [...path, 'vm_type'],
      `is ${type.name}, which lacks a size, so it gets ${assumed.join(', ')}. Set its cloud_properties, or default_vm_size`,
    );
  }
  if (size.disk < image.virtualSize) {
    const sizes = `${thousands(size.disk)} MiB, and image ${imageName(image)} needs ${thousands(image.virtualSize)}`;
    reader.fail([...path, resources ? 'vm_resources' : 'vm_type'], `gives a root disk of ${sizes}`);
  }
  return size;
}

function networksOf({ reader, config }: Surroundings, path: Path, group: WrittenGroup): (Network | undefined)[] {
  const { networks, azs } = group;
  if (networks.length === 0 || networks.length > LIMITS.networksPerVm)
    reader.fail([...path, 'networks'], `must list 1 to ${LIMITS.networksPerVm} networks`);
  requireUnique(
    reader,
    networks.map(({ name }) => name),
    (position) => [...path, 'networks', position, 'name'],
  );
  return networks.map(({ name, static_ips: staticIps }, position) => {
    const at = [...path, 'networks', position];
    const network = lookUp(reader, [...at, 'name'], name, 'network', config.networks);
    const unreached = azs.find((az) => network && config.azs.includes(az) && !reaches(network, az));
    if (network?.type === 'vip')
      reader.fail(at, 'is a vip network, and Billet has no floating addresses. Remove it from this group');
    else if (unreached !== undefined) reader.fail(at, `has no subnet in zone ${unreached}`);
    else if (network?.type === 'dynamic' && staticIps?.length)
      reader.fail([...at, 'static_ips'], 'cannot be given on a dynamic network');
    return network;
  });
}

function diskOf(
  { reader, config }: Surroundings,
  path: Path,
  { persistent_disk: size, persistent_disk_type: type }: WrittenGroup,
): number {
  if (type === undefined) return size ?? 0;
  if (size) reader.fail([...path, 'persistent_disk_type'], 'and persistent_disk are both given. Keep one');
  return lookUp(reader, [...path, 'persistent_disk_type'], type, 'disk type', config.diskTypes)?.size ?? 0;
}

function poolOf(
  { reader, config }: Surroundings,
  path: Path,
  { persistent_disk_type: type, azs }: WrittenGroup,
): string | undefined {
  const wanted = config.diskTypes.find(({ name, size }) => name === type && size > 0)?.storagePool;
  const pool = config.storagePools?.find(({ name }) => name === wanted);
  const outside = azs.find((az) => config.azs.includes(az) && pool?.azs.includes(az) === false);
  if (pool && outside !== undefined)
    reader.fail(
      [...path, 'persistent_disk_type'],
      `is in the storage pool ${pool.name}, which zone ${outside} does not have`,
    );
  return pool?.pool;
}

/** A VM is replaced when this hash changes, so what goes into it must never change between releases. */
export const launchHash = (
  image: Image,
  size: Size,
  networks: readonly Network[],
  guestData: string,
  watchdog = false,
): string =>
  hashOf([
    imageName(image),
    image.sha256,
    size,
    networks.map(({ name, type }) => [name, type]),
    guestData,
    ...(watchdog ? ['watchdog'] : []),
  ]);

/** One group's spec. Null if the group has faults, which the reader then holds. */
export function groupSpecOf(around: Surroundings, path: Path, group: WrittenGroup): GroupSpec | null {
  const { reader, config } = around;
  const { name, azs, vm_type: typeName } = group;
  if (azs.length === 0) reader.fail([...path, 'azs'], 'must list at least one zone');
  requireZones(reader, [...path, 'azs'], azs, config.azs);
  requireUnique(reader, azs, (position) => [...path, 'azs', position]);
  if ((typeName === undefined) === (group.vm_resources === undefined))
    reader.fail(path, 'needs vm_type or vm_resources, and not both');
  const type =
    typeName === undefined ? undefined : lookUp(reader, [...path, 'vm_type'], typeName, 'VM type', config.vmTypes);
  const image = around.imageOf([...path, 'stemcell'], group.stemcell);
  const networks = networksOf(around, path, group);
  const persistentDisk = diskOf(around, path, group);
  const diskPool = poolOf(around, path, group);
  const affinityGroups = [...new Set(group.affinity_groups)].sort();
  const affinity = affinityGroups.map((one) =>
    lookUp(
      reader,
      [...path, 'affinity_groups', group.affinity_groups.indexOf(one)],
      one,
      'affinity group',
      config.affinityGroups,
    ),
  );
  const [check, budget] = [checkOf(reader, path, group), budgetOf(reader, path, group)];
  const balancing = balancingOf(reader, path, group);
  const drainHook = group.drain_hook ? { ...group.drain_hook.http, timeoutMs: group.drain_hook.timeout } : null;
  const snapshots = snapshotsOf(reader, path, group, persistentDisk > 0);
  if (!image || !networks.every((network) => network !== undefined)) return null;

  const size = sizeOf(around, path, group, type, image);
  const attachments = networks.flatMap((network, position) => {
    const ranges = group.networks[position]?.static_ips;
    return ranges?.length ? { network, ranges, path: [...path, 'networks', position, 'static_ips'] } : [];
  });
  const ingress = ingressOf(around, path, group, networks);
  const guestText = canonical({ userData: group.user_data, jobs: group.jobs });
  const guestData = sha256(guestText);
  around.guestData.set(guestData, guestText);
  const extraSpecs = type?.extraSpecs ?? [];
  return {
    name,
    instances: group.instances,
    azs,
    launch: {
      hash: launchHash(image, size, networks, guestData, group.watchdog),
      image,
      size,
      networks: networks.map((network) => network.name),
      guestData,
      vmType: typeName ?? null,
      check,
      ports: [
        ...new Set([
          ...[check, balancing, drainHook, snapshots?.hook].flatMap((use) => use?.port ?? []),
          ...group.ports,
        ]),
      ],
      stopTimeoutMs: group.stop_timeout,
      balancing,
      drainHook,
      ...(group.watchdog && { watchdog: true }),
      ...(ingress && { ingress }),
    },
    persistentDisk,
    diskType: group.persistent_disk_type ?? null,
    ...(diskPool !== undefined && { diskPool }),
    ...(group.protect_disks && { protectDisks: true }),
    ...(snapshots && { snapshots }),
    ...(group.live_migration !== undefined && { liveMigration: group.live_migration }),
    seats: attachments.length > 0 ? staticIpSlotsFor(reader, group, attachments, around.ipOwners) : [],
    update: updateOf(around.update, group.update),
    budget,
    surge: group.surge,
    autoscale: autoscaleOf(reader, path, group, persistentDisk > 0),
    heal: group.heal,
    extraSpecs,
    affinityGroups,
    rules: hashOf([name, extraSpecs, affinity, config.aggregates]),
    migratedFrom: group.migrated_from,
  };
}
