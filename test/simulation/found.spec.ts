import { readFileSync } from 'node:fs';
import { play } from './faults/play';
import type { Scenario } from './faults/scenario';

/* Scenarios in which the simulation found a bug, as `--shrink` gave them. Unlike a seed, they outlast a change to the draw. */

const FOUND: { name: string; scenario: Scenario }[] = JSON.parse(readFileSync('test/simulation/found.json', 'utf8'));

it.each(FOUND)('keeps the promises when $name', async ({ scenario }) =>
  expect((await play(scenario)).broken).toEqual([]),
);
