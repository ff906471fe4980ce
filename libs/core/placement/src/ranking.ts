import { type Algorithm, byName } from '@billet/contracts';
import type { Demand } from './demand';
import type { Host } from './host';

/** How a host ranks for one demand, as of now. In each field, lower is better. */
export interface Rank {
  readonly host: Host;
  readonly failing: number;
  readonly aversion: number;
  readonly first: number;
  readonly second: number;
}

export const freeRam = (host: Host): number => host.config.limit.ram - host.used.ram;

export const sameGroup = (host: Host, { profile }: Demand): number => host.stayingVms.get(profile.group) ?? 0;

export function priorityOf(host: Host, { profile }: Demand): number {
  let priority = 0;
  for (const [group, weight] of profile.softAffinities) priority += weight * (host.stayingMembers.get(group) ?? 0);
  return priority;
}

/**
 * A host's score for the `random` algorithm: FNV-1a, then a finaliser, so that names which differ in one letter land
 * far apart.
 */
function draw(host: Host, { seed }: Demand): number {
  let hash = 0x811c9dc5;
  for (const text of [seed, host.name]) {
    for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  }
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return (hash ^ (hash >>> 16)) >>> 2;
}

interface Criterion {
  readonly score: (host: Host, demand: Demand) => number;
  readonly words: string;
}

const INDIFFERENT: Criterion = { score: () => 0, words: '' };

const CRITERIA: Record<Algorithm, readonly [Criterion, Criterion]> = {
  spread: [
    { score: sameGroup, words: 'it had the fewest VMs of the same group' },
    { score: (host) => -freeRam(host), words: 'it had the most free RAM' },
  ],
  pack: [{ score: freeRam, words: 'it had the least free RAM that fits' }, INDIFFERENT],
  'first-fit': [INDIFFERENT, INDIFFERENT],
  random: [{ score: draw, words: 'it was drawn by lot' }, INDIFFERENT],
};

export type Ranker = (host: Host, demand: Demand) => Rank;

export function rankerFor(algorithm: Algorithm): Ranker {
  const [{ score: first }, { score: second }] = CRITERIA[algorithm];
  return (host, demand) => ({
    host,
    failing: host.failing ? 1 : 0,
    aversion: 0 - priorityOf(host, demand),
    first: first(host, demand),
    second: second(host, demand),
  });
}

export const compareScores = (a: Rank, b: Rank): number =>
  a.failing - b.failing || a.aversion - b.aversion || a.first - b.first || a.second - b.second;

export const compareRanks = (a: Rank, b: Rank): number => compareScores(a, b) || byName(a.host.name, b.host.name);

export function decidingWords(algorithm: Algorithm, winner: Rank, next: Rank | undefined): string {
  if (!next) return 'it was the only host that passed';
  if (winner.failing !== next.failing) return 'the other hosts had lately failed to create VMs';
  if (winner.aversion !== next.aversion) return 'it had the highest affinity priority';
  if (winner.first !== next.first) return CRITERIA[algorithm][0].words;
  return winner.second === next.second ? 'its name sorts first among equals' : CRITERIA[algorithm][1].words;
}
