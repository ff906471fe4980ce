import type { Filter } from '../filter';

export const compute: Filter = {
  name: 'Compute',
  fixed: true,
  // A fixed filter may read `home`, because a demand that has one never uses the cached verdicts.
  admits: (host, { home }) => !host.silent && (!host.cordoned || host.name === home),
  explain: (host) => `${host.name} ${host.cordoned ? 'is cordoned' : 'has stopped sending heartbeats'}`,
  remedy: (host) => (host.cordoned ? `uncordon ${host.name}` : `bring the agent on ${host.name} back`),
};
