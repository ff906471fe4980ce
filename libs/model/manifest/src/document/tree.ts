import { BadInput, LIMITS, thousands } from '@billet/contracts';

/* A YAML document in which every value remembers where it was written. Nodes never change, so aliases share them. */

export interface Origin {
  readonly file: string;
  readonly line: number | null;
}

interface Measured extends Origin {
  /**
   * The node's size with every alias written out. It is kept on each node, so that an alias bomb is caught without
   * being expanded.
   */
  readonly values: number;
  readonly bytes: number;
  readonly depth: number;
}

export interface ScalarNode extends Measured {
  readonly kind: 'scalar';
  /** The value as it was typed, so that `1.10` can stay `1.10`. */
  readonly text: string;
  readonly value: string | number | boolean | null;
  /** The variables in the text that have no value. */
  readonly unset: readonly string[];
}

export interface ListNode extends Measured {
  readonly kind: 'list';
  readonly items: readonly Node[];
}

export interface Entry extends Origin {
  readonly node: Node;
}

export interface MapNode extends Measured {
  readonly kind: 'map';
  readonly entries: ReadonlyMap<string, Entry>;
}

export type Node = ScalarNode | ListNode | MapNode;

export function reject({ file, line }: Origin, message: string): never {
  throw new BadInput([{ file, line, message }]);
}

export const TOO_DEEP = `it is nested more than ${LIMITS.nesting} levels deep`;
export const TOO_MANY = `with its aliases written out, it has more than ${thousands(LIMITS.values)} values`;
export const TOO_LONG = `with its aliases and variables written out, it is over ${LIMITS.expandedBytes / 2 ** 20} MiB`;

function measure({ file, line }: Origin, children: Iterable<Node>, ownBytes: number): Measured {
  const size = { file, line, values: 1, bytes: ownBytes, depth: 0 };
  for (const { values, bytes, depth } of children) {
    size.values += values;
    size.bytes += bytes;
    size.depth = Math.max(size.depth, depth + 1);
  }
  if (size.depth > LIMITS.nesting) reject(size, TOO_DEEP);
  if (size.values > LIMITS.values) reject(size, TOO_MANY);
  if (size.bytes > LIMITS.expandedBytes) reject(size, TOO_LONG);
  return size;
}

export const scalarNode = (
  origin: Origin,
  text: string,
  value: ScalarNode['value'] = text,
  unset: readonly string[] = [],
): ScalarNode => ({ kind: 'scalar', text, value, unset, ...measure(origin, [], text.length) });

export const listNode = (origin: Origin, items: readonly Node[]): ListNode => ({
  kind: 'list',
  items,
  ...measure(origin, items, 0),
});

export function mapNode(origin: Origin, entries: ReadonlyMap<string, Entry>): MapNode {
  const keyBytes = [...entries.keys()].reduce((sum, key) => sum + key.length, 0);
  return {
    kind: 'map',
    entries,
    ...measure(
      origin,
      Array.from(entries.values(), ({ node }) => node),
      keyBytes,
    ),
  };
}

export const child = (node: Node | undefined, key: string): Node | undefined =>
  node?.kind === 'map' ? node.entries.get(key)?.node : undefined;

export const textOf = (node: Node | undefined): string | undefined =>
  node?.kind === 'scalar' && node.value !== null ? node.text : undefined;

export const isEmpty = (node: Node): boolean => node.kind === 'scalar' && node.value === null;

/** The plain data that the node stands for, with YAML's types. */
export function dataOf(node: Node): unknown {
  if (node.kind === 'scalar') return node.value;
  if (node.kind === 'list') return node.items.map(dataOf);
  return Object.fromEntries(Array.from(node.entries, ([key, entry]) => [key, dataOf(entry.node)]));
}
