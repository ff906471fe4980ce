import {
  bridgeSchema,
  cidrOf,
  ipNumber,
  type IpRange,
  ipText,
  type Network,
  rangeHolding,
  type Subnet,
  within,
} from '@billet/contracts';
import type { z } from 'zod';
import { cidrField, ipField, merged, rangeField } from './ranges';
import { dispensable, field, label, list, listOrOne, maybe, oneOf, or } from '../schema/fields';
import { section } from '../schema/sections';
import type { Path, Reader } from '../schema/reader';
import { requireZones } from '../schema/references';

const subnetSchema = section(
  {
    az: maybe(label),
    azs: maybe(listOrOne(label)),
    range: maybe(cidrField),
    gateway: maybe(ipField),
    dns: dispensable(or(listOrOne(label), [])),
    bridge: maybe(
      field(
        "a bridge's name, of at most 15 letters, digits, dots, dashes and underscores",
        (text) => bridgeSchema.safeParse(text.trim()).data,
      ),
    ),
    reserved: or(listOrOne(rangeField), []),
    static: or(listOrOne(rangeField), []),
  },
  { under: 'networks.subnets', ignored: ['cloud_properties', 'name', 'prefix', 'netmask_bits'] },
);

export const networkSchema = section(
  {
    name: label,
    type: or(oneOf(['manual', 'dynamic', 'vip']), 'manual' as const),
    subnets: or(list(subnetSchema), []),
  },
  { under: 'networks', ignored: ['cloud_properties', 'dns', 'managed'] },
);

type WrittenSubnet = z.infer<typeof subnetSchema>;

function zonesOf(reader: Reader, path: Path, { az, azs }: WrittenSubnet, known: readonly string[]): string[] {
  if (az !== undefined && azs) reader.fail(path, 'has both az and azs. Keep one');
  const zones = azs ?? (az === undefined ? [] : [az]);
  requireZones(reader, [...path, azs ? 'azs' : 'az'], zones, known);
  return zones;
}

function subnetOf(reader: Reader, path: Path, written: WrittenSubnet, azs: string[]): Subnet | [] {
  const { range, gateway = null, dns, bridge } = written;
  if (!range) {
    reader.fail([...path, 'range'], 'is missing. A subnet of a manual network needs one, such as 10.0.1.0/24');
    return [];
  }
  const single = (ip: number): IpRange => [ip, ip];
  const never = [single(range[0]), single(range[1]), ...(gateway === null ? [] : [single(ipNumber(gateway))])];
  const subnet = {
    azs,
    range,
    gateway,
    dns,
    ...(bridge !== undefined && { bridge }),
    reserved: merged([...never, ...written.reserved]),
    static: merged(written.static),
  };
  if (gateway !== null && !within([range[0] + 1, range[1] - 1], ipNumber(gateway))) {
    reader.fail([...path, 'gateway'], `is not a host address in ${cidrOf(subnet)}`);
  }
  for (const key of ['reserved', 'static'] as const) {
    written[key].forEach((ends, position) => {
      const outside = ends.find((ip) => !within(range, ip));
      if (outside !== undefined)
        reader.fail([...path, key, position], `has ${ipText(outside)}, which is outside ${cidrOf(subnet)}`);
    });
  }
  const reserved = merged(written.reserved);
  written.static.forEach(([first, last], position) => {
    const clash = rangeHolding(reserved, first) ? first : reserved.find(([start]) => within([first, last], start))?.[0];
    if (clash !== undefined) reader.fail([...path, 'static', position], `has ${ipText(clash)}, which is also reserved`);
  });
  return subnet;
}

export function networkOf(
  reader: Reader,
  path: Path,
  written: z.infer<typeof networkSchema>,
  known: readonly string[],
): Network {
  const { name, type } = written;
  const zoned = written.subnets.map((subnet, position) => {
    const at = [...path, 'subnets', position];
    return { subnet, at, azs: zonesOf(reader, at, subnet, known) };
  });
  const azs = zoned.some((one) => one.azs.length === 0) ? [] : [...new Set(zoned.flatMap((one) => one.azs))];
  for (const { subnet, at } of type === 'manual' ? [] : zoned)
    if (subnet.bridge !== undefined)
      reader.fail(
        [...at, 'bridge'],
        'needs a manual network: on a bridge, a guest may use only the address that Billet gave it',
      );
  if (type !== 'manual') return { name, type, azs, subnets: [] };
  if (zoned.length === 0)
    reader.fail(path, 'is a manual network, so it needs subnets. For one without addresses, say type: dynamic');
  const subnets = zoned.flatMap((one) => subnetOf(reader, one.at, one.subnet, one.azs));
  subnets
    .toSorted((a, b) => a.range[0] - b.range[0])
    .forEach((subnet, position, sorted) => {
      const before = sorted[position - 1];
      if (!before || before.range[1] < subnet.range[0]) return;
      reader.fail(
        [...path, 'subnets', subnets.indexOf(subnet), 'range'],
        `overlaps ${cidrOf(before)} in the same network`,
      );
    });
  return { name, type, azs, subnets };
}
