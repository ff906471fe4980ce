import { type Origin, reject } from './tree';

type Modifier = 'prev' | 'next' | 'before' | 'after';

export type Step = { readonly path: string; readonly optional: boolean; readonly modifiers: readonly Modifier[] } & (
  | { readonly kind: 'key'; readonly key: string }
  | { readonly kind: 'index'; readonly index: number }
  | { readonly kind: 'match'; readonly key: string; readonly value: string }
  | { readonly kind: 'end' }
);

const ESCAPES = new Map([
  ['~0', '~'],
  ['~1', '/'],
  ['~7', ':'],
]);

const unescaped = (text: string): string => text.replace(/~[017]/g, (escape) => ESCAPES.get(escape) ?? escape);

const isModifier = (word: string): word is Modifier => ['prev', 'next', 'before', 'after'].includes(word);

/** Splits a path such as `/instance_groups/name=web/azs?/-`. A `?` makes its step and all later ones optional. */
export function parsePath(path: string, origin: Origin): Step[] {
  if (path === '' || path === '/') return [];
  if (!path.startsWith('/')) reject(origin, `the path ${path} has to start with /`);
  let optional = false;
  let walked = '';
  return path
    .slice(1)
    .split('/')
    .map((segment): Step => {
      const [head = '', ...modifiers] = segment.split(':');
      if (!modifiers.every(isModifier)) {
        reject(
          origin,
          `in the path ${path}, what follows a colon has to be prev, next, before or after. Write a colon in a name as ~7`,
        );
      }
      optional ||= head.endsWith('?');
      const word = head.replace(/\?$/, '');
      const common = { path: (walked += `/${segment}`), optional, modifiers };
      const equals = word.indexOf('=');
      if (/^-?\d+$/.test(word)) return { ...common, kind: 'index', index: Number(word) };
      if (equals > 0)
        return {
          ...common,
          kind: 'match',
          key: unescaped(word.slice(0, equals)),
          value: unescaped(word.slice(equals + 1)),
        };
      if (modifiers.length > 0)
        reject(origin, `in the path ${path}, :${modifiers.join(':')} can only follow an index or name=value`);
      return word === '-' ? { ...common, kind: 'end' } : { ...common, kind: 'key', key: unescaped(word) };
    });
}
