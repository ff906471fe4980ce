import { type Amount, labelSchema, nameSchema, thousands, type Watch } from '@billet/contracts';
import ms from 'ms';
import { z } from 'zod';
import { typed } from '../document/parse';
import { dataOf } from '../document/tree';
import { anyOf, type Outline, outlined, outlineOf, SCALAR } from './outlines';
import { sourceOf, Unset } from './reader';

/* The kinds of value in users' files. Each is parsed from the text that was typed. */

/** Why a value is not of the kind expected. It never quotes a map or list, which may hold secrets. */
function misfit(value: unknown, expected: string): string {
  if (value instanceof Unset) {
    return `needs the variable ${value.names.map((name) => `((${name}))`).join(' and ')}. Give it with -v ${value.names[0] ?? ''}=VALUE or -l FILE`;
  }
  if (value === undefined) return `is missing. It must be ${expected}`;
  if (typeof value !== 'string') return `must be ${expected}, not a ${Array.isArray(value) ? 'list' : 'map'}`;
  // A URL may have a password before its host, or a signature in its query.
  const shown = value.replace(/^(\s*\w+:\/\/)?.*:.*@/s, '$1…@').replace(/(:\/\/.*?\?).*/s, '$1…');
  return `must be ${expected}, not ${JSON.stringify(shown.length > 60 ? `${shown.slice(0, 60)}…` : shown)}`;
}

/** A kind of value. `parse` returns undefined for text that is not of this kind. */
export const field = <T>(
  expected: string,
  parse: (text: string) => T | undefined,
  advice?: (text: string) => string,
): z.ZodType<T> =>
  outlined(
    z
      .unknown()
      .optional()
      .transform((value, context) => {
        const parsed = typeof value === 'string' ? parse(value) : undefined;
        if (parsed !== undefined) return parsed;
        const more = typeof value === 'string' ? advice?.(value) : '';
        context.addIssue({ code: 'custom', message: misfit(value, expected) + (more ? `. ${more}` : '') });
        return z.NEVER;
      }),
    { description: expected, ...SCALAR },
  );

export const shaped = (expected: string, test: (value: unknown) => boolean): z.ZodType =>
  z
    .unknown()
    .optional()
    .superRefine((value, context) => {
      // Text where a map or list belongs is not quoted: it is often a secret that lost its indentation.
      const shown = typeof value === 'string' ? `must be ${expected}, not a single value` : misfit(value, expected);
      if (!test(value)) context.addIssue({ code: 'custom', message: shown });
    });

const orNothing = ({ description, ...form }: Outline): Outline => ({
  description,
  anyOf: [...((form.anyOf as Outline[] | undefined) ?? [form]), { type: 'null' }],
});

/** Narrows the values that an editor accepts and suggests for a field. */
const narrowed = <T>(schema: z.ZodType<T>, ...forms: Outline[]): z.ZodType<T> =>
  outlined(schema, { description: outlineOf(schema).description, ...anyOf(...forms) });

/** An absent or empty value becomes the default. */
export const or = <T, D extends T | null | undefined = T>(
  schema: z.ZodType<T>,
  fallback: D,
): z.ZodType<T | Extract<D, null | undefined>> =>
  outlined(
    z
      .unknown()
      .optional()
      .transform((value, context) => {
        if (value === undefined) return fallback as T;
        const result = schema.safeParse(value);
        for (const { path, message } of result.error?.issues ?? []) context.addIssue({ code: 'custom', path, message });
        return result.success ? result.data : z.NEVER;
      }),
    orNothing(outlineOf(schema)),
  );

export const maybe = <T>(schema: z.ZodType<T>): z.ZodType<T | undefined> => or(schema, undefined);

/** The object without its undefined keys, so that spreading it overrides only what was given. */
export const given = <T extends object>(values: T | undefined): { [K in keyof T]?: Exclude<T[K], undefined> } =>
  Object.fromEntries(Object.entries(values ?? {}).filter(([, value]) => value !== undefined)) as never;

export const text = field('text', (value) => value);
export const label = field('one line of at most 128 characters', (value) => labelSchema.safeParse(value.trim()).data);
export const name = field(
  'a name of letters, digits, dots, dashes and underscores',
  (value) => nameSchema.safeParse(value.trim()).data,
);

export const flag = narrowed(
  field('true or false', (value) => {
    const meaning = typed(value.trim());
    return typeof meaning === 'boolean' ? meaning : undefined;
  }),
  { type: 'boolean' },
  { enum: ['true', 'false', 'yes', 'no', 'on', 'off'] },
);

export const oneOf = <const T extends string>(choices: readonly T[]): z.ZodType<T> =>
  narrowed(
    field(`one of ${choices.join(', ')}`, (value) => choices.find((choice) => choice === value.trim().toLowerCase())),
    { enum: choices },
  );

