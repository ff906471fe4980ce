import type { z } from 'zod';

/*
 * The JSON Schema of each kind of value, for editors. zod cannot derive it, because the readers take everything as
 * text.
 */

export type Outline = Readonly<Record<string, unknown>>;

const outlines = new WeakMap<z.core.$ZodType, Outline>();

export function outlined<Schema extends z.ZodType>(schema: Schema, outline: Outline): Schema {
  outlines.set(schema, outline);
  return schema;
}

export const outlineOf = (schema: z.core.$ZodType): Outline => outlines.get(schema) ?? {};

export const SCALAR = { type: ['string', 'number', 'boolean'] };

/** A variable may stand for any value. */
export const anyOf = (...forms: readonly Outline[]): Outline => ({
  anyOf: [...forms, { $ref: '#/definitions/variable' }],
});

export const jsonSchemaOf = (title: string, schema: z.ZodType): Outline => ({
  $schema: 'http://json-schema.org/draft-07/schema#',
  title,
  ...outlineOf(schema),
  definitions: { variable: { type: 'string', pattern: '\\(\\(.+\\)\\)' } },
});
