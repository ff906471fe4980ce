import { type FleetCopy, LIMITS, type Loss, type Query } from '@billet/contracts';
import { type Deployment, deploymentModel } from '@billet/deployment';
import { copyOfFleet, type Fleet, FLEET_MODEL, fleetFromCopy } from '@billet/fleet';
import { describeLostSpareRoom } from '@billet/narration';
import { hostsWithoutSpareRoom, placementTermsOf, whatIf } from '@billet/rehearsal';
import type { RecentStates } from '@billet/workers';
import pLimit from 'p-limit';

export interface LossJobs {
  whatIf(input: { query: Query<'whatIf'>; fences: boolean }): Promise<Loss>;
  hostsWithoutSpareRoom(input: null): Promise<string[]>;
}

const statesIn = (recent: RecentStates, names: Iterable<string>): Promise<Deployment[]> =>
  pLimit(16).map(names, (name) => recent.current(deploymentModel(name)));

const deploymentsIn = ({ claims }: FleetCopy): Set<string> => new Set(claims.map(({ deployment }) => deployment));

/** A fleet and its rehearsed deployments, as a command would leave them. The command's own deployment is the first. */
export interface Outcome {
  readonly fleet: Fleet;
  readonly states: readonly Deployment[];
}

/** A warning, if the loss of some host could be healed before the command, and could not after it. */
export async function lossWarning(
  recent: RecentStates,
  before: FleetCopy,
  after: Outcome,
): Promise<string | undefined> {
  const [changed] = after.states;
  if (!changed || after.fleet.claims.size > LIMITS.lossWarningVms) return undefined;
  if (placementTermsOf(changed) === placementTermsOf(await recent.current(deploymentModel(changed.name))))
    return undefined;
  const states = await statesIn(recent, deploymentsIn(before));
  const others = states.filter(({ name }) => !after.states.some((one) => one.name === name));
  const short = hostsWithoutSpareRoom([...after.states, ...others], after.fleet);
  if (short.length === 0) return undefined;
  const already = new Set(hostsWithoutSpareRoom(states, fleetFromCopy(before, Date.now()), short));
  const hosts = short.filter((host) => !already.has(host));
  return hosts.length > 0 ? describeLostSpareRoom(hosts) : undefined;
}

export const lossJobs = (recent: RecentStates): LossJobs => ({
  async whatIf({ query, fences }) {
    const state = await recent.current(FLEET_MODEL);
    return whatIf(query, {
      fleet: copyOfFleet(state),
      statesOf: (names) => statesIn(recent, names),
      fences,
      lastSnapshotOf: (disk) => state.snapshotsOfDisk.get(disk)?.at(-1)?.takenAt,
      now: Date.now,
    });
  },

  async hostsWithoutSpareRoom() {
    const fleet = copyOfFleet(await recent.current(FLEET_MODEL));
    return hostsWithoutSpareRoom(await statesIn(recent, deploymentsIn(fleet)), fleetFromCopy(fleet, Date.now()));
  },
});
