import { formerNamesOf, type Group, staticIpsOf } from './written';

/* How many instances each group should have. Where the rules leave that open, as after a failed scale, it is a range. */

export interface Count {
  readonly least: number;
  readonly most: number;
  /** Whether `scale` set it, in which case it stands through a rollback. */
  readonly scaled: 'yes' | 'no' | 'perhaps';
}

export type Counts = ReadonlyMap<string, Count>;
type Groups = ReadonlyMap<string, Group>;

export const exactly = (count: number, scaled: Count['scaled'] = 'no'): Count => ({
  least: count,
  most: count,
  scaled,
});

export const anyOf = (...counts: Count[]): Count => ({
  least: Math.min(...counts.map(({ least }) => least)),
  most: Math.max(...counts.map(({ most }) => most)),
  scaled: counts.every(({ scaled }) => scaled === counts[0]!.scaled) ? counts[0]!.scaled : 'perhaps',
});

function countsFor(groups: Groups, countOf: (group: Group) => Count): Counts {
  const limited = (group: Group): Count => {
    if (staticIpsOf(group).length > 0) return exactly(group.instances);
    const { min = 0, max = Infinity } = group.autoscale ?? {};
    const { least, most, scaled } = countOf(group);
    return { least: Math.min(max, Math.max(min, least)), most: Math.min(max, Math.max(min, most)), scaled };
  };
  return new Map(Array.from(groups, ([name, group]) => [name, limited(group)]));
}

/** A count survives a deploy and a rename, unless the deploy changes the group's `instances`. */
export const countsAfterDeploy = (before: Groups, counts: Counts, after: Groups): Counts =>
  countsFor(after, (group) => {
    const sources = [...new Set([group.name, ...formerNamesOf(group)])].filter((name) => before.has(name));
    const written = exactly(group.instances);
    if (sources.length === 1)
      return before.get(sources[0]!)!.instances === group.instances ? counts.get(sources[0]!)! : written;
    // No rule says what groups that are merged come to.
    const sum = sources.reduce((total, name) => total + counts.get(name)!.most, 0);
    return sources.length === 0 ? written : anyOf(written, exactly(sum), ...sources.map((name) => counts.get(name)!));
  });

/** A rollback restores the counts that its revision last had, except those that `scale` has set since. */
export const countsAfterRollback = (
  counts: Counts,
  restored: Groups,
  had: Counts,
  aliasesOf: (name: string) => string[],
) =>
  countsFor(restored, ({ name }) => {
    const [now, then] = [counts.get(name), had.get(name)!];
    if (now?.scaled === 'yes') return now;
    const heirs = [name, ...aliasesOf(name)].flatMap((one) => counts.get(one) ?? []);
    const perhaps = then.scaled === 'no' ? then : { ...then, scaled: 'perhaps' as const };
    return anyOf(perhaps, ...heirs.filter(({ scaled }) => scaled !== 'no'));
  });
