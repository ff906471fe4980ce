import type { Bar, Body, Fate, Notice, Refusal } from '@billet/contracts';
import type { Recorder } from '../claims/asks';
import { type Claim, claimOf, type Fleet, hostOf } from '../state/state';

/*
 * Keeps two guests from writing to one pooled disk. A disk that a VM on a lost host may have open goes to another VM only
 * once that host is barred. Since a bar cuts off all of a host's pooled guests, it is ordered only when a successor has
 * found room, or when the host is fenced or forgotten.
 *
 *   barring ──▶ barred ──▶ lifting ──▶ no bar
 *
 * It is lifted once the host answers, has ended every QEMU that had a pool open, and has no VM left whose disk has gone
 * to another.
 */

export function orderBar(fleet: Fleet, host: string, record: Recorder): void {
  if ((fleet.bars.get(host)?.phase ?? 'lifting') === 'lifting')
    record({ type: 'BarOrdered', host, addresses: hostOf(fleet, host).facts.ceph?.addresses ?? [] });
}

/** The hosts that have to be barred before another VM may have the pooled disk, or why it cannot have it. */
export function barsNeededFor(fleet: Fleet, disk: string): string[] | Refusal {
  const hosts: string[] = [];
  const refuse = (why: string): Refusal => ({ code: 'disk-unavailable', disk, why });
  for (const vm of fleet.holders.get(disk) ?? []) {
    const { name, fate } = hostOf(fleet, claimOf(fleet, vm)?.grant.host ?? '');
    const bar = fleet.bars.get(name);
    if (bar?.phase === 'barred') continue;
    if (fate === null) return refuse(`${vm} may still have it open`);
    if (bar?.phase === 'barring' && bar.error !== null)
      return refuse(`${name}, which may have it open, cannot be barred from its pool: ${bar.error}`);
    hosts.push(name);
  }
  return hosts;
}

/** Why the host's addresses cannot be barred, if another host would be cut off with it. */
export function sharedAddressFault(fleet: Fleet, { host, addresses }: Pick<Bar, 'host' | 'addresses'>): string | null {
  for (const { name, facts, fate } of addresses.length > 0 ? fleet.hosts.values() : []) {
    const shared = name !== host && fate === null && facts.ceph?.addresses.find((one) => addresses.includes(one));
    if (shared) return `${name} reaches Ceph from ${shared} too`;
  }
  return null;
}

export const barsDue = ({ bars }: Fleet): Bar[] => [...bars.values()].filter(({ phase }) => phase !== 'barred');

/** A forgotten host's bar is the operator's once it is set, since its address may go to another machine. */
export const barsKept = (fleet: Fleet): Bar[] =>
  [...fleet.bars.values()].filter(({ host, phase }) => phase !== 'barred' || hostOf(fleet, host).fate !== 'forgotten');

export function takeBarResult(fleet: Fleet, { host, since, phase }: Bar, error: string | null, record: Recorder): void {
  const bar = fleet.bars.get(host);
  if (bar?.since !== since || bar.phase !== phase || phase === 'barred') return;
  if (error === null) record({ type: phase === 'barring' ? 'HostBarred' : 'BarLifted', host });
  else if (error !== bar.error) record({ type: 'BarFailed', host, error });
}

export function takePoolsClosed(fleet: Fleet, { host, since, vms }: Body<'poolsClosed'>, record: Recorder): void {
  const bar = fleet.bars.get(host);
  if (bar?.since !== since || bar.phase !== 'barred' || hostOf(fleet, host).silent) return;
  const claims = [...fleet.claims.values()].filter(({ grant, parked }) => grant.host === host && !parked);
  const isShared = ({ grant: { disk } }: Claim): boolean =>
    disk?.pool !== undefined && fleet.holders.get(disk.id)?.length !== 1;
  const isOutdone = (claim: Claim): boolean =>
    claim.grant.disk?.pool !== undefined && claim.successors.some(({ grant }) => !grant.migration);
  const ownsAll = vms.every((vm) => claims.some(({ grant }) => grant.vm === vm));
  if (ownsAll && !claims.some((claim) => isShared(claim) || isOutdone(claim))) record({ type: 'BarLiftOrdered', host });
}

/** Call it after a decision's inputs have been taken. */
export function reviewBars(fleet: Fleet, record: Recorder): void {
  for (const { name, fate, pooledVms } of fleet.writtenOff)
    if (fate !== 'lost' && pooledVms > 0) orderBar(fleet, name, record);
  // A host that is back before it could be barred keeps its guests.
  for (const { host, phase, error } of fleet.bars.values())
    if (phase === 'barring' && error !== null && hostOf(fleet, host).fate === null)
      record({ type: 'BarLiftOrdered', host });
}

/** Tells a host of its bar. It is told nothing while the bar may or may not be in force. */
export function barNotice(fleet: Fleet, epoch: number, host: string): Notice[] {
  const bar = fleet.bars.get(host);
  if ((bar && bar.phase !== 'barred') || fleet.hosts.get(host)?.silent !== false) return [];
  return [{ kind: 'bar', body: { host, stamp: { epoch, version: fleet.version }, since: bar?.since ?? null } }];
}

/** What deployments are told of a written-off host. They release a fenced one's claims, so that waits for its bar. */
export function standingOf({ bars }: Fleet, name: string, fate: Fate): Body<'bulletin'>['writtenOff'][number] {
  const phase = bars.get(name)?.phase;
  return { name, fate: phase === 'barring' ? 'lost' : fate, ...(phase === 'barred' && { barred: true }) };
}
