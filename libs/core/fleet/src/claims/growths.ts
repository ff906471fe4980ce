import { type Body, bug, type Growth } from '@billet/contracts';
import { poolRefusal } from '../pools/pools';
import { assignDisk } from '../state/accounts';
import { type Fleet, hostOf } from '../state/state';
import type { Recorder } from './asks';
import { Quotas } from './quotas';

/** Grants a running VM's disk more room, if its host or its pool, and its team's quota, have that. Returns whether the disk now has the room. */
export function grantGrowth(
  fleet: Fleet,
  { deployment, asOf }: Body<'ask'>,
  { vm, size }: Growth,
  record: Recorder,
): boolean {
  const disk = fleet.disks.get(fleet.claims.get(vm)?.grant.disk?.id ?? '');
  if (!disk) return false;
  if (disk.size >= size) return true;
  const { used, config } = hostOf(fleet, disk.host);
  const fitsHost = used.disk + size - disk.size <= config.limit.disk && size <= config.physical.disk;
  if (disk.pool === undefined ? !fitsHost : poolRefusal(fleet, { ...disk, size }) !== null) return false;
  if (new Quotas(fleet, deployment).diskRefusal(size - disk.size)) return false;
  record({ type: 'DiskGrown', deployment, asOf, vm, size });
  return true;
}

export function growDisk(fleet: Fleet, { vm, size }: Growth): void {
  const claim = fleet.claims.get(vm) ?? bug(`unknown claim ${vm}`);
  claim.grant = { ...claim.grant, disk: claim.grant.disk && { ...claim.grant.disk, size } };
  assignDisk(fleet, claim);
}
