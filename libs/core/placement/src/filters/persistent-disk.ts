import type { Demand } from '../demand';
import type { Filter } from '../filter';
import type { Host } from '../host';

function faultOf({ name, facts }: Host, { home, restores }: Demand): { cause: string; remedy: string } | null {
  if (home !== null && home !== name)
    return {
      cause: `the instance's disk is on ${home}, not on ${name}`,
      remedy: `set update.move_disks, so that the disk can go to ${name}`,
    };
  return restores && !facts.diskJobs
    ? { cause: `the agent on ${name} is too old to restore a snapshot`, remedy: `upgrade the agent on ${name}` }
    : null;
}

export const persistentDisk: Filter = {
  name: 'PersistentDisk',
  fixed: false,
  admits: (host, demand) => (demand.home ?? host.name) === host.name && faultOf(host, demand) === null,
  explain: (host, demand) => faultOf(host, demand)?.cause ?? '',
  remedy: (host, demand) => faultOf(host, demand)?.remedy ?? '',
};
