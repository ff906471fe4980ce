import { z } from 'zod';
import { sha256 } from '../support/hashing';
import { entry } from '../support/support';

/*
 * A confirmation is the most that a command may do: the effects of the plan that was shown, in a form small enough to
 * send back with the command. Callers treat it as opaque. It is a guard against a stale plan, and grants no right.
 *
 *   1~<VMs started>~<a fingerprint for each named effect>~<a group's fingerprint><a letter for each index>~...
 *
 * A letter is the set of things done to that index, and a number after it repeats it. So a plan that deletes 100,000
 * instances takes some 20 characters, and 6 more for each disk that it orphans.
 */

const INSTANCE_EFFECTS = ['stop', 'replace', 'delete', 'empty-disk', 'ignore-orphan'] as const;
const LETTERS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdef';
const FINGERPRINT_LENGTH = 6;
const LONGEST = 2_000_000;

export type Effect =
  /** `subject` is GROUP/INDEX, or DEPLOYMENT/GROUP/INDEX. */
  | { readonly kind: (typeof INSTANCE_EFFECTS)[number]; readonly subject: string }
  /** `subject` is the id of a disk or a VM, the name of a host, or the hash of a spec or a manifest. */
  | {
      readonly kind: 'orphan' | 'attach' | 'lose-disk' | 'stop-vm' | 'cordon' | 'roll-out' | 'override';
      readonly subject: string;
    }
  | { readonly kind: 'start'; readonly count: number };

type InstanceEffect = Extract<Effect, { kind: (typeof INSTANCE_EFFECTS)[number] }>;

export const confirmationSchema = z
  .string()
  .max(LONGEST)
  .regex(/^1~\d{1,9}~[\w~-]*$/, "must be a plan's confirmation, unchanged");

const fingerprint = (text: string): string =>
  Buffer.from(sha256(text).slice(0, 12), 'hex').toString('base64url').slice(0, FINGERPRINT_LENGTH);

const isOnInstance = (effect: Effect): effect is InstanceEffect =>
  (INSTANCE_EFFECTS as readonly string[]).includes(effect.kind);

function positionOf({ kind, subject }: InstanceEffect): { group: string; index: number; bit: number } {
  const slash = subject.lastIndexOf('/');
  const bit = 1 << INSTANCE_EFFECTS.indexOf(kind);
  return { group: subject.slice(0, slash), index: Number(subject.slice(slash + 1)), bit };
}

function runsOf(sets: readonly (number | undefined)[]): string {
  let runs = '';
  for (let first = 0, end = 1; first < sets.length; first = end++) {
    while (end < sets.length && sets[end] === sets[first]) end++;
    runs += `${LETTERS.charAt(sets[first] ?? 0)}${end - first > 1 ? end - first : ''}`;
  }
  return runs;
}

/** Expands runs into one letter for each index. It stops at `length`, so a huge count from the sender costs nothing. */
function lettersOf(runs: string, length: number): string {
  let letters = '';
  for (const [, letter = '', count] of runs.matchAll(/(\D)(\d*)/g))
    letters += letter.repeat(Math.min(Number(count || 1), length - letters.length));
  return letters;
}

export function confirmationFor(effects: readonly Effect[]): string {
  let started = 0;
  let named = '';
  const groups = new Map<string, (number | undefined)[]>();
  for (const effect of effects) {
    if (effect.kind === 'start') started += effect.count;
    else if (!isOnInstance(effect)) named += fingerprint(`${effect.kind} ${effect.subject}`);
    else {
      const { group, index, bit } = positionOf(effect);
      const sets = entry(groups, group, () => []);
      sets[index] = (sets[index] ?? 0) | bit;
    }
  }
  return ['1', started, named, ...Array.from(groups, ([group, sets]) => fingerprint(group) + runsOf(sets))].join('~');
}

/** The effects that the confirmation does not cover. */
export function unconfirmed(effects: readonly Effect[], confirmation: string): Effect[] {
  const [, started = '0', fingerprints = '', ...groups] = confirmation.split('~');
  const named = new Set(fingerprints.match(new RegExp(`.{${FINGERPRINT_LENGTH}}`, 'g')));
  const runs = new Map(groups.map((text) => [text.slice(0, FINGERPRINT_LENGTH), text.slice(FINGERPRINT_LENGTH)]));
  const lengths = new Map<string, number>();
  for (const { group, index } of effects.filter(isOnInstance).map(positionOf))
    lengths.set(group, Math.max(lengths.get(group) ?? 0, index + 1));
  const letters = new Map(
    Array.from(lengths, ([group, length]) => [group, lettersOf(runs.get(fingerprint(group)) ?? '', length)]),
  );
  return effects.filter((effect) => {
    if (effect.kind === 'start') return effect.count > Number(started);
    if (!isOnInstance(effect)) return !named.has(fingerprint(`${effect.kind} ${effect.subject}`));
    const { group, index, bit } = positionOf(effect);
    return (Math.max(0, LETTERS.indexOf(letters.get(group)?.[index] ?? 'A')) & bit) === 0;
  });
}
