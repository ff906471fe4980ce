import type { Filter } from '../filter';

export const retry: Filter = {
  name: 'Retry',
  fixed: false,
  // An instance can only use the host that holds its disk, so that host gets another try.
  admits: (host, { avoid, leaves, home }) =>
    (host.name !== leaves && (avoid.length === 0 || !avoid.includes(host.name))) || host.name === home,
  explain: (host, { leaves }) =>
    `${host.name} ${host.name === leaves ? 'is the host that it has to leave' : 'already failed to create this VM'}`,
  remedy: (host) => `repair ${host.name}`,
};
