import * as contracts from '@billet/contracts';
import { z } from 'zod';
import * as bodies from './bodies';

export type JsonSchema = Record<string, unknown>;

/** Schemas that were published under another name. Generated clients use it, so it stays. */
const PUBLISHED_AS: Readonly<Record<string, string>> = {
  diskRequestSchema: 'diskWishSchema',
  instanceFailureSchema: 'setbackSchema',
  observedVmSchema: 'vmSightingSchema',
};

const componentName = (exported: string, suffix: string): string =>
  (PUBLISHED_AS[exported] ?? exported).replace(/^./, (first) => first.toUpperCase()).replace(/Schema$/, suffix);

/** Every schema that the contracts export, under its own name: `taskViewSchema` is TaskView. */
function namedSchemas(suffix: string): z.core.$ZodRegistry<{ id?: string }> {
  const registry = z.registry<{ id?: string }>();
  for (const [name, schema] of Object.entries({ ...contracts, ...bodies })) {
    const isCompound = schema instanceof z.ZodObject || schema instanceof z.ZodUnion;
    if (isCompound && !registry.has(schema)) registry.add(schema, { id: componentName(name, suffix) });
  }
  return registry;
}

/** Turns zod schemas into JSON Schema, and gathers those that have names for a document's `components`. */
export class Components {
  readonly schemas: Record<string, unknown> = {};
  // A schema has two forms, because input may leave out a field that has a default, and output always has it.
  private readonly names = { input: namedSchemas('Input'), output: namedSchemas('') };

  of(schema: z.ZodType, io: 'input' | 'output'): JsonSchema {
    const made = z.toJSONSchema(z.array(schema), { io, metadata: this.names[io], unrepresentable: 'any' });
    const tidy = (key: string, value: unknown): unknown => {
      if (key === '$ref') return String(value).replace('#/$defs/', '#/components/schemas/');
      if (Math.abs(value as number) === Number.MAX_SAFE_INTEGER) return undefined;
      // Replies gain fields over time, so their schemas must allow unknown ones.
      if (io === 'output' && key === 'additionalProperties' && value === false) return undefined;
      return key === 'id' && typeof value === 'string' ? undefined : value;
    };
    const { items, $defs } = JSON.parse(JSON.stringify(made, tidy)) as { items: JsonSchema; $defs?: object };
    Object.assign(this.schemas, $defs);
    return items;
  }
}
