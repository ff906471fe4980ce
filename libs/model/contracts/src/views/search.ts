import { z } from 'zod';
import { LIMITS } from '../specs/limits';
import { byName } from '../specs/names';

const text = z.string();
const maybe = text.nullable();

/** One result of a search. */
export const matchSchema = z.object({
  kind: z.enum(['deployment', 'group', 'instance', 'host', 'disk', 'image', 'task']),
  /** For an instance this is GROUP/INDEX, and for a task it is the id. */
  name: text,
  deployment: maybe,
  host: maybe,
  /** The name that has the text in it, such as a VM's id or an IP address. */
  matched: text,
  exact: z.boolean(),
  detail: text,
});
export type Match = z.infer<typeof matchSchema>;

export const searchTextSchema = z.string().trim().min(1).max(300);

/** Picks the name that equals the text, or else the first that contains it. Case is ignored. */
export function matchIn(
  names: readonly (string | null | undefined)[],
  sought: string,
): Pick<Match, 'matched' | 'exact'> | null {
  const wanted = sought.toLowerCase();
  const having = names.filter((name): name is string => name?.toLowerCase().includes(wanted) === true);
  const matched = having.find((name) => name.length === wanted.length) ?? having[0];
  return matched === undefined ? null : { matched, exact: matched.length === wanted.length };
}

const KINDS: readonly string[] = matchSchema.shape.kind.options;

/** Sorts matches, the exact ones first, and cuts them to the limit. */
export const bestMatches = (matches: readonly Match[]): Match[] =>
  matches
    .toSorted(
      (a, b) =>
        Number(b.exact) - Number(a.exact) ||
        KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind) ||
        byName(a.deployment ?? '', b.deployment ?? ''),
    )
    .slice(0, LIMITS.matches);
