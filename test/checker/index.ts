import type { Evidence } from './evidence';
import { History } from './history';
import { mishandledCommands, unconfirmedWork } from './promises/commands';
import { lostData, mistreatedDisks } from './promises/disks';
import { brokenFloors } from './promises/floor';
import { restlessness, unrebuildable } from './promises/rest';
import { brokenAffinity, overloadedHosts, sharedAddresses } from './promises/sharing';
import { endlessRetries, unaskedStops, unprotectedDisks } from './rules/instances';
import { strayedGuests } from './rules/migrations';
import { earlyDrops, earlySwaps, harmfulChecks, misjudgedVms, unreleasedSpecs } from './rules/rollouts';

/* It shares no code with the product, or it would share its mistakes. ESLint holds it to that. */

export type { Command, Disturbance, Evidence, Listing, Progress, Request } from './evidence';
export type { WrittenConfig, WrittenManifest } from './written';

/** The promises of docs/architecture.md, and then the rules that they do not cover. */
const CHECKS: Record<string, (history: History) => string[]> = {
  'promise 1': overloadedHosts,
  'promise 2': brokenAffinity,
  'promise 3': brokenFloors,
  'promise 4': mistreatedDisks,
  'promise 5': sharedAddresses,
  'promise 6': mishandledCommands,
  'promise 7': restlessness,
  'promise 8': unrebuildable,
  'promise 9': lostData,
  'promise 10': unconfirmedWork,
  'released spec': unreleasedSpecs,
  'blue/green': earlySwaps,
  'dropped group': earlyDrops,
  'changed check': harmfulChecks,
  verdicts: misjudgedVms,
  'unasked stop': unaskedStops,
  protect_disks: unprotectedDisks,
  'back-off': endlessRetries,
  migration: strayedGuests,
};

function faultsOf(evidence: Evidence, except?: unknown): string[] {
  const history = new History(evidence);
  return Object.entries(CHECKS).flatMap(([name, check]) =>
    check === except ? [] : check(history).map((fault) => `${name}: ${fault}`),
  );
}

/** Every level of test ends with this. An empty list means that all held. */
export const brokenPromises = (evidence: Evidence): string[] => faultsOf(evidence);

/** Those that hold at every moment. Promise 7 is about where it all comes to rest. */
export const brokenSoFar = (evidence: Evidence): string[] => faultsOf(evidence, restlessness);
