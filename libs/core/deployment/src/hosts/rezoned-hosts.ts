import { type Body, ifLocal } from '@billet/contracts';
import type { Deployment, Instance } from '../state/state';
import type { ReconcileContext } from '../reconcile/context';

/*
 * Handles a host that comes back in another zone. An instance without a disk returns to its own zone at the next
 * deploy. An instance with a disk on that host belongs to the new zone from then on.
 */

export const newlyRezoned = (
  { hostZones }: Deployment,
  { rezoned = [] }: Body<'bulletin'>,
): NonNullable<Body<'bulletin'>['rezoned']> =>
  rezoned.filter(({ name, az }) => [...(hostZones.get(name) ?? [])].some((one) => one !== az));

export function takeRezonings(context: ReconcileContext, bulletin: Body<'bulletin'>): void {
  const hosts = newlyRezoned(context.state, bulletin);
  for (const { name, az } of hosts) context.record({ type: 'HostRezoned', host: name, az });
  if (hosts.length > 0) context.workQueue.touchAll();
}

/**
 * Whether the instance is outside its group's zones only because its host changed zone. No manifest asked for that, so
 * it keeps its disk.
 */
export function isHeldByHost({ az, formerAz, disk, staticIps, group: { spec } }: Instance): boolean {
  if (!ifLocal(disk) || formerAz === null || spec.update.moveDisks) return false;
  const { azs } = spec.seats.find(({ ips }) => ips.some(({ ip }) => ip === staticIps[0]?.ip)) ?? spec;
  return azs.includes(formerAz) && !azs.includes(az);
}
