import { type FleetCopy, LIMITS, type Remedy } from '@billet/contracts';
import type { Deployment } from '@billet/deployment';
import { lastToPass } from '../remedies/bisection';
import { withHosts } from '../remedies/remedied';
import { hostSizeFor } from '../remedies/remedies';
import type { Healing } from './loss';

type AddHosts = Extract<Remedy, { kind: 'add-hosts' }>;

interface Search {
  readonly states: readonly Deployment[];
  readonly fleet: FleetCopy;
  readonly darkZones: ReadonlySet<string>;
  /** Rehearses the same loss on another fleet. */
  readonly rehearse: (fleet: FleetCopy) => Healing;
  readonly hasTime: () => boolean;
}

/** For each instance that found no host, a zone in which a new one would help. */
function zonesShortOfRoom({ groups }: Healing, { states, darkZones }: Search): string[] {
  return groups.flatMap(({ deployment, group, stays_down: down }) => {
    const azs = states.find(({ name }) => name === deployment)?.groups.get(group)?.spec.azs ?? [];
    return down.flatMap(({ why }) => {
      if (why.kind !== 'failed' || why.failure.code !== 'unplaced' || why.failure.refusal.code !== 'no-host') return [];
      return [why.failure.refusal.az, ...azs].find((az) => !darkZones.has(az)) ?? [];
    });
  });
}

/** The fewest hosts after which no instance lacks one. Each answer has been rehearsed. None if hosts would not help. */
export async function hostsToAdd(healing: Healing, search: Search): Promise<AddHosts[]> {
  const { states, fleet, rehearse, hasTime } = search;
  const groups = states.flatMap(({ spec }) => spec.groups);
  const added = new Map<string, AddHosts>();
  const attempt = (): string[] => zonesShortOfRoom(rehearse([...added.values()].reduce(withHosts, fleet)), search);

  for (let short = zonesShortOfRoom(healing, search); short[0] !== undefined;) {
    const [az] = short;
    const count = 2 * (added.get(az)?.count ?? 0.5);
    if (count > LIMITS.hosts || !hasTime()) return [];
    added.set(az, { kind: 'add-hosts', az, count, ...hostSizeFor(fleet, az, groups) });
    const before = short.length;
    short = attempt();
    // A plain host does nothing for a VM that needs an aggregate, or has to be beside another.
    if (short.length >= before) return [];
  }
  for (const [az, remedy] of added) {
    const isEnough = (count: number): Promise<boolean> => {
      added.set(az, { ...remedy, count });
      return Promise.resolve(hasTime() && attempt().length === 0);
    };
    const ends = { passes: remedy.count, fails: Math.floor(remedy.count / 2) };
    added.set(az, { ...remedy, count: await lastToPass(ends, Math.floor((ends.passes + ends.fails) / 2), isEnough) });
  }
  return [...added.values()];
}
