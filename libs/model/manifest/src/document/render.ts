import { type ScalarTag, stringify } from 'yaml';
import type { Node } from './tree';

/** A number, written back as it was typed. */
class Numeral {
  constructor(readonly text: string) {}
}

const numeral: ScalarTag = {
  tag: '!numeral',
  default: true,
  identify: (value) => value instanceof Numeral,
  resolve: (text) => text,
  stringify: ({ value }) => (value instanceof Numeral ? value.text : ''),
};

function printable(node: Node): unknown {
  if (node.kind === 'list') return node.items.map(printable);
  if (node.kind === 'map') return new Map(Array.from(node.entries, ([key, entry]) => [key, printable(entry.node)]));
  // A value is written back as it was typed, since `no` may be Norway, or a zone, and has to keep its meaning.
  return typeof node.value === 'string' || node.value === null ? node.value : new Numeral(node.text);
}

/** YAML with no comments, anchors or merges, which reads back as the same document. */
export const render = (node: Node): string =>
  stringify(printable(node), {
    compat: 'yaml-1.1',
    customTags: [numeral],
    indentSeq: false,
    lineWidth: 0,
    aliasDuplicateObjects: false,
  });
