import type { Filter } from '../filter';

export const retry: Filter = {
  name: 'Retry',
  fixed: false,
  // The host that holds its disk is the only one it can use, so that one gets another try.
  admits: (host, { avoid, home }) => avoid.length === 0 || host.name === home || !avoid.includes(host.name),
  explain: (host) => `${host.name} already failed to create this VM`,
  remedy: (host) => `repair ${host.name}`,
};
