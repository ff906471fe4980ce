import { z } from 'zod';
import type { MapNode } from '../document/tree';
import { isMap, shaped } from './fields';
import { anyOf, type Outline, outlined, outlineOf } from './outlines';
import { type Reader, sourceOf } from './reader';
import { nearMiss } from './spelling';

/** Keys such as `_defaults` are ignored, since people keep YAML anchors under them and BOSH allows it. */
const PARKED = /^([_.]|x-)/;

export interface OtherKeys {
  /** The prefix that these keys get in the list of ignored ones. */
  readonly under?: string;
  /** Keys that are known, and that Billet does not act on. `any`: all other keys are ignored. */
  readonly ignored?: readonly string[] | 'any';
  /** Billet's own keys that have no effect. They get a warning, since the operator counts on them. */
  readonly inert?: readonly string[];
}

function checkKeys(
  node: MapNode,
  reader: Reader,
  used: readonly string[],
  { under, ignored = [], inert = [] }: OtherKeys,
): void {
  if (ignored === 'any' || !reader.firstSight(node)) return;
  for (const [key, entry] of node.entries) {
    if (used.includes(key)) continue;
    if (ignored.includes(key) || inert.includes(key)) {
      reader.ignored.add(under === undefined ? key : `${under}.${key}`);
      if (inert.includes(key))
        reader.warnAt(entry, `${key} is accepted, but this version of Billet does not act on it`);
      continue;
    }
    const guess = PARKED.test(key) ? null : nearMiss(key, [...used, ...ignored, ...inert]);
    const shown = key.length > 60 ? `${key.slice(0, 60)}…` : key;
    if (guess?.sure) reader.failAt(entry, `${shown} is not a key. Did you mean ${guess.word}?`);
    else
      reader.warnAt(
        entry,
        `${shown} is neither BOSH's key nor Billet's, and is ignored${guess ? `. Did you mean ${guess.word}?` : ''}`,
      );
  }
}

function outlineFor(shape: z.ZodRawShape, { ignored = [], inert = [] }: OtherKeys): Outline {
  const idle = [...(ignored === 'any' ? [] : ignored), ...inert].map(
    (key) => [key, { description: 'Billet does not act on it' }] as const,
  );
  const fields = Object.entries(shape);
  return anyOf({
    type: 'object',
    properties: Object.fromEntries<Outline>([
      ...fields.map(([key, schema]) => [key, outlineOf(schema)] as const),
      ...idle,
    ]),
    required: fields.flatMap(([key, schema]) => (z.safeParse(schema, undefined).success ? [] : key)),
    ...(ignored !== 'any' && { patternProperties: { [PARKED.source]: {} }, additionalProperties: false }),
  });
}

/** A map with known keys. */
export const section = <Shape extends z.ZodRawShape>(
  shape: Shape,
  others: OtherKeys = {},
): z.ZodType<z.infer<z.ZodObject<Shape>>> =>
  outlined(
    shaped('a map of keys and values', isMap)
      .transform((value): object => {
        const source = sourceOf(value);
        if (source?.node.kind === 'map') checkKeys(source.node, source.reader, Object.keys(shape), others);
        // Every key is present, so that a missing one gets its own field's message.
        return { ...Object.fromEntries(Object.keys(shape).map((key) => [key, undefined])), ...(value as object) };
      })
      .pipe(z.object(shape) as z.ZodType<z.infer<z.ZodObject<Shape>>, object>),
    outlineFor(shape, others),
  );
