import {
  type Disk,
  entry,
  type GrantedClaim,
  inPool,
  type Quota,
  RESOURCES,
  type Shape,
  tally,
  type TeamQuota,
  toggle,
} from '@billet/contracts';
import { groupKey } from '@billet/placement';
import { type Claim, claimOf, type Fleet, hostOf } from './state';

/* The running totals of what claims hold. The same code adds a claim and removes it, with the sign reversed. */

type Sign = 1 | -1;

export const usageOf = (fleet: Fleet, deployment: string): Required<Quota> =>
  entry(fleet.usage, deployment, () => ({ instances: 0, cpu: 0, ram: 0 }));

/** The part of some deployments' usage that is on hosts which have been written off. */
export function usageWrittenOff(fleet: Fleet, counts: (deployment: string) => boolean): Required<Quota> {
  const usage = { instances: 0, cpu: 0, ram: 0 };
  for (const claim of fleet.writtenOff.size > 0 ? fleet.claims.values() : []) {
    if (!counts(claim.deployment) || claim.parked || claim.grant.migration) continue;
    if (hostOf(fleet, claim.grant.host).fate === null) continue;
    usage.instances++;
    usage.cpu += claim.shape.size.cpu;
    usage.ram += claim.shape.size.ram;
  }
  return usage;
}

/** What a team's deployments hold together. */
export function teamUsageOf(fleet: Fleet, team: string): Required<TeamQuota> {
  const total = { instances: 0, cpu: 0, ram: 0, disk: 0 };
  for (const [deployment, owner] of fleet.teams) {
    if (owner !== team) continue;
    const usage = fleet.usage.get(deployment);
    total.instances += usage?.instances ?? 0;
    total.cpu += usage?.cpu ?? 0;
    total.ram += usage?.ram ?? 0;
    total.disk += fleet.diskUse.get(deployment) ?? 0;
  }
  return total;
}

function hold(fleet: Fleet, what: string, vm: string, sign: Sign): void {
  const others = fleet.holders.get(what)?.filter((holder) => holder !== vm) ?? [];
  if (sign > 0) others.push(vm);
  if (others.length > 0) fleet.holders.set(what, others);
  else fleet.holders.delete(what);
}

function book(fleet: Fleet, claim: Claim, sign: Sign): void {
  const { grant, shape } = claim;
  for (const { ip } of grant.addresses) hold(fleet, ip, grant.vm, sign);
  if (claim.parked) return;
  if (grant.disk) hold(fleet, grant.disk.id, grant.vm, sign);

  const host = hostOf(fleet, grant.host);
  // A VM that migrates counts once toward the quota.
  const usage = grant.migration ? { instances: 0, cpu: 0, ram: 0 } : usageOf(fleet, claim.deployment);
  host.used.disk += sign * (grant.migration?.diskSize ?? 0);
  // A VM and its old-first successor never run together, so the pair takes the larger of their sizes.
  const after = claimOf(fleet, grant.after);
  const before = after?.parked === false ? after : undefined;
  for (const resource of RESOURCES) {
    const excess = Math.max(0, shape.size[resource] - (before?.shape.size[resource] ?? 0));
    host.used[resource] += sign * (before?.grant.host === grant.host ? excess : shape.size[resource]);
    if (resource !== 'disk') usage[resource] += sign * excess;
  }
  if (!before) usage.instances += sign;
  host.vms += sign;
  if (fleet.drains.size > 0)
    for (const drain of fleet.drains.values()) if (drain.hosts.has(grant.host)) drain.claims += sign;
  if ((grant.disk ?? grant.migration)?.pool !== undefined) host.pooledVms += sign;
  for (const group of shape.affinityGroups) {
    tally(host.members, group, sign);
    tally(fleet.members, group, sign);
  }
  if (claim.successors.length === 0) bookStay(fleet, claim, sign);
  fleet.changedHosts.add(host);
}

function bookStay(fleet: Fleet, claim: Claim, sign: Sign): void {
  const host = hostOf(fleet, claim.grant.host);
  tally(host.stayingVms, groupKey(claim.deployment, claim.shape.group), sign);
  for (const group of claim.shape.affinityGroups) tally(host.stayingMembers, group, sign);
  fleet.changedHosts.add(host);
}

