import type { Demand } from '../demand';
import type { Filter } from '../filter';
import type { Host } from '../host';

const missing = ({ facts: { networks } }: Host, { profile }: Demand): string | undefined =>
  profile.shape.networks.find((name) => networks !== null && !networks.includes(name));

const lacksIngress = ({ facts }: Host, { profile }: Demand): boolean =>
  profile.shape.ingress === true && !facts.ingress;

export const network: Filter = {
  name: 'Network',
  fixed: true,
  lasting: true,
  admits: (host, demand) => missing(host, demand) === undefined && !lacksIngress(host, demand),
  explain: (host, demand) =>
    lacksIngress(host, demand)
      ? `the agent on ${host.name} is too old to enforce ingress rules`
      : `${host.name} is not on network ${String(missing(host, demand))}`,
  remedy: (host, demand) =>
    lacksIngress(host, demand)
      ? `upgrade the agent on ${host.name}`
      : `connect ${host.name} to network ${String(missing(host, demand))}`,
};
