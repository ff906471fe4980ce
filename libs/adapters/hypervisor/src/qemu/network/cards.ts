import { type Address, sha256 } from '@billet/contracts';
import type { VmPlan } from '@billet/host';

export interface Card {
  readonly mac: string;
  /** Null on a dynamic network. */
  readonly address: Address | null;
  /** The tap device's name. Null on the user-mode network. */
  readonly tap: string | null;
}

/** A tap's name is a hash, since a device's name may have only 15 characters. */
export const tapName = (vm: string, use: string): string => `bt${sha256(`${vm} ${use}`).slice(0, 13)}`;

/** The MAC is derived from the IP address, so that no neighbour's ARP cache goes stale when a VM is replaced. */
export const macFor = (ip: string): string =>
  ['52', 'b1', ...ip.split('.').map((part) => Number(part).toString(16).padStart(2, '0'))].join(':');

export const cardsOf = ({ id, launch, addresses }: VmPlan): Card[] =>
  launch.networks.map((network, position) => {
    const address = addresses.find((one) => one.network === network) ?? null;
    if (address?.bridge) return { mac: macFor(address.ip), address, tap: tapName(id, String(position)) };
    return {
      mac: `52:${sha256(`${id} ${network}`)
        .slice(0, 10)
        .replace(/..(?!$)/g, '$&:')}`,
      address,
      tap: null,
    };
  });