/** A leading zero is refused, because YAML 1.1 reads it as octal and people do not. */
function wholeNumber(value: string, least: number, most: number): number | undefined {
  const number = /^\+?(0|[1-9]\d*(_\d+)*)(\.0)?$/.test(value.trim()) ? Number(value.replaceAll('_', '')) : NaN;
  return number >= least && number <= most ? number : undefined;
}

export const integer = (least: number, most: number, unit = ''): z.ZodType<number> =>
  narrowed(
    field(`a whole number${unit} from ${least} to ${thousands(most)}`, (value) => wholeNumber(value, least, most)),
    { type: 'integer', minimum: least, maximum: most },
    { type: 'string', pattern: '^[0-9_]+$' },
  );

export const mebibytes = (least: number): z.ZodType<number> => integer(least, 2 ** 32, ' of MiB');
export const cores = integer(1, 4096);
export const port = integer(1, 65_535);

export const ratio = field('a number above 0, such as 1.5', (value) =>
  /^\d*\.?\d+$/.test(value.trim()) && Number(value) > 0 && Number(value) <= 1000 ? Number(value) : undefined,
);

export const amount = (least: 0 | 1, ifZero = ''): z.ZodType<Amount> =>
  field(
    `a count of ${least} or more, or a percentage such as 25%`,
    (value) => {
      const percent = /^(\d+(?:\.\d+)?) ?%$/.exec(value.trim());
      const number = percent ? Number(percent[1]) : wholeNumber(value, least, 1e9);
      return number === undefined || (percent && (number > 100 || (least > 0 && number === 0)))
        ? undefined
        : { value: number, percent: percent !== null };
    },
    (value) => (parseFloat(value) === 0 ? ifZero : ''),
  );

export const percentage = field('a percentage from 0 to 100', (value) => {
  const number = Number(/^(\d+(?:\.\d+)?) ?%?$/.exec(value.trim())?.[1]);
  return number <= 100 ? number : undefined;
});

const DAY_MS = 86_400_000;

/** A duration needs its unit: a bare 5 could mean seconds, or milliseconds as BOSH's watch times do. */
export const duration = (leastMs: number): z.ZodType<number> =>
  field(`a time with its unit, such as 30s or 5m, from ${ms(leastMs)} to 24h`, (value) => {
    const time = /^(0|[\d.]+ ?[a-z]+)$/i.test(value.trim()) ? ms(value.trim() as ms.StringValue) : NaN;
    return time >= leastMs && time <= DAY_MS ? Math.round(time) : undefined;
  });

export const watchTime = field('milliseconds as LOW-HIGH, such as 1000-30000', (value): Watch | undefined => {
  const times = value.split('-').map((part) => wholeNumber(part, 0, DAY_MS));
  const [lowMs, highMs] = [times[0], times.at(-1)];
  return times.length > 2 || lowMs === undefined || highMs === undefined || lowMs > highMs
    ? undefined
    : { lowMs, highMs };
});

export const list = <T>(item: z.ZodType<T>): z.ZodType<T[]> =>
  outlined(shaped('a list', Array.isArray).pipe(z.array(item)), anyOf({ type: 'array', items: outlineOf(item) }));

/** One value, or a list of them. */
export const listOrOne = <T>(item: z.ZodType<T>): z.ZodType<T[]> =>
  outlined(
    z
      .unknown()
      .optional()
      .transform((value) => (typeof value === 'string' ? [value] : value))
      .pipe(list(item)),
    anyOf({ type: 'array', items: outlineOf(item) }, outlineOf(item)),
  );

/** For a value that Billet can do without: a variable with no value is left out, with only a warning. */
export const dispensable = <T>(schema: z.ZodType<T>): z.ZodType<T> =>
  outlined(
    z
      .unknown()
      .optional()
      .transform((value): unknown => {
        if (Array.isArray(value)) return value.filter((item) => !(item instanceof Unset));
        return value instanceof Unset ? undefined : value;
      })
      .pipe(schema),
    outlineOf(schema),
  );

export const isMap = (value: unknown): boolean => sourceOf(value)?.node.kind === 'map';

/** A map whose keys are the user's own. */
export const pairs: z.ZodType<[string, string][]> = outlined(
  shaped('a map', isMap).transform((value, context) =>
    Object.entries(value as object).map(([key, one]: [string, unknown]): [string, string] => {
      if (typeof one !== 'string') context.addIssue({ code: 'custom', path: [key], message: misfit(one, 'text') });
      return [key, String(one)];
    }),
  ),
  anyOf({ type: 'object', additionalProperties: SCALAR }),
);

/** A list that is handed on as it is. */
export const data: z.ZodType<unknown[]> = outlined(
  shaped('a list', Array.isArray).transform((value) => {
    const node = sourceOf(value)?.node;
    return node?.kind === 'list' ? node.items.map(dataOf) : [];
  }),
  anyOf({ type: 'array' }),
);
