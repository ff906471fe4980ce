import {
  canonical,
  type DiskRef,
  type PoolRoom,
  type PoolView,
  type Refusal,
  type StoragePool,
} from '@billet/contracts';
import { reachesPool } from '@billet/placement';
import type { Recorder } from '../claims/asks';
import { configOf, type Fleet, type FleetHost } from '../state/state';

/* A storage pool's room, which is claimed like a host's, and the hosts that can use it. */

/** A pool that the cloud config does not have is in no zone. */
export const poolOf = (fleet: Fleet, pool: string): StoragePool =>
  configOf(fleet).storagePools?.find((one) => one.pool === pool) ?? { name: pool, pool, azs: [] };

export function hostsOfPool(fleet: Fleet, name: string): FleetHost[] {
  const pool = poolOf(fleet, name);
  return [...fleet.hosts.values()].filter((host) => !host.silent && reachesPool(host, pool));
}

function limitOf(fleet: Fleet, pool: string): number | null {
  const room = fleet.pools.get(pool);
  const capacity = room && 'capacity' in room ? room.capacity : null;
  return capacity === null ? null : Math.floor(capacity * configOf(fleet).scheduler.overcommit.disk + 1e-6);
}

/** Why the disk cannot be made in its pool, or grow there. `unmeasured`: the scheduler has yet to ask Ceph. */
export function poolRefusal(
  fleet: Fleet,
  { id, size, pool }: Pick<DiskRef, 'id' | 'size' | 'pool'>,
): Refusal | 'unmeasured' | null {
  const needed = size - (fleet.disks.get(id)?.size ?? 0);
  if (pool === undefined || needed <= 0) return null;
  if (poolOf(fleet, pool).azs.length === 0)
    return { code: 'disk-unavailable', disk: id, why: `the cloud config no longer has pool ${pool}` };
  const room = fleet.pools.get(pool);
  if (!room) return 'unmeasured';
  if ('error' in room)
    return { code: 'disk-unavailable', disk: id, why: `the scheduler cannot reach pool ${pool}: ${room.error}` };
  const limit = limitOf(fleet, pool) ?? Infinity;
  const free = Math.max(0, limit - (fleet.poolUse.get(pool) ?? 0));
  return needed > free ? { code: 'pool-full', pool, needed, free, limit } : null;
}

export const unmeasuredPools = (fleet: Fleet): string[] =>
  (configOf(fleet).storagePools ?? []).flatMap(({ pool }) => (fleet.pools.has(pool) ? [] : pool));

/** Ceph's figure wavers as other pools fill, so a change of under a hundredth is not worth an event. */
const isNear = (a: number | null, b: number | null): boolean =>
  a === b || (a !== null && b !== null && Math.abs(a - b) < a / 100);

/** A pool that has answered once keeps its size while it does not. */
export function takeMeasurement(fleet: Fleet, pool: string, room: PoolRoom, record: Recorder): void {
  const known = fleet.pools.get(pool);
  const isNews =
    known && 'capacity' in known
      ? 'capacity' in room && !isNear(known.capacity, room.capacity)
      : canonical(known) !== canonical(room);
  if (isNews) record({ type: 'PoolMeasured', pool, room });
}

export const poolViews = (fleet: Fleet): PoolView[] =>
  (configOf(fleet).storagePools ?? []).map(({ name, pool, azs }) => {
    const room = fleet.pools.get(pool);
    return {
      ...{ name, pool, azs },
      hosts: hostsOfPool(fleet, pool).length,
      used: fleet.poolUse.get(pool) ?? 0,
      limit: limitOf(fleet, pool),
      error: room && 'error' in room ? room.error : null,
    };
  });
