import type { Demand } from '../demand';
import type { Filter } from '../filter';
import type { Host } from '../host';

const missing = ({ facts: { networks } }: Host, { profile }: Demand): string | undefined =>
  profile.shape.networks.find((name) => networks !== null && !networks.includes(name));

export const network: Filter = {
  name: 'Network',
  fixed: true,
  lasting: true,
  admits: (host, demand) => missing(host, demand) === undefined,
  explain: (host, demand) => `${host.name} is not on network ${String(missing(host, demand))}`,
  remedy: (host, demand) => `connect ${host.name} to network ${String(missing(host, demand))}`,
};
