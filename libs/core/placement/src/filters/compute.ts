import type { Filter } from '../filter';

export const compute: Filter = {
  name: 'Compute',
  fixed: true,
  // A demand with a home never takes the cached path, so this may look at it.
  admits: (host, { home }) => !host.silent && (!host.cordoned || host.name === home),
  explain: (host) => `${host.name} ${host.cordoned ? 'is cordoned' : 'has stopped sending heartbeats'}`,
  remedy: (host) => (host.cordoned ? `uncordon ${host.name}` : `bring the agent on ${host.name} back`),
};
