export function bug(what: string): never {
  throw new Error(`Bug: ${what}`);
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export function chunked<T>(items: readonly T[], size: number): T[][] {
  const chunks: T[][] = [];
  for (let first = 0; first < items.length; first += size) chunks.push(items.slice(first, first + size));
  return chunks;
}

export function entry<K, V>(map: Map<K, V>, key: K, create: () => V): V {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = create()));
  return value;
}

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) entry(groups, keyOf(item), () => []).push(item);
  return groups;
}

/** Adds to a count. A count that reaches zero is dropped, so the keys are exactly what is present. */
export function tally<K>(counts: Map<K, number>, key: K, change: number): void {
  const count = (counts.get(key) ?? 0) + change;
  if (count === 0) counts.delete(key);
  else counts.set(key, count);
}

export function toggle<T>(set: Set<T>, item: T, member: boolean): void {
  if (member) set.add(item);
  else if (set.size > 0) set.delete(item);
}

export function takeAll<T>(set: Set<T>): T[] {
  if (set.size === 0) return [];
  const items = [...set];
  set.clear();
  return items;
}

export const thousands = (count: number): string => count.toLocaleString('en-US');

export const counted = (count: number, noun: string): string => `${thousands(count)} ${noun}${count === 1 ? '' : 's'}`;

/** As in "a, b, c, d, e and 7 more". */
export function firstFew(names: readonly string[], most = 5): string {
  return names.slice(0, most).join(', ') + (names.length > most ? ` and ${thousands(names.length - most)} more` : '');
}
