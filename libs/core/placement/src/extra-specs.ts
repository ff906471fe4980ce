import type { Pairs } from '@billet/contracts';

export interface ExtraSpec {
  readonly key: string;
  readonly text: string;
  readonly accepts: (value: string) => boolean;
}

type Test = (value: string) => boolean;

const SCOPE = 'aggregate_instance_extra_specs';
const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

const NUMERIC = new Map<string, (value: number, wanted: number) => boolean>([
  ['=', (value, wanted) => value >= wanted],
  ['==', (value, wanted) => value === wanted],
  ['!=', (value, wanted) => value !== wanted],
  ['>=', (value, wanted) => value >= wanted],
  ['<=', (value, wanted) => value <= wanted],
]);

const TEXTUAL = new Map<string, (value: string, wanted: string) => boolean>([
  ['s==', (value, wanted) => value === wanted],
  ['s!=', (value, wanted) => value !== wanted],
  ['s<', (value, wanted) => value < wanted],
  ['s<=', (value, wanted) => value <= wanted],
  ['s>', (value, wanted) => value > wanted],
  ['s>=', (value, wanted) => value >= wanted],
  ['<in>', (value, wanted) => value.includes(wanted)],
]);

const OPERATORS = [...NUMERIC.keys(), ...TEXTUAL.keys(), '<all-in>', '<or>'];

/** The test that a requirement stands for, or what is wrong with it. */
function compile(requirement: string): Test | string {
  const [operator = '', ...operands] = requirement.trim().split(/\s+/);
  if (!OPERATORS.includes(operator)) {
    // Nova would compare a mistyped operator as plain text, and so match no host.
    return /^(s?[<>=]|s?!=)/.test(operator)
      ? `"${operator}" is not an operator. Use one of ${OPERATORS.join(' ')}, and a space before its value`
      : (value) => value === requirement;
  }
  const [first] = operands;
  if (first === undefined) return `${operator} needs a value after it`;
  if (operator === '<all-in>') return (value) => operands.every((part) => value.includes(part));
  if (operator === '<or>') {
    const choices = operands.filter((_, i) => i % 2 === 0);
    const wellFormed = operands.length % 2 === 1 && operands.every((word, i) => (word === '<or>') === (i % 2 === 1));
    return wellFormed ? (value) => choices.includes(value) : 'write a choice as <or> a <or> b';
  }
  if (operands.length > 1) return `${operator} takes one value, and has ${operands.length}`;
  const numeric = NUMERIC.get(operator);
  if (!numeric) return (value) => TEXTUAL.get(operator)?.(value, first) ?? false;
  if (!DECIMAL.test(first)) return `${operator} compares numbers, and "${first}" is not one. For text, use s== or s!=`;
  return (value) => DECIMAL.test(value) && numeric(Number(value), Number(first));
}

/** The metadata key that a spec is about. Null if its scope belongs to some other part of OpenStack. */
function metadataKey(key: string): string | null {
  const colon = key.indexOf(':');
  if (colon < 0) return key;
  return key.slice(0, colon) === SCOPE ? key.slice(colon + 1) : null;
}

export function extraSpecFault(key: string, requirement: string): string | null {
  const test = metadataKey(key) === null ? null : compile(requirement);
  return typeof test === 'string' ? test : null;
}

export const parseExtraSpecs = (pairs: Pairs): ExtraSpec[] =>
  pairs.flatMap(([scoped, text]) => {
    const key = metadataKey(scoped);
    if (key === null) return [];
    const test = compile(text);
    return { key, text, accepts: typeof test === 'string' ? (): boolean => false : test };
  });
