import {
  counted,
  groupBy,
  type IpRange,
  ipText,
  type Network,
  offered,
  reaches,
  type StaticIpSlot,
  subnetHolding,
} from '@billet/contracts';
import type { WrittenGroup } from './manifest-schema';
import type { Path, Reader } from '../schema/reader';

export interface Attachment {
  readonly network: Network;
  readonly path: Path;
  readonly ranges: readonly IpRange[];
}

/** Static IPs already given out in this manifest, and to which group. */
export type IpOwners = Map<string, string>;

function whyNot(network: Network, ip: number, azs: readonly string[]): string {
  const subnet = subnetHolding(network, ip);
  if (!subnet) return `is in no subnet of network ${network.name}`;
  return azs.some((az) => reaches(subnet, az))
    ? `is not in a static range of network ${network.name}, or is reserved there`
    : `is in zone ${subnet.azs.join(', ')}, which is not one of the group's zones`;
}

/** One slot for each of the group's addresses on one network. */
function slotsOn(
  reader: Reader,
  group: WrittenGroup,
  { network, path, ranges }: Attachment,
  owners: IpOwners,
): StaticIpSlot[] {
  const count = ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);
  if (count !== group.instances) {
    reader.fail(
      path,
      `has ${counted(count, 'static IP')} for ${counted(group.instances, 'instance')}. It needs exactly one for each`,
    );
    return [];
  }
  return ranges.flatMap(([first, last], position) =>
    Array.from({ length: last - first + 1 }, (_, offset): StaticIpSlot => {
      const ip = ipText(first + offset);
      const azs = group.azs.filter((az) => offered(network, az, ip, true));
      const owner = owners.get(ip);
      if (azs.length === 0)
        reader.fail([...path, position], `has ${ip}, which ${whyNot(network, first + offset, group.azs)}`);
      if (owner !== undefined) reader.fail([...path, position], `has ${ip}, which ${owner} already has`);
      owners.set(ip, group.name);
      return { ips: [{ network: network.name, ip }], azs };
    }),
  );
}

const zonesKey = ({ azs }: StaticIpSlot): string => JSON.stringify(azs);

const sharedZones = (a: StaticIpSlot, b: StaticIpSlot): string[] => a.azs.filter((az) => b.azs.includes(az));

/** Pairs addresses that can be in one zone: in the order written if that works, and otherwise zone by zone. */
function pair(seats: readonly StaticIpSlot[], others: readonly StaticIpSlot[]): StaticIpSlot[] | StaticIpSlot {
  const join = (slot: StaticIpSlot, other: StaticIpSlot): StaticIpSlot => ({
    ips: [...slot.ips, ...other.ips],
    azs: sharedZones(slot, other),
  });
  const inOrder = seats.map((slot, position) => join(slot, others[position] ?? slot));
  if (inOrder.every(({ azs }) => azs.length > 0)) return inOrder;

  const fewestZones = (a: StaticIpSlot, b: StaticIpSlot): number => a.azs.length - b.azs.length;
  const stacks = [...groupBy(others.toSorted(fewestZones), zonesKey).values()].map((stack) => stack.reverse());
  const joined = new Map<StaticIpSlot, StaticIpSlot>();
  for (const slot of seats.toSorted(fewestZones)) {
    const other = stacks.find(([first]) => first && sharedZones(slot, first).length > 0)?.pop();
    if (!other) return slot;
    joined.set(slot, join(slot, other));
  }
  return seats.map((slot) => joined.get(slot) ?? slot);
}

export function staticIpSlotsFor(
  reader: Reader,
  group: WrittenGroup,
  attachments: readonly Attachment[],
  owners: IpOwners,
): StaticIpSlot[] {
  const byNetwork = attachments.map((attachment) => ({
    attachment,
    seats: slotsOn(reader, group, attachment, owners),
  }));
  reader.stopIfFailed();
  let all = byNetwork[0]?.seats ?? [];
  for (const { attachment, seats } of byNetwork.slice(1)) {
    const paired = pair(all, seats);
    if (Array.isArray(paired)) all = paired;
    else {
      const lonely = `${paired.ips.map(({ ip }) => ip).join(' and ')} in zone ${paired.azs.join(' or ')}`;
      reader.fail(
        attachment.path,
        `has no address to go with ${lonely}. An instance's static IPs must agree on its zone`,
      );
    }
  }
  return all;
}
