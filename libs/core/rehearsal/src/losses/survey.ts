import { byName, canonical, groupBy, type GroupSpec } from '@billet/contracts';
import {
  type Deployment,
  floorOf,
  type Group,
  isServing,
  shouldRun,
  standingObstacleToHealing,
  successorOnLoss,
  type Vm,
  vmsToHeal,
} from '@billet/deployment';
import { type Fleet, LossTrial } from '@billet/fleet';

/*
 * A quick look at the loss of every host in turn. It runs the scheduler's allocator on the requests that healing would
 * make, and no conductor, so a host costs only as much as its own VMs. It changes no deployment.
 */

interface Placed {
  readonly state: Deployment;
  readonly vm: Vm;
}

const byHost = (states: readonly Deployment[]): Map<string, Placed[]> =>
  groupBy(
    states.flatMap((state) => vmsToHeal(state).map((vm) => ({ state, vm }))),
    ({ vm }) => vm.host ?? '',
  );

/** How many of a host's VMs would not be healed at all, and how many would find no room. */
function tryLoss(
  trial: LossTrial,
  host: string,
  vms: readonly Placed[],
  fenced: boolean,
): { unhealed: number; unplaced: number } {
  const waitsForFence = ({ state, vm }: Placed): number =>
    Number(standingObstacleToHealing(state, vm.instance, false) !== null);
  const successors = vms
    .filter(({ state, vm }) => !standingObstacleToHealing(state, vm.instance, fenced))
    .sort((a, b) => waitsForFence(a) - waitsForFence(b))
    .map(({ state, vm }) => ({ of: vm.id, deployment: state.name, ...successorOnLoss(vm, fenced) }));
  return { unhealed: vms.length - successors.length, unplaced: trial.refusedOn(host, successors).length };
}

export interface Exposure {
  readonly host: string;
  readonly staysDown: number;
  readonly groupsUnderFloor: number;
  readonly vms: number;
}

/** Every host that answers and has VMs, the worst to lose first. Pass a copy of the fleet. */
export function surveyHosts(states: readonly Deployment[], fleet: Fleet, fenced: boolean): Exposure[] {
  const trial = new LossTrial(fleet, fenced);
  const spare = new Map<Group, number>();
  for (const group of states.flatMap(({ groups }) => [...groups.values()])) {
    const wanted = [...group.instances].filter(shouldRun);
    spare.set(group, wanted.filter(isServing).length - floorOf(group.spec, wanted.length, false).floor);
  }
  return [...byHost(states)]
    .filter(([host]) => fleet.hosts.get(host)?.silent === false)
    .map(([host, vms]): Exposure => {
      const { unhealed, unplaced } = tryLoss(trial, host, vms, fenced);
      const groups = [...groupBy(vms, ({ vm }) => vm.instance.group)];
      const under = groups.filter(([group, lost]) => lost.length > (spare.get(group) ?? 0));
      return { host, staysDown: unhealed + unplaced, groupsUnderFloor: under.length, vms: vms.length };
    })
    .sort(
      (a, b) =>
        b.staysDown - a.staysDown || b.groupsUnderFloor - a.groupsUnderFloor || b.vms - a.vms || byName(a.host, b.host),
    );
}

/**
 * The hosts, or those `among` some, whose VMs would not all find room elsewhere, even once the host was fenced. A fleet
 * of one host has none, since no change could mend that. Pass a copy of the fleet.
 */
export function hostsWithoutSpareRoom(
  states: readonly Deployment[],
  fleet: Fleet,
  among?: readonly string[],
): string[] {
  if (fleet.hosts.size < 2) return [];
  const trial = new LossTrial(fleet, true);
  const hosts = byHost(states);
  return (among ?? [...hosts.keys()])
    .filter((host) => fleet.hosts.get(host)?.silent === false)
    .filter((host) => tryLoss(trial, host, hosts.get(host) ?? [], true).unplaced > 0)
    .sort(byName);
}

const termsOf = ({ launch, azs, rules, heal, persistentDisk, diskPool }: GroupSpec): unknown[] => [
  ...[launch.size, launch.networks, azs, rules, heal, persistentDisk, diskPool],
];

/** All that decides how much room a deployment takes, and where. A new image does not change it. */
export const placementTermsOf = ({ groups }: Deployment): string =>
  canonical(Array.from(groups.values(), ({ count, spec }) => [count, termsOf(spec)]));
