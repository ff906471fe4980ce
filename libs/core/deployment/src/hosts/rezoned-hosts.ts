import type { Body } from '@billet/contracts';
import type { Deployment, Instance } from '../state/state';
import type { Turn } from '../reconcile/context';

/*
 * A host that comes back in another zone. An instance without a disk goes back to its own zone at the next deploy. One with
 * a disk there is in the new zone from then on.
 */

export const newlyRezoned = (
  { hostZones }: Deployment,
  { rezoned = [] }: Body<'bulletin'>,
): NonNullable<Body<'bulletin'>['rezoned']> =>
  rezoned.filter(({ name, az }) => [...(hostZones.get(name) ?? [])].some((one) => one !== az));

export function takeRezonings(turn: Turn, bulletin: Body<'bulletin'>): void {
  const hosts = newlyRezoned(turn.state, bulletin);
  for (const { name, az } of hosts) turn.record({ type: 'HostRezoned', host: name, az });
  if (hosts.length > 0) turn.agenda.touchAll();
}

/** Its host took it out of the zones that it may be in. No manifest asked for that, so it is no reason to give up the disk. */
export function isHeldByHost({ az, formerAz, disk, staticIps, group: { spec } }: Instance): boolean {
  if (!disk || formerAz === null || spec.update.moveDisks) return false;
  const { azs } = spec.seats.find(({ ips }) => ips.some(({ ip }) => ip === staticIps[0]?.ip)) ?? spec;
  return azs.includes(formerAz) && !azs.includes(az);
}
