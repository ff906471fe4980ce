import type { Evidence } from './evidence';
import { brokenFloors } from './floor';
import { brokenAffinity, mistreatedDisks, overloadedHosts, sharedAddresses } from './sharing';
import { mishandledCommands, strays, unrebuildable } from './state';

export type { Evidence };

/** In the order of docs/architecture.md. */
const PROMISES = [
  overloadedHosts,
  brokenAffinity,
  brokenFloors,
  mistreatedDisks,
  sharedAddresses,
  mishandledCommands,
  strays,
  unrebuildable,
];

const faultsOf = (evidence: Evidence, except?: unknown): string[] =>
  PROMISES.flatMap((check, position) =>
    check === except ? [] : check(evidence).map((fault) => `promise ${position + 1}: ${fault}`),
  );

/** Every level of test ends with this. An empty list means that all eight promises held. */
export const brokenPromises = (evidence: Evidence): string[] => faultsOf(evidence);

/** The seven that hold at every moment. The other is about where it all comes to rest. */
export const brokenSoFar = (evidence: Evidence): string[] => faultsOf(evidence, strays);
