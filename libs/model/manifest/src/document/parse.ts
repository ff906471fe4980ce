import { canonical, LIMITS, type SourceFile } from '@billet/contracts';
import {
  Composer,
  type CST,
  isAlias,
  isMap,
  isScalar,
  Lexer,
  LineCounter,
  type ParsedNode,
  Parser,
  Scalar,
} from 'yaml';
import {
  dataOf,
  type Entry,
  isEmpty,
  listNode,
  mapNode,
  type Node,
  type Origin,
  reject,
  type ScalarNode,
  scalarNode,
  TOO_DEEP,
  TOO_MANY,
} from './tree';

/** The type that BOSH gives an unquoted value. A number that would lose digits stays text. */
export function typed(text: string): ScalarNode['value'] {
  if (/^(~|null|Null|NULL|)$/.test(text)) return null;
  if (/^([Tt]rue|TRUE|[Yy]es|YES|[Oo]n|ON)$/.test(text)) return true;
  if (/^([Ff]alse|FALSE|[Nn]o|NO|[Oo]ff|OFF)$/.test(text)) return false;
  const digits = text.replaceAll('_', '');
  let number = NaN;
  if (/^0[0-7_]+$/.test(text)) number = parseInt(digits, 8);
  else if (/^([-+]?(0|[1-9][\d_]*)(\.\d+([eE][-+]\d+)?)?|0x[\da-fA-F_]+)$/.test(text)) number = Number(digits);
  return Math.abs(number) <= Number.MAX_SAFE_INTEGER ? number : text;
}

/**
 * Refuses a text that plainly has too many values, before the parser has spent seconds and a gigabyte on it. Each value takes
 * at least two characters.
 */
function requireFewValues(text: string, file: string): void {
  if (text.length < 2 * LIMITS.values) return;
  let [values, line, hasKey] = [0, 1, false];
  for (const lexeme of new Lexer().lex(text)) {
    // The comma after a map's entry ends a value that its colon has counted.
    if (lexeme === '-' || lexeme === ':' || (lexeme === ',' && !hasKey)) values++;
    if (lexeme === ':' || lexeme === ',') hasKey = lexeme === ':';
    for (let at = lexeme.indexOf('\n'); at >= 0; at = lexeme.indexOf('\n', at + 1)) line++;
    if (values > LIMITS.values) reject({ file, line }, TOO_MANY);
  }
}

/** Feeds the parser by hand, so that runaway nesting is refused as soon as it begins. */
function* tokensOf(text: string, lines: LineCounter, at: (offset: number) => Origin): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    if (parser.stack.length > LIMITS.nesting + 2) reject(at(parser.offset), TOO_DEEP);
  }
  yield* parser.end();
}

/** Mistakes that pasting leaves behind, which the parser's own messages would not name. */
const SLIPS = [
  [/^\s*```/, 'a Markdown fence (```) is not YAML. Remove that line'],
  [/^ *\u00a0|[:-]\u00a0/, 'there is a non-breaking space where YAML needs a plain one. Type the spaces again'],
  [/^ *\t/, 'this line is indented with a tab, and YAML needs spaces'],
] as const;

const slipIn = (line = ''): string | undefined => SLIPS.find(([pattern]) => pattern.test(line))?.[1];

class Builder {
  private readonly anchors = new Map<string, Node>();
  private merged = 0;

  constructor(private readonly at: (offset: number) => Origin) {}

  build(source: ParsedNode | null, fallback: Origin): Node {
    if (source === null) return scalarNode(fallback, '', null);
    const origin = this.at(source.range[0]);
    if (isAlias(source)) {
      return (
        this.anchors.get(source.source) ??
        reject(origin, `the alias *${source.source} has no anchor &${source.source} before it`)
      );
    }
    let node: Node;
    if (isScalar(source)) {
      const text = source.source;
      const plain = source.type === Scalar.PLAIN && !source.tag?.endsWith(':str');
      node = scalarNode(text === '' && plain ? fallback : origin, text, plain ? typed(text) : text);
    } else if (isMap(source)) node = mapNode(origin, this.entriesOf(source.items, origin));
    else
      node = listNode(
        origin,
        source.items.map((item) => this.build(item, origin)),
      );
    if (source.anchor !== undefined) this.anchors.set(source.anchor, node);
    return node;
  }

  private entriesOf(
    pairs: readonly { key: ParsedNode | null; value: ParsedNode | null }[],
    origin: Origin,
  ): Map<string, Entry> {
    const entries = new Map<string, Entry>();
    const own = new Set<string>();
    for (const pair of pairs) {
      const key = this.build(pair.key, origin);
      const where = pair.key ? this.at(pair.key.range[0]) : origin;
      if (key.kind !== 'scalar') reject(where, 'a key has to be plain text, not a list or a map');
      const slip = key.text.includes('\u00a0') ? slipIn(key.text) : undefined;
      if (slip !== undefined) reject(where, slip);
      const node = this.build(pair.value, where);
      if (key.text === '<<') {
        this.merge(entries, node, where);
        continue;
      }
      const earlier = own.has(key.text) ? entries.get(key.text) : undefined;
      if (earlier && canonical(dataOf(earlier.node)) !== canonical(dataOf(node))) {
        reject(where, `${key.text} is given twice, here and on line ${String(earlier.line)}. Keep one`);
      }
      own.add(key.text);
      entries.set(key.text, { ...where, node });
    }
    return entries;
  }

  /** A map's own keys win over merged ones, and an earlier merge wins over a later one. */
  private merge(entries: Map<string, Entry>, from: Node, where: Origin): void {
    for (const source of from.kind === 'list' ? from.items : [from]) {
      if (source.kind !== 'map') reject(where, 'only a map can be merged with <<');
      if ((this.merged += source.entries.size) > LIMITS.values) reject(where, TOO_MANY);
      for (const [key, entry] of source.entries) if (!entries.has(key)) entries.set(key, entry);
    }
  }
}

export function parseYaml({ name: file, text: raw }: SourceFile, mostBytes: number = LIMITS.fileBytes): Node {
  if (raw.length > mostBytes) reject({ file, line: null }, `it is over the limit of ${LIMITS.fileBytes / 2 ** 20} MiB`);
  const text = raw.replace(/\r\n?/g, '\n');
  requireFewValues(text, file);
  const lines = new LineCounter();
  const end = text.trimEnd().length;
  const at = (offset: number): Origin => ({ file, line: lines.linePos(Math.min(offset, end)).line });
  const builder = new Builder(at);
  let root: Node = scalarNode({ file, line: 1 }, '', null);
  for (const document of new Composer({ schema: 'failsafe', uniqueKeys: false }).compose(
    tokensOf(text, lines, at),
    true,
  )) {
    const [error] = document.errors;
    if (error) {
      const where = at(error.pos[0]);
      reject(where, slipIn(text.split('\n')[(where.line ?? 1) - 1]) ?? `this is not valid YAML: ${error.message}`);
    }
    const node = builder.build(document.contents, root);
    if (isEmpty(node)) continue;
    if (!isEmpty(root)) reject(node, 'a second YAML document begins here. Put it in a file of its own');
    root = node;
  }
  return root;
}
