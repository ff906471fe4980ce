import type { Filter } from '../filter';

export const availabilityZone: Filter = {
  name: 'AvailabilityZone',
  fixed: true,
  admits: (host, { az }) => host.facts.az === az,
  explain: (host) => `${host.name} is in zone ${host.facts.az}`,
  remedy: (_, { az }) => `add a host to zone ${az}`,
};
