import { messageOf } from '@billet/contracts';
import { run, runLong } from '../host/programs';
import { qmp } from '../guests/qmp';
import { NOTE_UDP, TO_GUEST_RULES, UDP_FLOWS } from './ingress-rules';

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
  /** The MAC of the host's end of a link to the resolver. It is the same on every host, since the guest remembers it. */
  readonly hostMac?: string;
  /** The link's two addresses as a guest knows them that has migrated here. They may be taken on this host. */
  readonly inGuest?: { readonly ip: string; readonly resolver: string };
}

export interface BlockedAddress {
  readonly ip: string;
  readonly port: number;
  readonly lastPort?: number;
}

/** When a guest tells the switches where its MAC is, in milliseconds. */
export const ANNOUNCEMENTS = { initial: 50, max: 4000, rounds: 6, step: 1000 };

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

/** In a range, only new connections are dropped, since a client of the guest may call from such a port. */
const blockingRule = ({ ip, port, lastPort }: BlockedAddress): string =>
  `ether type ip ip daddr ${ip} tcp dport ${lastPort === undefined ? port : `${port}-${lastPort} tcp flags & (syn | ack) == syn`} drop`;

/** Rules that rewrite a frame's two addresses, in IP and in ARP. */
const rewriting = ([from, to]: readonly [string, string], [newFrom, newTo]: readonly [string, string]): string[] => [
  `ether type ip ip saddr ${from} ip daddr ${to} ip saddr set ${newFrom} ip daddr set ${newTo}`,
  `ether type arp arp saddr ip ${from} arp daddr ip ${to} arp saddr ip set ${newFrom} arp daddr ip set ${newTo}`,
];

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
    ...offLimits.map(blockingRule),
    ...traffic,
  ];
}

/** The rules of a large group are too long for a command line. */
const loadRules = (lines: readonly string[]): Promise<void> =>
  runLong('nft', ['-f', '-'], { cwd: '/', input: lines.map((line) => `${line}\n`) });

/** `admissions` are null if the guest has no ingress rules. */
function tableFor(tap: Tap, offLimits: readonly BlockedAddress[], admissions: readonly string[] | null): string {
  const { name, ip, to, inGuest } = tap;
  const chain = (title: string, hook: string, policy: string, rules: readonly string[]): string =>
    `chain ${title} { type filter hook ${hook} device "${name}" priority 0; policy ${policy}; ${rules.join('; ')}; };`;
  const moved = inGuest && 'resolver' in to ? { ...inGuest, here: to.resolver } : null;
  const fromGuest = moved ? rewriting([moved.ip, moved.resolver], [ip, moved.here]) : [];
  const admitted = 'bridge' in to ? admissions : null;
  const chains = [
    ...(admitted
      ? [
          UDP_FLOWS,
          `chain admitted { ${admitted.map((rule) => `${rule}; `).join('')}};`,
          chain('others', 'egress', 'drop', TO_GUEST_RULES),
        ]
      : []),
    chain('guest', 'ingress', 'drop', [...fromGuest, ...(admitted ? [NOTE_UDP] : []), ...rulesFor(tap, offLimits)]),
    ...(moved ? [chain('host', 'egress', 'accept', rewriting([moved.here, ip], [moved.resolver, moved.ip]))] : []),
  ];
  return `${withoutTable(name)}; add table ${tableOf(name)} { ${chains.join(' ')} }`;
}

export const guard = (
  taps: readonly Tap[],
  offLimits: readonly BlockedAddress[],
  admissions: readonly string[] | null,
): Promise<void> => loadRules(taps.map((tap) => tableFor(tap, offLimits, admissions)));

/** Replaces the rules that admit connections, in one step. */
export const readmit = (taps: readonly Tap[], admissions: readonly string[]): Promise<void> =>
  loadRules(
    taps
      .filter(({ to }) => 'bridge' in to)
      .flatMap(({ name }) => [
        `flush chain ${tableOf(name)} admitted`,
        ...admissions.map((rule) => `add rule ${tableOf(name)} admitted ${rule}`),
      ]),
  );

/** The names of the taps that have no rules. */
export async function unguardedAmong(taps: readonly Tap[]): Promise<Set<string>> {
  const tables = new Set(taps.length > 0 ? (await run('nft', ['list', 'tables', 'netdev'])).split('\n') : []);
  return new Set(taps.flatMap(({ name }) => (tables.has(`table ${tableOf(name)}`) ? [] : name)));
}

export const presentTaps = async (): Promise<Set<string>> =>
  new Set((await run('ip', ['-brief', 'link'])).match(/^bt\w+/gm));

/** Connects a running guest's taps. It is safe to repeat. Call `guard` first, so that no frame ever passes without its rules. */
export async function plugIn(taps: readonly Tap[]): Promise<void> {
  const mtus = taps.length > 0 ? await bridgeMtus() : undefined;
  for (const tap of taps) {
    const { name, ip, to, hostMac } = tap;
    if ('resolver' in to) await run('ip', ['address', 'replace', to.resolver, 'peer', ip, 'dev', name]);
    // A bridge takes the lowest MTU of its ports, so the tap gets the bridge's before it joins.
    const mtu = 'bridge' in to ? mtus?.get(to.bridge) : undefined;
    await run('ip', [
      'link',
      'set',
      'dev',
      name,
      ...(hostMac ? ['address', hostMac] : []),
      ...(mtu ? ['mtu', String(mtu)] : []),
      ...('bridge' in to ? ['master', to.bridge] : []),
      'up',
    ]);
  }
}

/** Has the guest announce itself, since switches may still have its MAC at the host of the VM that it replaces. */
export async function announce(folder: string, taps: readonly Tap[]): Promise<void> {
  if (taps.length > 0) await qmp(folder, 'announce-self', ANNOUNCEMENTS);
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
export async function checkTaps(taps: readonly Tap[], present: ReadonlyMap<string, number>): Promise<void> {
  const bridges = taps.flatMap(({ to }) => ('bridge' in to ? to.bridge : []));
  const [first] = taps;
  if (!first) return;
  const missing = bridges.find((bridge) => !present.has(bridge));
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
