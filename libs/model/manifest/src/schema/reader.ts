import { BadInput, type Problem } from '@billet/contracts';
import type { z } from 'zod';
import type { Document } from '../document/document';
import type { MapNode, Node, Origin } from '../document/tree';

export type Path = readonly PropertyKey[];

/** Stands in for a value whose variable is unset. It is an error only if a schema reads it. */
export class Unset {
  constructor(readonly names: readonly string[]) {}
}

const MOST_PROBLEMS = 50;

const sources = new WeakMap<object, { readonly node: Node; readonly reader: Reader }>();

/** Where a map or list that a schema is looking at came from. */
export const sourceOf = (value: unknown): { node: Node; reader: Reader } | undefined =>
  typeof value === 'object' && value !== null ? sources.get(value) : undefined;

/** Checks a document against a schema, and ties every complaint to a file and line. */
export class Reader {
  readonly warnings: Problem[] = [];
  /** Keys that were accepted, and that Billet does not act on. */
  readonly ignored = new Set<string>();
  private readonly problems = new Map<string, Problem>();
  private readonly plain = new Map<Node, unknown>();
  private readonly checked = new Set<MapNode>();

  constructor(private readonly document: Document) {}

  read<T>(schema: z.ZodType<T>): T {
    const result = schema.safeParse(this.plainOf(this.document.root));
    for (const { path, message } of result.error?.issues ?? []) this.fail(path, message);
    this.stopIfFailed();
    return result.data as T;
  }

  /** Reads one part of the document. Undefined if it has faults, which the reader then holds. */
  readAt<T>(at: Path, schema: z.ZodType<T>): T | undefined {
    const result = schema.safeParse(
      at.reduce((value, step) => Reflect.get(value as object, step) as unknown, this.plainOf(this.document.root)),
    );
    for (const { path, message } of result.error?.issues ?? []) this.fail([...at, ...path], message);
    return result.data;
  }

  /** Records a fault. `message` continues the name of the value, as in "must be a number". */
  fail(path: Path, message: string): void {
    const { origin, name } = this.locate(path);
    this.failAt(origin, `${name} ${message}`);
  }

  failAt({ file, line }: Origin, message: string): void {
    this.problems.set(`${file}:${String(line)}:${message}`, { file, line, message });
    if (this.problems.size >= MOST_PROBLEMS) this.stopIfFailed();
  }

  warn(path: Path, message: string): void {
    const { origin, name } = this.locate(path);
    this.warnAt(origin, `${name} ${message}`);
  }

  warnAt({ file, line }: Origin, message: string): void {
    if (this.warnings.length < MOST_PROBLEMS) this.warnings.push({ file, line, message });
  }

  originOf(path: Path): Origin {
    const { file, line } = this.locate(path).origin;
    return { file, line };
  }

  /** Whether the map is seen for the first time, however many aliases point at it. */
  firstSight(node: MapNode): boolean {
    return !this.checked.has(node) && Boolean(this.checked.add(node));
  }

  stopIfFailed(): void {
    if (this.problems.size > 0)
      throw new BadInput([...this.problems.values()].sort((a, b) => (a.line ?? 0) - (b.line ?? 0)));
  }

  /** The deepest part of the path that exists, and the path as an operator would say it: `instance_groups/web/azs`. */
  private locate(path: Path): { origin: Origin; name: string } {
    let node: Node | undefined = this.document.root;
    let origin: Origin = node;
    const words = path.map((step) => {
      const entry = node?.kind === 'map' ? node.entries.get(String(step)) : undefined;
      const item = node?.kind === 'list' ? node.items[Number(step)] : undefined;
      const single = typeof step === 'number' && node?.kind === 'scalar';
      node = entry?.node ?? item;
      // A value that starts on the line after its key, or is an alias, is reported at its key.
      origin = entry && entry.node.file === entry.file ? entry : (node ?? origin);
      const label = item?.kind === 'map' ? item.entries.get('name')?.node : undefined;
      return single ? '' : label?.kind === 'scalar' && label.text !== '' ? label.text.slice(0, 64) : String(step);
    });
    return { origin, name: words.filter((word) => word !== '').join('/') || 'the file' };
  }

  /** Every scalar becomes the text that was typed. Each field's schema then decides what that text means. */
  private plainOf(node: Node): unknown {
    if (node.kind === 'scalar')
      return node.unset.length > 0 ? new Unset(node.unset) : node.value === null ? undefined : node.text;
    if (this.plain.has(node)) return this.plain.get(node);
    const value =
      node.kind === 'list'
        ? node.items.map((item) => this.plainOf(item))
        : Object.fromEntries(Array.from(node.entries, ([key, entry]) => [key, this.plainOf(entry.node)]));
    sources.set(value, { node, reader: this });
    this.plain.set(node, value);
    return value;
  }
}
