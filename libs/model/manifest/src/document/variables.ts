import { LIMITS } from '@billet/contracts';
import {
  child,
  type Entry,
  listNode,
  mapNode,
  type Node,
  type Origin,
  reject,
  type ScalarNode,
  scalarNode,
  TOO_DEEP,
  TOO_LONG,
} from './tree';

const REFERENCE = /(\$?)\(\(!?([-/.\w\p{L}]+)\)\)/gu;

/**
 * Fills in `((variables))`. One with no value is left as it is, and marked, since Billet may ignore that part of the
 * file.
 */
export class Interpolator {
  readonly unset = new Map<string, Origin>();
  private readonly done = new Map<Node, Node>();
  private readonly resolving: string[] = [];

  constructor(private readonly variables: ReadonlyMap<string, Node>) {}

  fill(node: Node): Node {
    const filled = this.done.get(node) ?? this.fillAfresh(node);
    this.done.set(node, filled);
    return filled;
  }

  private fillAfresh(node: Node): Node {
    if (node.kind === 'scalar') return this.fillScalar(node);
    if (node.kind === 'list')
      return listNode(
        node,
        node.items.map((item) => this.fill(item)),
      );
    const entries = new Map<string, Entry>();
    for (const [written, entry] of node.entries) {
      const key = written.includes('((') ? this.fillScalar(scalarNode(entry, written)) : undefined;
      if (key && key.kind !== 'scalar') reject(entry, `the key ${written} has to be plain text, not a list or a map`);
      if (entries.has(key?.text ?? written))
        reject(entry, `${written} is the same key as an earlier one, once variables are filled in`);
      entries.set(key?.text ?? written, { ...entry, node: this.fill(entry.node) });
    }
    return mapNode(node, entries);
  }

  private fillScalar(node: ScalarNode): Node {
    const references = [...node.text.matchAll(REFERENCE)];
    const [first] = references;
    if (!first) return node;
    const whole = first[0] === node.text && first[1] === '' ? this.lookUp(first[2] ?? '', node) : undefined;
    // A fault in a variable's value is reported where the variable is used, since that gives it its meaning.
    if (whole) return { ...whole, file: node.file, line: node.line };

    const unset: string[] = [];
    let bytes = 0;
    const text = node.text.replace(REFERENCE, (written, dollar: string, name: string) => {
      const value = this.lookUp(name, node);
      if (!value) {
        // `$((count))` with no such variable is a shell script's arithmetic.
        if (dollar === '') unset.push(name);
        return written;
      }
      if (value.kind !== 'scalar') reject(node, `((${name})) is inside other text, so it cannot be a list or a map`);
      if ((bytes += value.bytes) > LIMITS.expandedBytes) reject(node, TOO_LONG);
      unset.push(...new Set(value.unset));
      return dollar + value.text;
    });
    for (const name of unset) if (!this.unset.has(name)) this.unset.set(name, node);
    return scalarNode(node, text, text, [...new Set(unset)]);
  }

  private lookUp(name: string, origin: Origin): Node | undefined {
    const [head = '', ...keys] = this.variables.has(name) ? [name] : name.split('.');
    const value = keys.reduce(child, this.variables.get(head));
    if (!value) return undefined;
    if (this.resolving.includes(name)) reject(origin, `((${name})) is defined in terms of itself`);
    if (this.resolving.push(name) > LIMITS.nesting) reject(origin, TOO_DEEP);
    const filled = this.fill(value);
    this.resolving.pop();
    return filled;
  }
}
