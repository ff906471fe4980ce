import type { Bar, FleetEvent, Query } from '@billet/contracts';
import type { Fleet } from './state';

/* What a restored fleet has to learn from the hosts before its freeze ends. */

type Settlement = Query<'settleRestore'>;

/** The hosts that may still write to a pool, for all that the backup knows. */
export function hostsToBar(fleet: Fleet, { answering, claims }: Settlement): Pick<Bar, 'host' | 'addresses'>[] {
  const answered = new Set(answering.map(({ host }) => host));
  if (![...fleet.disks.values(), ...claims.map(({ claim }) => claim.disk)].some((disk) => disk?.pool !== undefined))
    return [];
  return [...fleet.hosts.values()].flatMap(({ name: host, facts: { ceph } }) =>
    ceph && !answered.has(host) ? { host, ...ceph } : [],
  );
}

/** The adopted VMs' claims, and the bars as Ceph has them now. `barred` are the addresses in its blocklist. */
export function settlementEvents(fleet: Fleet, settlement: Settlement, barred: ReadonlySet<string>): FleetEvent[] {
  const known = settlement.answering.filter(({ host }) => fleet.hosts.has(host));
  const isBarred = ({ addresses }: Pick<Bar, 'addresses'>): boolean => addresses.some((one) => barred.has(one));
  return [
    ...settlement.claims
      .filter(({ claim }) => !fleet.claims.has(claim.vm))
      .map(({ deployment, shape, claim }): FleetEvent => ({
        type: 'ClaimsGranted',
        deployment,
        asOf: fleet.asOf.get(deployment) ?? 0,
        shape,
        claims: [claim],
      })),
    ...[...hostsToBar(fleet, settlement), ...known.filter(isBarred)]
      .filter(({ host }) => fleet.bars.get(host)?.phase !== 'barred')
      .flatMap(({ host, addresses }): FleetEvent[] => [
        { type: 'BarOrdered', host, addresses },
        { type: 'HostBarred', host },
      ]),
    ...known
      .filter((one) => fleet.bars.has(one.host) && !isBarred(one))
      .map(({ host }): FleetEvent => ({ type: 'BarLifted', host })),
  ];
}
