import type { Demand } from '../demand';
import type { Filter } from '../filter';
import type { Host } from '../host';

const clash = (host: Host, { profile }: Demand): string | undefined =>
  profile.apart.find((group) => host.members.has(group));

export const antiAffinity: Filter = {
  name: 'AntiAffinity',
  fixed: false,
  lasting: true,
  admits: (host, demand) => demand.profile.apart.length === 0 || clash(host, demand) === undefined,
  explain: (host, demand) =>
    `${host.name} already has a member of the strict anti-affinity group ${String(clash(host, demand))}`,
  remedy: (host, demand) =>
    `add a host to zone ${demand.az}, or make the group ${String(clash(host, demand))} non-strict`,
};
