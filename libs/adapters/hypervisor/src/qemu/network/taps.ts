import { messageOf } from '@billet/contracts';
import { run } from '../host/programs';
import { qmp } from '../guests/qmp';

/*
 * Tap devices. QEMU makes each one itself, so that it goes with the process, however that ends. A tap carries nothing
 * until `plugIn` has run.
 */

export interface Tap {
  readonly name: string;
  readonly mac: string;
  readonly ip: string;
  /** The bridge's MTU when the VM was made, which the guest is told. */
  readonly mtu?: number;
  /** Where the tap leads: onto a bridge, or only to the resolver at this address of the host. */
  readonly to: { readonly bridge: string } | { readonly resolver: string };
}

export interface BlockedAddress {
  readonly ip: string;
  readonly port: number;
}

export function tapArguments(
  { name, mac, mtu }: Pick<Tap, 'name' | 'mac' | 'mtu'>,
  { vhost, queues } = { vhost: false, queues: 1 },
): string[] {
  const host = [`tap,id=${name},ifname=${name},script=no,downscript=no`];
  const guest = [`virtio-net-pci,netdev=${name},mac=${mac},romfile=`];
  if (vhost) host.push('vhost=on');
  if (mtu !== undefined) guest.push(`host_mtu=${mtu}`);
  if (queues > 1) {
    host.push(`queues=${queues}`);
    // An interrupt for each direction of each queue, one for the configuration and one for control.
    guest.push(`mq=on,vectors=${2 * queues + 2}`);
  }
  return ['-netdev', host.join(), '-device', guest.join()];
}

const tableOf = (tap: string): string => `netdev billet_${tap}`;

/** Deletes a tap's nftables table. Adding it first makes that safe to repeat. */
const withoutTable = (tap: string): string => `add table ${tableOf(tap)}; delete table ${tableOf(tap)}`;

/**
 * A tap's anti-spoofing rules. All else is dropped: another VM's address, tagged frames, IPv6, and a guest's own DHCP
 * server.
 */
function rulesFor({ mac, ip, to }: Tap, offLimits: readonly BlockedAddress[]): string[] {
  const traffic =
    'bridge' in to
      ? ['udp sport 67 drop', `ether type ip ip saddr ${ip} accept`, 'ether type 0x8035 accept']
      : [`ether type ip ip saddr ${ip} ip daddr ${to.resolver} meta l4proto { udp, tcp } th dport 53 accept`];
  return [
    `ether saddr != ${mac} drop`,
    `ether type arp arp saddr ether ${mac} arp saddr ip { ${ip}, 0.0.0.0 } accept`,
    ...offLimits.map((blocked) => `ether type ip ip daddr ${blocked.ip} tcp dport ${blocked.port} drop`),
    ...traffic,
  ];
}

const guard = (tap: Tap, offLimits: readonly BlockedAddress[]): Promise<string> =>
  run('nft', [
    `${withoutTable(tap.name)}; add table ${tableOf(tap.name)} { chain guest { type filter hook ingress device "${tap.name}" priority 0; policy drop; ${rulesFor(tap, offLimits).join('; ')}; }; }`,
  ]);

/**
 * Connects a running guest's taps. It is safe to repeat. The rules come first, so that no frame ever passes without
 * them.
 */
export async function plugIn(
  folder: string,
  taps: readonly Tap[],
  offLimits: readonly BlockedAddress[],
): Promise<void> {
  const mtus = taps.length > 0 ? await bridgeMtus() : undefined;
  for (const tap of taps) {
    const { name, ip, to } = tap;
    await guard(tap, offLimits);
    if ('resolver' in to) await run('ip', ['address', 'replace', to.resolver, 'peer', ip, 'dev', name]);
    // A bridge takes the lowest MTU of its ports, so the tap gets the bridge's before it joins.
    const mtu = 'bridge' in to ? mtus?.get(to.bridge) : undefined;
    await run('ip', [
      'link',
      'set',
      'dev',
      name,
      ...(mtu ? ['mtu', String(mtu)] : []),
      ...('bridge' in to ? ['master', to.bridge] : []),
      'up',
    ]);
  }
  // The guest announces itself, since switches may still have its MAC at the host of the VM that it replaces.
  if (taps.length > 0) await qmp(folder, 'announce-self', { initial: 50, max: 4000, rounds: 6, step: 1000 });
}

export async function removeRules(taps: readonly Pick<Tap, 'name'>[]): Promise<void> {
  if (taps.length > 0) await run('nft', [taps.map(({ name }) => withoutTable(name)).join('; ')]);
}

/** The MTU of each of the host's bridges. */
export async function bridgeMtus(): Promise<Map<string, number>> {
  const links = JSON.parse(await run('ip', ['-json', 'link', 'show', 'type', 'bridge'])) as {
    ifname?: string;
    mtu: number;
  }[];
  return new Map(links.flatMap(({ ifname, mtu }) => (ifname === undefined ? [] : [[ifname, mtu]])));
}

export const bridgesHere = async (): Promise<string[]> => [...(await bridgeMtus()).keys()];

/**
 * Checks that the taps can be made. It runs at create, so that a missing bridge fails while the old VM is still
 * untouched.
 */
export async function checkTaps(taps: readonly Tap[]): Promise<void> {
  const bridges = taps.flatMap(({ to }) => ('bridge' in to ? to.bridge : []));
  const [first] = taps;
  if (!first) return;
  const present = await bridgesHere();
  const missing = bridges.find((bridge) => !present.includes(bridge));
  if (missing !== undefined)
    throw new Error(
      `it has no bridge ${missing}. Make it, or give the agent a --network for each network that its host is on`,
    );
  for (const verb of ['add', 'del']) {
    await run('ip', ['tuntap', verb, 'dev', first.name, 'mode', 'tap']).catch((error: unknown) => {
      throw new Error(
        `its agent may not make tap devices (${messageOf(error)}). For bridged networks it has to run as root`,
      );
    });
  }
  await removeRules([first]);
  await run('dnsmasq', ['--version']);
}
