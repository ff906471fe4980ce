import {
  counted,
  groupBy,
  type IpRange,
  ipText,
  type Network,
  offered,
  reaches,
  type Seat,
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
function seatsOn(reader: Reader, group: WrittenGroup, { network, path, ranges }: Attachment, owners: IpOwners): Seat[] {
  const count = ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);
  if (count !== group.instances) {
    reader.fail(
      path,
      `has ${counted(count, 'static IP')} for ${counted(group.instances, 'instance')}. It needs exactly one for each`,
    );
    return [];
  }
  return ranges.flatMap(([first, last], position) =>
    Array.from({ length: last - first + 1 }, (_, offset): Seat => {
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

const zonesKey = ({ azs }: Seat): string => JSON.stringify(azs);

const sharedZones = (a: Seat, b: Seat): string[] => a.azs.filter((az) => b.azs.includes(az));

/** Pairs addresses that can be in one zone: in the order written if that works, and otherwise zone by zone. */
function pair(seats: readonly Seat[], others: readonly Seat[]): Seat[] | Seat {
  const join = (seat: Seat, other: Seat): Seat => ({ ips: [...seat.ips, ...other.ips], azs: sharedZones(seat, other) });
  const inOrder = seats.map((seat, position) => join(seat, others[position] ?? seat));
  if (inOrder.every(({ azs }) => azs.length > 0)) return inOrder;

  const fewestZones = (a: Seat, b: Seat): number => a.azs.length - b.azs.length;
  const stacks = [...groupBy(others.toSorted(fewestZones), zonesKey).values()].map((stack) => stack.reverse());
  const joined = new Map<Seat, Seat>();
  for (const seat of seats.toSorted(fewestZones)) {
    const other = stacks.find(([first]) => first && sharedZones(seat, first).length > 0)?.pop();
    if (!other) return seat;
    joined.set(seat, join(seat, other));
  }
  return seats.map((seat) => joined.get(seat) ?? seat);
}

export function seatsFor(
  reader: Reader,
  group: WrittenGroup,
  attachments: readonly Attachment[],
  owners: IpOwners,
): Seat[] {
  const byNetwork = attachments.map((attachment) => ({
    attachment,
    seats: seatsOn(reader, group, attachment, owners),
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
