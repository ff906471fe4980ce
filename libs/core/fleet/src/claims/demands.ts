import { type ClaimRequest, ifLocal } from '@billet/contracts';
import type { Demand, Profile } from '@billet/placement';
import { poolOf } from '../pools/pools';
import { asLeaving, without } from '../state/accounts';
import { claimOf, configOf, type Fleet } from '../state/state';

type Request = Omit<ClaimRequest, 'ips' | 'elsewhere'>;

/** Runs `look` on the fleet as the request sees it: with the VM that it replaces gone, or on its way out. */
export const inViewOf = <T>(fleet: Fleet, { after, beside }: Request, look: () => T): T =>
  without(fleet, claimOf(fleet, after), () => asLeaving(fleet, claimOf(fleet, beside), look));

export function demandOf(fleet: Fleet, profile: Profile, request: Request, companions: readonly Demand[] = []): Demand {
  const { size } = profile.shape;
  const disk = request.disk && fleet.disks.get(request.disk.id);
  const { migration } = request;
  const growth = migration?.diskSize ?? Math.max(0, (ifLocal(request.disk)?.size ?? 0) - (disk?.size ?? 0));
  const pools =
    (request.disk ?? migration) &&
    [request.disk, request.disk?.copyOf, migration].flatMap((one) =>
      one?.pool === undefined ? [] : poolOf(fleet, one.pool),
    );
  const source = migration && fleet.hosts.get(request.leaves ?? '')?.facts;
  return {
    profile,
    az: request.az,
    size: growth > 0 ? { cpu: size.cpu, ram: size.ram, disk: size.disk + growth } : size,
    avoid: request.avoid,
    leaves: request.leaves,
    home: ifLocal(disk)?.host ?? null,
    ...(pools && pools.length > 0 && { pools }),
    ...(request.disk?.snapshot !== undefined && { restores: true }),
    anchored: profile.together.filter((group) => fleet.members.has(group)),
    companions,
    seed: `${configOf(fleet).scheduler.seed} ${profile.group}/${request.index} `,
    ...(source && { migration: { source, hardware: migration.hardware, to: migration.to } }),
  };
}
