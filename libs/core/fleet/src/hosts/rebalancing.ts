import { byName, groupBy, type Rebalancing, RESOURCES, tally } from '@billet/contracts';
import { admits, type Host } from '@billet/placement';
import { type Fleet, hostOf } from '../state/state';
import { type Mobility, type MovableVm, movableVms, moveOf, usableHosts } from './movable';

/*
 * Evens out the share of memory that VMs have on each host of a zone. It takes one move at a time, from the fullest host
 * that can give a VM to the emptiest that can take it, and holds every move to the real filters.
 *
 * Example: three like hosts have 5, 4 and 0 like VMs. Three moves leave each with 3. With 4, 3 and 3 nothing moves, since
 * a move would only change which host has 4.
 */

interface Load {
  readonly host: Host;
  /** The host's own VMs that can still move. Each moves at most once. */
  readonly items: Set<MovableVm>;
  /** No host both gives and takes, so that no move has to wait for another. */
  role: 'gives' | 'takes' | null;
}

const shareOf = ({ used, config }: Host, more = 0): number => (used.ram + more) / config.limit.ram;

/** Whether the move takes no VM away from a non-strict affinity group, or into a non-strict anti-affinity group. */
const keepsPreferences = ({ demand }: MovableVm, from: Host, to: Host): boolean =>
  demand.profile.softAffinities.every(
    ([group, weight]) => weight * ((to.members.get(group) ?? 0) - (from.members.get(group) ?? 0) + 1) >= 0,
  );

/** The VM whose move does most to even two hosts out. The fuller of them has to end up less full than `from` is now. */
function bestMove({ host: from, items }: Load, to: Host): MovableVm | undefined {
  const peakAfter = ({ demand: { size } }: MovableVm): number =>
    Math.max(shareOf(from, -size.ram), shareOf(to, size.ram));
  const alike = ({ demand: { profile } }: MovableVm): number =>
    (to.stayingVms.get(profile.group) ?? 0) - (from.stayingVms.get(profile.group) ?? 0);
  return [...items]
    .filter((one) => peakAfter(one) < shareOf(from))
    .sort((a, b) => peakAfter(a) - peakAfter(b) || alike(a) - alike(b) || a.demand.size.disk - b.demand.size.disk)
    .find((one) => keepsPreferences(one, from, to) && admits(to, one.demand));
}

function book(host: Host, { demand: { size, profile } }: MovableVm, sign: 1 | -1): void {
  for (const resource of RESOURCES) host.used[resource] += sign * size[resource];
  host.vms += sign;
  tally(host.stayingVms, profile.group, sign);
  for (const group of profile.shape.affinityGroups) tally(host.members, group, sign);
}

function evenOut(loads: Load[]): Rebalancing['moves'] {
  const moves: Rebalancing['moves'] = [];
  // Each round takes a move from the fullest host, or drops that host, since the others only get fuller.
  for (;;) {
    const from = loads.sort((a, b) => shareOf(a.host) - shareOf(b.host)).at(-1);
    if (!from) return moves;
    let item: MovableVm | undefined;
    const to = loads.find((one) => from.role !== 'takes' && one.role !== 'gives' && (item = bestMove(from, one.host)));
    if (!to || !item) loads.pop();
    else {
      [from.role, to.role] = ['gives', 'takes'];
      from.items.delete(item);
      book(from.host, item, -1);
      book(to.host, item, 1);
      moves.push(moveOf(item, to.host.name));
    }
  }
}

export function planRebalancing(fleet: Fleet, mobility: Mobility): Rebalancing {
  const { items } = movableVms(fleet, mobility);
  const loads = usableHosts(fleet)
    .filter(({ config }) => config.limit.ram > 0)
    .map((host): Load => ({
      host: { ...host, used: { ...host.used }, members: new Map(host.members), stayingVms: new Map(host.stayingVms) },
      items: new Set(items.get(host.name)),
      role: null,
    }));
  const moves = [...groupBy(loads, ({ host }) => host.facts.az).values()].flatMap(evenOut);
  const percent = (host: Host): number => Math.round(100 * shareOf(host));
  return {
    moves: moves.sort((a, b) => byName(a.from, b.from) || byName(a.instance, b.instance)),
    hosts: loads
      .filter(({ role }) => role !== null)
      .map(({ host }) => ({ name: host.name, before: percent(hostOf(fleet, host.name)), after: percent(host) })),
  };
}
