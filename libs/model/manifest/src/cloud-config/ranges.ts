import { ipNumber, type IpRange } from '@billet/contracts';
import ipaddr from 'ipaddr.js';
import { field } from '../schema/fields';

const addressOf = (text: string): number | undefined =>
  ipaddr.IPv4.isValidFourPartDecimal(text.trim()) ? ipNumber(text.trim()) : undefined;

function cidrRange(text: string): IpRange | undefined {
  if (!ipaddr.IPv4.isValidCIDRFourPartDecimal(text)) return undefined;
  const ends = [ipaddr.IPv4.networkAddressFromCIDR(text), ipaddr.IPv4.broadcastAddressFromCIDR(text)] as const;
  return [ipNumber(ends[0].toString()), ipNumber(ends[1].toString())];
}

export const ipField = field('an IPv4 address', (text) => (addressOf(text) === undefined ? undefined : text.trim()));

export const cidrField = field('an IPv4 range such as 10.0.1.0/24', (text) => cidrRange(text.trim()));

export const rangeField = field('an IPv4 address, a CIDR, or FIRST - LAST', (text): IpRange | undefined => {
  if (text.includes('/')) return cidrRange(text.trim());
  const ends = text.split('-').map(addressOf);
  const [first, last] = [ends[0], ends.at(-1)];
  return ends.length > 2 || first === undefined || last === undefined || first > last ? undefined : [first, last];
});

/** The ranges, sorted and with overlaps joined. */
export function merged(ranges: readonly IpRange[]): IpRange[] {
  const result: IpRange[] = [];
  for (const [first, last] of ranges.toSorted((a, b) => a[0] - b[0])) {
    const previous = result.at(-1);
    if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else result.push([first, last]);
  }
  return result;
}
