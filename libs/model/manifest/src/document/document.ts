import type { SourceFile, Sources } from '@billet/contracts';
import { applyOps } from './ops';
import { parseYaml, typed } from './parse';
import { isEmpty, type Node, type Origin, reject, scalarNode } from './tree';
import { Interpolator } from './variables';

/** A file with its ops applied and its variables filled in. */
export interface Document {
  readonly root: Node;
  /** Variables that have no value, and where each is first used. */
  readonly unset: ReadonlyMap<string, Origin>;
  /** Every variable that was given, whether or not the file uses it. */
  readonly variables: ReadonlyMap<string, Node>;
}

/** Only what is plainly YAML is read as YAML, so that a password such as `#1` or `*a: b` arrives whole. */
function valueOf({ name, text }: SourceFile): Node {
  const file = `variable ${name}`;
  if (/^\s*(\[.*\]|\{.*\}|".*"|'.*')\s*$/s.test(text) || /^(- |[\w-]+:\s).*\n./s.test(text))
    return parseYaml({ name: file, text });
  return scalarNode({ file, line: null }, text, text === '' ? '' : typed(text));
}

function variablesOf({ defaults = [], varFiles = [], vars = [] }: Partial<Sources>): Map<string, Node> {
  const variables = new Map(defaults.map((one) => [one.name, valueOf(one)]));
  for (const root of varFiles.map((file) => parseYaml(file))) {
    if (isEmpty(root)) continue;
    if (root.kind !== 'map') reject(root, 'a variables file is a map, with one "name: value" for each variable');
    for (const [name, { node }] of root.entries) variables.set(name, node);
  }
  for (const one of vars) variables.set(one.name, valueOf(one));
  return variables;
}

export function loadDocument({ file, ops = [], ...given }: Partial<Sources> & Pick<Sources, 'file'>): Document {
  const root = parseYaml(file);
  if (isEmpty(root)) reject(root, 'the file is empty');
  const patched = ops.map((one) => parseYaml(one)).reduce(applyOps, root);
  const variables = variablesOf(given);
  const interpolator = new Interpolator(variables);
  return { root: interpolator.fill(patched), unset: interpolator.unset, variables };
}
