import { type Forward, ipNumber, ipText } from '@billet/contracts';
import type { Card } from './cards';
import { LINK_CARD } from './private-link';
import { monitor } from '../guests/qmp';

/* QEMU's user-mode networking. It needs no privileges. Each guest is alone on its networks, reached by forwarded ports. */

/** The guest's first network, or its link to its agent. */
type Route = 'net0' | 'link';

/** Makes QEMU's own DHCP server hand out the address that the scheduler chose. */
function subnetOptions({ address }: Card, position: number): string {
  if (!address) return `net=10.0.${2 + position}.0/24`;
  const { ip, prefix, gateway } = address;
  const base = ipNumber(ip) - (ipNumber(ip) % 2 ** (32 - prefix));
  const router = gateway ?? ipText(ipNumber(ip) === base + 1 ? base + 2 : base + 1);
  // QEMU insists on a DNS address inside the subnet. No guest is ever given this one.
  return `net=${ipText(base)}/${prefix},host=${router},dns=${ipText(base)},dhcpstart=${ip}`;
}

/** Without `restrict=on`, a guest could reach its host's loopback, and so the bus and the store. */
export const userModeArguments = (card: Card, position: number): string[] => [
  ...['-netdev', `user,id=net${position},restrict=on,ipv6=off,${subnetOptions(card, position)}`],
  ...['-device', `virtio-net-pci,netdev=net${position},mac=${card.mac},romfile=`],
];

async function connections(folder: string, state: string, route?: Route): Promise<Forward[]> {
  const rows = (await monitor(folder, 'info usernet')).split('\n').map((line) => line.trim().split(/\s+/));
  return rows
    .filter(
      ([protocol, , , , to]) =>
        protocol === `TCP[${state}]` && (!route || (to === LINK_CARD.ip) === (route === 'link')),
    )
    .map(([, , address = '', port, , guest]) => ({
      guest: Number(guest),
      address: address === '*' ? '0.0.0.0' : address,
      port: Number(port),
    }))
    .sort((a, b) => a.guest - b.guest);
}

export const forwardsOf = (folder: string, route?: Route): Promise<Forward[]> =>
  connections(folder, 'HOST_FORWARD', route);

/** Forwards exactly these ports. The kernel picks the host's side, so no two VMs can race for one. */
export async function forwardPorts(
  folder: string,
  route: Route,
  ports: readonly number[],
  address: string,
): Promise<Forward[]> {
  const present = await forwardsOf(folder, route);
  for (const old of present.filter(({ guest }) => !ports.includes(guest)))
    await monitor(folder, `hostfwd_remove ${route} tcp:${old.address}:${old.port}`);
  for (const port of new Set(ports.filter((one) => !present.some(({ guest }) => guest === one)))) {
    const complaint = await monitor(folder, `hostfwd_add ${route} tcp:${address}:0-:${port}`);
    if (complaint !== '') throw new Error(complaint.trim());
  }
  return forwardsOf(folder, route);
}

/**
 * Whether the guest has accepted a connection. QEMU itself accepts every one to a forwarded port, so only its table
 * shows that.
 */
export const guestAccepted = async (folder: string, port: number): Promise<boolean> =>
  (await connections(folder, 'ESTABLISHED')).some(({ guest }) => guest === port);

/**
 * Options for an HTTP request to a guest. The lenient parser is for CGI shell scripts, which end header lines without a
 * carriage return.
 */
export const TO_GUEST = { agent: false, insecureHTTPParser: true } as const;
