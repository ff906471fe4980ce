import { closest, distance } from 'fastest-levenshtein';

const folded = (word: string): string => word.slice(0, 200).toLowerCase().replace(/[-\s]/g, '_');

/** The edit distance, in which two swapped letters count as one mistake. */
const slips = (a: string, b: string): number =>
  distance(a, b) === 2 && a.split('').sort().join() === b.split('').sort().join() ? 1 : distance(a, b);

/** The known word that this one was most likely meant to be. `sure`: the two are too close for anything else. */
export function nearMiss(word: string, known: readonly string[]): { word: string; sure: boolean } | null {
  if (known.length === 0) return null;
  const typed = folded(word);
  const best = closest(typed, known.map(folded));
  const apart = slips(typed, best);
  const original = known.find((one) => folded(one) === best) ?? best;
  if (apart <= (best.length >= 7 ? 2 : 1)) return { word: original, sure: true };
  return apart <= best.length / 2 ? { word: original, sure: false } : null;
}

/** The sentence that lists what exists, for a reference to something that does not. */
export function choicesFor(word: string, known: readonly string[]): string {
  const guess = nearMiss(word, known);
  const listed =
    known.length > 12 ? `${known.slice(0, 12).join(', ')} and ${known.length - 12} more` : known.join(', ');
  return known.length === 0
    ? 'There are none'
    : `${guess && known.length > 12 ? `Did you mean ${guess.word}? ` : ''}There are: ${listed}`;
}