/** Changes a claim, and keeps the totals right for it and for the claims that share its room. */
export function amend(fleet: Fleet, claim: Claim, change: () => void): void {
  const { successors } = claim;
  for (const one of [claim, ...successors]) book(fleet, one, -1);
  change();
  if (fleet.claims.has(claim.grant.vm)) book(fleet, claim, 1);
  for (const one of successors) book(fleet, one, 1);
}

const predecessorOf = (fleet: Fleet, grant: GrantedClaim): Claim | undefined =>
  claimOf(fleet, grant.after ?? grant.beside);

export function addClaim(fleet: Fleet, deployment: string, shape: Shape, grant: GrantedClaim, parked = false): Claim {
  const claim: Claim = { grant, deployment, shape, parked, successors: [], placedAt: fleet.at };
  const predecessor = predecessorOf(fleet, grant);
  if (predecessor) amend(fleet, predecessor, () => (predecessor.successors = [...predecessor.successors, claim]));
  fleet.claims.set(grant.vm, claim);
  book(fleet, claim, 1);
  for (const host of grant.migration ? [grant.host, predecessor?.grant.host ?? grant.host] : [])
    entry(fleet.migrations, host, () => new Set()).add(claim);
  return claim;
}

export function removeClaim(fleet: Fleet, claim: Claim): void {
  amend(fleet, claim, () => fleet.claims.delete(claim.grant.vm));
  for (const [host, claims] of claim.grant.migration ? fleet.migrations : [])
    if (claims.delete(claim) && claims.size === 0) fleet.migrations.delete(host);
  const predecessor = predecessorOf(fleet, claim.grant);
  if (!predecessor) return;
  book(fleet, predecessor, -1);
  predecessor.successors = predecessor.successors.filter((one) => one !== claim);
  book(fleet, predecessor, 1);
}

/** Runs `look` on the fleet as it will be when the claim is gone. */
export function without<T>(fleet: Fleet, claim: Claim | undefined, look: () => T): T {
  if (!claim) return look();
  book(fleet, claim, -1);
  const seen = look();
  book(fleet, claim, 1);
  return seen;
}

/** The same for many claims, none of which follows another. */
export function withoutAll<T>(fleet: Fleet, claims: readonly Claim[], look: () => T): T {
  for (const claim of claims) book(fleet, claim, -1);
  const seen = look();
  for (const claim of claims) book(fleet, claim, 1);
  return seen;
}

/**
 * Runs `look` on the fleet with the claim still holding its room, but no longer counting for soft affinity or
 * spreading.
 */
export function asLeaving<T>(fleet: Fleet, claim: Claim | undefined, look: () => T): T {
  if (!claim || claim.parked || claim.successors.length > 0) return look();
  bookStay(fleet, claim, -1);
  const seen = look();
  bookStay(fleet, claim, 1);
  return seen;
}

/** Sets or removes a disk's record. A disk takes room on its host, or in its pool, for as long as it has a record. */
export function setDisk(fleet: Fleet, id: string, disk: Disk | undefined): void {
  for (const [record, sign] of [[fleet.disks.get(id), -1] as const, [disk, 1] as const]) {
    if (!record) continue;
    const host = hostOf(fleet, record.host);
    if (record.pool === undefined) host.used.disk += sign * record.size;
    else fleet.poolUse.set(record.pool, (fleet.poolUse.get(record.pool) ?? 0) + sign * record.size);
    if (!record.deleting) tally(fleet.diskUse, record.deployment, sign * record.size);
    fleet.changedHosts.add(host);
    toggle(fleet.deletingDisks, record, sign > 0 && record.deleting);
  }
  if (disk) fleet.disks.set(id, disk);
  else fleet.disks.delete(id);
}

/** Makes, grows or adopts the disk that a claim names. */
export function assignDisk(fleet: Fleet, { grant, deployment, shape }: Claim): void {
  if (!grant.disk) return;
  const { id, pool } = grant.disk;
  const size = Math.max(grant.disk.size, fleet.disks.get(id)?.size ?? 0);
  const owner = { deployment, group: shape.group, instance: grant.instance };
  setDisk(fleet, id, { id, host: grant.host, size, ...inPool(pool), ...owner, orphanedAt: null, deleting: false });
}
