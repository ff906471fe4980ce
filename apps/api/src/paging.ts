import { byName } from '@billet/contracts';
import { PAGE, type Route } from '@billet/routes';
import { z } from 'zod';
import { HttpProblem } from './problems';
import type { Answer, Call } from './requests';

const keySchema = z.array(z.union([z.string(), z.number()]));
type Key = readonly (string | number)[];

function compare(a: Key, b: Key): number {
  for (const [at, part] of a.entries()) {
    const order = typeof part === 'number' ? part - Number(b[at]) : byName(part, String(b[at]));
    if (order !== 0) return order;
  }
  return 0;
}

function keyIn(cursor: string): Key {
  try {
    return keySchema.parse(JSON.parse(Buffer.from(cursor, 'base64url').toString()));
  } catch {
    throw new HttpProblem(400, 'cursor: it is not one from a Link header.');
  }
}

export function nextLink({ request }: Call, name: string, value: string): Record<string, string> {
  const { pathname, searchParams } = new URL(request.url, 'http://api');
  searchParams.set(name, value);
  return { link: `<${pathname}?${searchParams.toString()}>; rel="next"` };
}

/**
 * One page of a list. A cursor is the key of the last item, so items that come or go between pages make no other repeat
 * or go missing.
 */
export function pageOf({ body, cutShort }: Answer, order: NonNullable<Route['order']>, call: Call): Answer {
  const items = body as readonly unknown[];
  const { limit = PAGE.usual, cursor } = call.controls;
  const after = cursor === undefined ? null : keyIn(cursor);
  const rest = items
    .map((item) => ({ item, key: order(item as never) }))
    .filter(({ key }) => after === null || compare(key, after) > 0)
    .sort((a, b) => compare(a.key, b.key));
  const page = rest.slice(0, limit);
  const last = rest.length > limit ? Buffer.from(JSON.stringify(page.at(-1)?.key)).toString('base64url') : null;
  return {
    body: page.map(({ item }) => item),
    headers: {
      ...(!cutShort && { 'x-total-count': String(items.length) }),
      ...(last !== null && nextLink(call, 'cursor', last)),
    },
  };
}
