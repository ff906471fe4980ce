import { bug, byName, groupBy, tally } from '@billet/contracts';

/*
 * Spreads instances over zones, on plain data. Zones are few and instances are many, so each choice scans only the
 * zones.
 */

export interface Candidate {
  readonly az: string;
  readonly index: number;
  /** A lower tier is removed sooner. */
  readonly tier: number;
}

/**
 * Chooses `count` instances to remove: the lowest tier first, and within a tier the highest index in the fullest zone.
 */
export function chooseRemovals<T extends Candidate>(candidates: readonly T[], count: number): Set<T> {
  const removed = new Set<T>();
  const load = new Map<string, number>();
  for (const { az } of candidates) tally(load, az, 1);
  const ordered = candidates.toSorted((a, b) => a.tier - b.tier || a.index - b.index);
  for (const tier of groupBy(ordered, (candidate) => candidate.tier).values()) {
    const zones = groupBy(tier, (candidate) => candidate.az);
    while (removed.size < count) {
      const tops = [...zones.values()].flatMap((stack) => stack.at(-1) ?? []);
      const [top] = tops.sort((a, b) => (load.get(b.az) ?? 0) - (load.get(a.az) ?? 0) || b.index - a.index);
      if (!top) break;
      removed.add(top);
      zones.get(top.az)?.pop();
      tally(load, top.az, -1);
    }
  }
  return removed;
}

export interface Member {
  /** The member's current zone. Null if it is new. */
  readonly az: string | null;
  readonly allowed: readonly string[];
  /** Whether the member may be moved to even the zones out. */
  readonly movable: boolean;
}

/** Gives each member a zone, as evenly and with as few moves as can be. Later members are moved sooner. */
export function spread<T extends Member>(members: readonly T[]): Map<T, string> {
  const zones = new Map<T, string>();
  const load = new Map<string, number>();
  const loadOf = (az: string): number => load.get(az) ?? 0;
  const put = (member: T, az: string): void => {
    zones.set(member, az);
    tally(load, az, 1);
  };
  const emptiest = ({ allowed }: T): string =>
    allowed.toSorted((a, b) => loadOf(a) - loadOf(b) || byName(a, b))[0] ?? bug('a member with no zone');

  for (const member of members) if (member.az !== null && member.allowed.includes(member.az)) put(member, member.az);
  const staying = members.filter((member) => zones.has(member) && member.movable && member.allowed.length > 1);
  // Members with the fewest allowed zones go first, so that the rest can even things out.
  const floating = members.filter((member) => !zones.has(member)).sort((a, b) => a.allowed.length - b.allowed.length);
  for (const member of floating) put(member, emptiest(member));

  const stacks = [...groupBy(staying, ({ az, allowed }) => JSON.stringify([az, allowed])).values()];
  for (;;) {
    const moves = stacks
      .flatMap((stack) => {
        const member = stack.at(-1);
        return member?.az ? { stack, member, from: member.az, to: emptiest(member) } : [];
      })
      .filter(({ from, to }) => loadOf(from) - loadOf(to) > 1);
    const [move] = moves.sort((a, b) => loadOf(b.from) - loadOf(a.from) || byName(b.from, a.from));
    if (!move) return zones;
    move.stack.pop();
    tally(load, move.from, -1);
    put(move.member, move.to);
  }
}
