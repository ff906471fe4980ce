import { z } from 'zod';
import { countSchema, ipSchema, labelSchema } from './names';

export const ipNumber = (ip: string): number => ip.split('.').reduce((sum, part) => sum * 256 + Number(part), 0);
export const ipText = (ip: number): string => [24, 16, 8, 0].map((shift) => (ip >>> shift) & 255).join('.');

/** First and last address, as numbers. */
export const rangeSchema = z.tuple([countSchema, countSchema]);
export type IpRange = z.infer<typeof rangeSchema>;

/** The name of a Linux network device. */
export const bridgeSchema = z.string().regex(/^[A-Za-z0-9][A-Za-z0-9_.-]{0,14}$/);

export const subnetSchema = z.object({
  /** The zones that the subnet serves. Empty means every zone. */
  azs: z.array(labelSchema),
  range: rangeSchema,
  gateway: ipSchema.nullable(),
  dns: z.array(z.string()),
  /** The name of the bridge on each host. Without one, guests are on QEMU's user-mode network. */
  bridge: bridgeSchema.optional(),
  /**
   * Addresses that are never handed out, including the network, gateway and broadcast addresses. Sorted and disjoint.
   */
  reserved: z.array(rangeSchema),
  /** Addresses that are handed out only when a manifest names them. Sorted and disjoint. */
  static: z.array(rangeSchema),
});
export type Subnet = z.infer<typeof subnetSchema>;

export const networkSchema = z.object({
  name: labelSchema,
  type: z.enum(['manual', 'dynamic', 'vip']),
  /** The zones that the network reaches. Empty means every zone. */
  azs: z.array(labelSchema),
  subnets: z.array(subnetSchema),
});
export type Network = z.infer<typeof networkSchema>;

export const addressSchema = z.object({
  network: labelSchema,
  ip: ipSchema,
  prefix: countSchema,
  gateway: ipSchema.nullable(),
  dns: z.array(z.string()),
  bridge: bridgeSchema.optional(),
});
export type Address = z.infer<typeof addressSchema>;

export const reaches = ({ azs }: { azs: readonly string[] }, az: string): boolean =>
  azs.length === 0 || azs.includes(az);

export const within = ([first, last]: IpRange, ip: number): boolean => first <= ip && ip <= last;

/** The range of a sorted, disjoint list that holds an address. */
export function rangeHolding(ranges: readonly IpRange[], ip: number): IpRange | undefined {
  let [low, high] = [0, ranges.length - 1];
  while (low <= high) {
    const middle = (low + high) >> 1;
    const range = ranges[middle];
    if (!range || within(range, ip)) return range;
    if (ip < range[0]) high = middle - 1;
    else low = middle + 1;
  }
  return undefined;
}

export const subnetHolding = (network: Network, ip: number): Subnet | undefined =>
  network.subnets.find((subnet) => within(subnet.range, ip));

export const prefixOf = ({ range }: Subnet): number => 32 - Math.log2(range[1] - range[0] + 1);

export const cidrOf = (subnet: Subnet): string => `${ipText(subnet.range[0])}/${prefixOf(subnet)}`;

export const addressIn = (network: Network, subnet: Subnet, ip: string): Address => ({
  network: network.name,
  ip,
  prefix: prefixOf(subnet),
  gateway: subnet.gateway,
  dns: subnet.dns,
  ...(subnet.bridge !== undefined && { bridge: subnet.bridge }),
});

/**
 * The address as the network would give it to a VM in the zone, or undefined if the network does not offer it there.
 */
export function offered(network: Network, az: string, ip: string, isStatic: boolean): Address | undefined {
  const number = ipNumber(ip);
  const subnet = subnetHolding(network, number);
  if (!subnet || !reaches(subnet, az) || rangeHolding(subnet.reserved, number)) return undefined;
  return (rangeHolding(subnet.static, number) !== undefined) === isStatic ? addressIn(network, subnet, ip) : undefined;
}
