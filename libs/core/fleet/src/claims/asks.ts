import {
  type Body,
  canonical,
  type DiskReturn,
  type FleetEvent,
  type Release,
  type Shape,
  type Task,
} from '@billet/contracts';
import { profileOf, whyMisplaced } from '@billet/placement';
import { takeSnapshotRequests } from '../disk-jobs/beginning';
import { orderBar } from '../pools/bars';
import { without } from '../state/accounts';
import type { Allocator } from './allocator';
import { demandOf } from './demands';
import { type Claim, configOf, type Fleet, hostOf } from '../state/state';
import { grantGrowth } from './growths';
import { recordHandovers } from './migrations';

export type Recorder = (event: FleetEvent, task?: Pick<Task, 'id' | 'actor'>) => void;

/**
 * Checks a running VM against new placement rules. Returns how it breaks them, if it does, and its claim's new shape.
 */
function review(fleet: Fleet, claim: Claim, wanted: Shape): { shape: Shape; misplaced: string | null } {
  const host = hostOf(fleet, claim.grant.host);
  // The claim keeps the size that its VM really has.
  const shape = { ...wanted, size: claim.shape.size };
  const profile = profileOf(claim.deployment, shape, configOf(fleet).affinityGroups);
  const request = { ...claim.grant, az: host.facts.az };
  const misplaced = without(fleet, claim, () => whyMisplaced(host, demandOf(fleet, profile, request)));
  if (misplaced === null) return { shape, misplaced };
  // A misplaced VM joins no strict group, or it would bar or attract the members that are rightly placed.
  const strict = [...profile.together, ...profile.apart];
  const kept = profile.apart.filter(
    (group) => claim.shape.affinityGroups.includes(group) && host.members.get(group) === 1,
  );
  const affinityGroups = shape.affinityGroups.filter((group) => kept.includes(group) || !strict.includes(group));
  return { shape: { ...shape, affinityGroups }, misplaced };
}

function stillOwned(fleet: Fleet, deployment: string, { disk: id, instance }: DiskReturn): boolean {
  const disk = fleet.disks.get(id);
  return disk?.orphanedAt === null && disk.deployment === deployment && disk.instance === instance;
}

const changesClaim = (fleet: Fleet, { vm, keepAddresses }: Release): boolean =>
  !(keepAddresses && fleet.claims.get(vm)?.parked);

/**
 * Answers one ask. An ask that is older than the last one acted on is dropped, and its sender asks again. This makes a
 * release final even if it overtakes its own request, with no list of released claims to keep.
 */
export function answer(
  fleet: Fleet,
  allocator: Allocator,
  ask: Body<'ask'>,
  record: Recorder,
  now: number,
): Body<'answer'> | null {
  const { deployment, asOf } = ask;
  if (asOf < (fleet.asOf.get(deployment) ?? 0)) return null;

  recordHandovers(fleet, ask, record);
  const releases = ask.releases.filter((one) => changesClaim(fleet, one));
  if (releases.length > 0) record({ type: 'ClaimsReleased', deployment, asOf, releases });
  const disks = ask.disks.filter((one) => stillOwned(fleet, deployment, one));
  if (disks.length > 0) record({ type: 'DisksReturned', deployment, asOf, disks });

  const reviewed = ask.reviews.flatMap(({ shape: wanted, rules, vms }) =>
    vms.flatMap((vm) => {
      const claim = fleet.claims.get(vm);
      if (!claim) return [];
      const { shape, misplaced } = review(fleet, claim, wanted);
      // A review is recorded even if nothing changes, since the event is what shuts out an older review that is still
      // on its way.
      const stale = canonical(shape) !== canonical(claim.shape) || fleet.asOf.get(deployment) !== asOf;
      if (stale) record({ type: 'ClaimsAmended', deployment, asOf, shape, vms: [vm] });
      return { vm, rules, misplaced };
    }),
  );

  const grown = ask.growths?.map((one) => ({ ...one, granted: grantGrowth(fleet, ask, one, record) }));
  const snapshotted = ask.snapshots && takeSnapshotRequests(fleet, ask, record, now);

  const allocation = allocator.allocate(ask);
  for (const { shape, claims } of allocation.granted)
    record({ type: 'ClaimsGranted', deployment, asOf, shape, claims });
  for (const host of allocation.toBar) orderBar(fleet, host, record);
  const granted = ask.requests.flatMap(({ vms }) =>
    vms.flatMap(({ vm, elsewhere }) => {
      const grant = fleet.claims.get(vm)?.grant;
      if (!grant) return [];
      const { host, addresses } = grant;
      return elsewhere.length > 0 ? { vm, host, addresses, az: hostOf(fleet, host).facts.az } : { vm, host, addresses };
    }),
  );
  const returned = ask.disks.map(({ disk, instance }) => ({ disk, instance, asOf }));
  return {
    deployment,
    granted,
    refused: allocation.refused,
    reviewed,
    released: ask.releases,
    disks: returned,
    ...(ask.handovers && { handedOver: ask.handovers.map(({ migration }) => migration) }),
    ...(grown && { grown }),
    ...(snapshotted && { snapshotted }),
  };
}
