import { type Body, bug, type EventOf, MIGRATION_DEFAULTS } from '@billet/contracts';
import { labelOf } from '../hosts/drains';
import { amend, assignDisk, setDisk } from '../state/accounts';
import { type Claim, claimOf, configOf, type Fleet, hostOf } from '../state/state';
import type { Recorder } from './asks';

/*
 * The claims of a live migration. The VM keeps its own claim, with its addresses and its disk. The migration has a second
 * one, for room on the target. At the hand-over the two change hosts, so that the migration's claim then holds the room
 * of the source's copy, until that has been removed.
 */

/** Whether the host is in as many migrations as it may be. Those that wait for a silent host do not count. */
export function isBusyMigrating(fleet: Fleet, host: string): boolean {
  const answers = (claim: Claim | undefined): boolean => !claim || !hostOf(fleet, claim.grant.host).silent;
  const active = [...(fleet.migrations.get(host) ?? [])].filter(
    (claim) => answers(claim) && answers(claimOf(fleet, claim.grant.beside)),
  );
  return active.length >= (configOf(fleet).migration ?? MIGRATION_DEFAULTS).perHost;
}

export function recordHandovers(fleet: Fleet, ask: Body<'ask'>, record: Recorder): void {
  const { deployment, asOf, handovers = [] } = ask;
  for (const handover of handovers) {
    const { migration, vm, to } = handover;
    const claim = fleet.claims.get(vm);
    // A move that a restore has found has no claim of its own.
    const target = fleet.claims.get(migration)?.grant.host ?? fleet.hosts.get(to)?.name;
    if (!claim || target !== to || claim.grant.host === to) continue;
    const from = claim.grant.host;
    const drain = [...fleet.drains.values()].findLast(({ hosts, targets }) => hosts.has(from) || targets.has(vm));
    record({ type: 'ClaimsHandedOver', deployment, asOf, ...handover, instance: labelOf(claim), from }, drain?.task);
  }
}

export function handOver(fleet: Fleet, { migration, vm, from, to }: EventOf<'ClaimsHandedOver'>): void {
  const own = fleet.claims.get(vm) ?? bug(`unknown claim ${vm}`);
  const other = fleet.claims.get(migration);
  amend(fleet, own, () => {
    own.grant = { ...own.grant, host: to };
    if (!other) return;
    other.grant = { ...other.grant, host: from };
    // The shapes change places too, since a VM that broke its affinity rules is in its groups only on the target.
    [own.shape, other.shape] = [other.shape, own.shape];
  });
  assignDisk(fleet, own);
}

/** Lists the copy of a disk that a migration has left on its source. Call it before the claim is removed. */
export function keepOrphan(fleet: Fleet, { grant, deployment, shape }: Claim, id: string, at: number): void {
  const owner = { deployment, group: shape.group, instance: grant.instance };
  const size = grant.migration?.diskSize ?? 0;
  setDisk(fleet, id, { id, host: grant.host, size, ...owner, orphanedAt: at, deleting: false });
}
