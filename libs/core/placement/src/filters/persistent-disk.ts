import type { StoragePool } from '@billet/contracts';
import type { Demand } from '../demand';
import type { Filter } from '../filter';
import type { Host } from '../host';

interface Fault {
  readonly cause: string;
  readonly remedy: string;
}

function poolFault({ name, facts, barred }: Host, pool: StoragePool): Fault | null {
  if (!pool.azs.includes(facts.az))
    return {
      cause: `zone ${facts.az} does not have the storage pool ${pool.name}`,
      remedy: `add ${facts.az} to the azs of ${pool.name}`,
    };
  if (!facts.ceph)
    return {
      cause: `${name} has no key for the storage pool ${pool.name}`,
      remedy: `give the agent's file on ${name} a ceph section`,
    };
  return barred
    ? { cause: `${name} is barred from the storage pools`, remedy: `wait until ${name} is let back in` }
    : null;
}

export const reachesPool = (host: Host, pool: StoragePool): boolean => poolFault(host, pool) === null;

function faultOf(host: Host, { home, restores, pools }: Demand): Fault | null {
  const { name, facts } = host;
  const unreached = pools?.find((pool) => !reachesPool(host, pool));
  if (unreached) return poolFault(host, unreached);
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
