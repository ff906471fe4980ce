import type { Filter } from '../filter';

export const persistentDisk: Filter = {
  name: 'PersistentDisk',
  fixed: false,
  admits: (host, { home }) => home === null || home === host.name,
  explain: (host, { home }) => `the instance's disk is on ${String(home)}, not on ${host.name}`,
  remedy: (host) => `set update.move_disks, so that the disk can go to ${host.name}`,
};
