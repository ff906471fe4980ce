import { play } from './play';
import type { Scenario } from './scenario';

/** What may be left out of a scenario, or of one of its steps, and still leave it whole. */
const OPTIONAL = new Set([
  'loss',
  'leaveDead',
  'leavePaused',
  'thenMs',
  'force',
  'reattach',
  'hard',
  'moveDisks',
  'freshDisk',
  'disks',
  'wholeZone',
  'revision',
  'az',
  'ram',
]);
const LISTS = new Set(['steps', 'edits', 'nodes']);

/** Each copy of the value that lacks one item of a list, or one optional field. Those that lack the most come first. */
function* simpler(value: unknown, key = ''): Generator<unknown> {
  if (Array.isArray(value)) {
    if (!LISTS.has(key)) return;
    for (let i = value.length - 1; i >= 0; i--) yield value.toSpliced(i, 1);
    for (const [i, item] of value.entries()) for (const one of simpler(item)) yield value.with(i, one);
  } else if (typeof value === 'object' && value !== null) {
    const entries = Object.entries(value);
    for (const [name, field] of entries)
      if (OPTIONAL.has(name) && field !== undefined) yield { ...value, [name]: undefined };
    for (const [name, field] of entries) for (const one of simpler(field, name)) yield { ...value, [name]: one };
  }
}

/** A fault's words, without the names and numbers that differ from run to run. */
const kindOf = (fault: string) => fault.replaceAll(/\S*[\d/]\S*/g, (word, at) => (at < 10 ? word : '_'));

/** The scenario with all left out that the first fault with `match` in it can do without. */
export async function shrink(scenario: Scenario, match: string): Promise<Scenario> {
  const fault = (await play(scenario)).broken.find((one) => one.includes(match));
  if (fault === undefined) return scenario;
  const stillFails = async (one: Scenario) => (await play(one)).broken.some((it) => kindOf(it) === kindOf(fault));
  for (let shrunk = true; shrunk;) {
    shrunk = false;
    for (let tried = 0, candidates = [...simpler(scenario)] as Scenario[]; tried < candidates.length;)
      if (await stillFails(candidates[tried]!)) {
        [scenario, shrunk] = [candidates[tried]!, true];
        candidates = [...simpler(scenario)] as Scenario[];
      } else tried++;
  }
  return scenario;
}
