import type { Origin } from '../document/tree';
import type { Reader } from '../schema/reader';

/**
 * Warns of variables that have no value. Call it after the document has been read, when any that is left is in a place
 * that Billet ignores.
 */
export function warnOfUnset(reader: Reader, unset: Iterable<readonly [string, Origin]>): void {
  const all = [...unset];
  const [first] = all;
  if (!first) return;
  const names = all.map(([name]) => `((${name}))`).join(', ');
  reader.warnAt(first[1], `no value was given for ${names}. Billet goes on without ${all.length > 1 ? 'them' : 'it'}`);
}
