import { type Bar, type DiskRef, type EventOf, type PoolView, thousands } from '@billet/contracts';

/* The words for storage pools, and for the bars that keep hosts out of them. */

export type PoolEvent = EventOf<
  'PoolMeasured' | 'BarOrdered' | 'HostBarred' | 'BarLiftOrdered' | 'BarLifted' | 'BarFailed'
>;

export const describeDiskPlace = ({ host, pool }: Pick<DiskRef, 'host' | 'pool'>): string =>
  pool === undefined ? host : `pool ${pool}`;

const BAR_PHASES = {
  barring: 'is being barred from the storage pools',
  barred: 'is barred from the storage pools',
  lifting: 'is being let back into the storage pools',
};

export const describeBar = ({ phase, error }: Pick<Bar, 'phase' | 'error'>): string =>
  `${BAR_PHASES[phase]}${error === null ? '' : `, which has failed so far: ${error}`}`;

export const describePoolUse = ({ used, limit }: PoolView): string =>
  `${thousands(used)}${limit === null ? '' : ` of ${thousands(limit)}`} MiB`;

export function poolWords(event: PoolEvent): string {
  switch (event.type) {
    case 'PoolMeasured': {
      const { pool, room } = event;
      if ('error' in room) return `pool ${pool} cannot be measured: ${room.error}`;
      return `pool ${pool} has ${room.capacity === null ? 'no known limit' : `room for ${thousands(room.capacity)} MiB in all`}`;
    }
    case 'BarOrdered':
      return `${event.host} ${BAR_PHASES.barring}${event.addresses.length > 0 ? `, at ${event.addresses.join(', ')}` : ''}`;
    case 'HostBarred':
      return `${event.host} ${BAR_PHASES.barred}`;
    case 'BarLiftOrdered':
      return `${event.host} ${BAR_PHASES.lifting}`;
    case 'BarLifted':
      return `${event.host} can use the storage pools again`;
    case 'BarFailed':
      return `cannot change the bar of ${event.host}: ${event.error}`;
  }
}
