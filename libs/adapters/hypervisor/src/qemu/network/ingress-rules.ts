import { type IngressRule, type IpRange, ipText, type Launch } from '@billet/contracts';

/*
 * A guest's ingress rules, as nftables rules on its tap. They use no connection tracking, which would not migrate: TCP is
 * filtered on its opening packet, and a UDP reply is known by a set of what the guest has lately sent.
 */

export type MembersOf = (group: IngressRule['groups'][number]) => readonly string[];

const setOf = (items: readonly string[]): string => `{ ${items.join(', ')} }`;
const spanOf = (first: string | number, last: string | number): string =>
  first === last ? String(first) : `${first}-${last}`;
const rangesOf = (ranges: readonly IpRange[]): string[] =>
  ranges.map(([first, last]) => spanOf(ipText(first), ipText(last)));

/** The rules that let a new connection in. They change as the named groups do. */
export function admissionsOf({ ingress, balancing }: Launch, membersOf: MembersOf): string[] {
  const balanced: IngressRule[] =
    balancing && ingress
      ? [{ protocol: 'tcp', ports: [[balancing.port, balancing.port]], groups: [], ranges: ingress.balancers }]
      : [];
  return [...(ingress?.rules ?? []), ...balanced].flatMap(({ protocol, ports, groups, ranges }) => {
    const what =
      protocol === 'icmp'
        ? 'ip protocol icmp'
        : `${protocol} dport ${setOf(ports.map(([first, last]) => spanOf(first, last)))}`;
    // Members and ranges have a rule each, since the items of one set may not overlap.
    const sources = [[...new Set(groups.flatMap(membersOf))].sort(), rangesOf(ranges)].filter(
      ({ length }) => length > 0,
    );
    return sources.map((some) => `ether type ip ip saddr ${setOf(some)} ${what} accept`);
  });
}

export const UDP_FLOWS =
  'set flows { type ipv4_addr . inet_service . inet_service; flags dynamic, timeout; timeout 2m; size 65535; };';

/** For what the guest sends. */
export const NOTE_UDP = 'ether type ip meta l4proto udp update @flows { ip daddr . udp dport . udp sport }';

/** For what the guest is sent. Whatever these do not accept is dropped. */
export const TO_GUEST_RULES = [
  'ether type arp accept',
  // A later fragment has no ports, and is of no use without the first.
  'ether type ip ip frag-off & 0x1fff != 0 accept',
  'ether type ip tcp flags & (syn | ack) != syn accept',
  'ether type ip meta l4proto udp ip saddr . udp sport . udp dport @flows accept',
  'ether type ip icmp type { echo-reply, destination-unreachable, time-exceeded, parameter-problem } accept',
  'jump admitted',
];
