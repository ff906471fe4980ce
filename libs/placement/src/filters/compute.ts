import type { Filter } from '../filter';

export const compute: Filter = {
  name: 'Compute',
  fixed: true,
  admits: (host) => !host.silent,
  explain: (host) => `${host.name} has stopped sending heartbeats`,
  remedy: (host) => `bring the agent on ${host.name} back`,
};
