import {
  type Address,
  addressIn,
  cidrOf,
  type ClaimRequest,
  ipText,
  type Network,
  offered,
  rangeHolding,
  reaches,
  type Refusal,
  type Subnet,
} from '@billet/contracts';
import { claimOf, configOf, type Fleet } from '../state/state';

/** The address that the instance already holds. It may keep that if its subnet has since shrunk and offers no other. */
function heldAddress(
  network: string,
  { keeps, ips }: ClaimRequest,
  free: (ip: string) => boolean,
): Address | undefined {
  const wanted = ips.find((one) => one.network === network);
  return keeps?.addresses.find((one) => one.network === network && one.ip === wanted?.ip && free(one.ip));
}

/** Hands out addresses. They are unique over the whole fleet, even where two networks overlap. */
export class AddressAllocator {
  /** Each search goes on where the last one ended, so filling a subnet is one pass over it. */
  private readonly cursors = new WeakMap<Subnet, number>();

  constructor(private readonly fleet: Fleet) {}

  /** Picks an address on each network. Call it inside `inViewOf`, so that the predecessor's addresses count as free. */
  allocate(networks: readonly string[], request: ClaimRequest): Address[] | Refusal {
    const addresses: Address[] = [];
    const free = (ip: string): boolean => !this.fleet.holders.has(ip) && !addresses.some((one) => one.ip === ip);
    for (const name of networks) {
      const network = configOf(this.fleet).networks.find((one) => one.name === name);
      if (network?.type === 'dynamic') continue;
      const allocated = network
        ? this.allocateOn(network, request, free)
        : ({ code: 'subnet-full', network: name, az: request.az, subnets: [] } satisfies Refusal);
      const address = 'code' in allocated ? (heldAddress(name, request, free) ?? allocated) : allocated;
      if ('code' in address) return address;
      addresses.push(address);
    }
    return addresses;
  }

  private allocateOn(network: Network, { az, ips }: ClaimRequest, free: (ip: string) => boolean): Address | Refusal {
    const wanted = ips.find((one) => one.network === network.name);
    const offer = wanted && offered(network, az, wanted.ip, wanted.static);
    if (offer && free(offer.ip)) return offer;
    if (wanted?.static) {
      return offer
        ? { code: 'address-taken', ip: wanted.ip, holder: this.holderOf(wanted.ip) }
        : { code: 'address-not-offered', ip: wanted.ip, network: network.name };
    }
    const subnets = network.subnets.filter((subnet) => reaches(subnet, az));
    for (const subnet of subnets) {
      const [first, last] = subnet.range;
      const start = this.cursors.get(subnet) ?? first;
      const ip = this.search(subnet, start, last, free) ?? this.search(subnet, first, start - 1, free);
      if (ip !== undefined) return addressIn(network, subnet, ip);
    }
    return { code: 'subnet-full', network: network.name, az, subnets: subnets.map(cidrOf) };
  }

  private search(subnet: Subnet, from: number, to: number, free: (ip: string) => boolean): string | undefined {
    for (let number = from; number <= to; number++) {
      const closed = rangeHolding(subnet.reserved, number) ?? rangeHolding(subnet.static, number);
      if (closed) number = closed[1];
      else if (free(ipText(number))) {
        this.cursors.set(subnet, number);
        return ipText(number);
      }
    }
    return undefined;
  }

  private holderOf(ip: string): string {
    const claim = claimOf(this.fleet, this.fleet.holders.get(ip)?.[0] ?? null);
    return claim ? `${claim.deployment}/${claim.shape.group}/${claim.grant.index}` : 'another network of the same VM';
  }
}
