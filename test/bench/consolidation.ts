import { planConsolidation } from '@billet/fleet';
import { firstFitDecreasing, judge, randomFleet } from './random-fleet';
import { table } from './report';

function compare(hosts: number, fleets: number): (string | number)[] {
  const sums = { within: 0, worst: 0, ours: 0, theirs: 0, moves: 0, theirMoves: 0, vms: 0, ms: 0 };
  for (let seed = 1; seed <= fleets; seed++) {
    const fleet = randomFleet(seed, hosts);
    const began = performance.now();
    const plan = planConsolidation(fleet, { immovable: [], migratable: [] });
    sums.ms += performance.now() - began;
    const targets = new Map(plan.moves.map(({ vm, to }) => [vm, to]));
    const ours = judge(fleet, (vm) => targets.get(vm));
    if (ours.faults.length > 0) throw new Error(`seed ${seed}: ${ours.faults.join('; ')}`);
    const theirs = firstFitDecreasing(fleet) ?? { free: 0, moves: 0 };
    const short = theirs.free - ours.free;
    sums.within += Number(short <= Math.max(1, 0.05 * theirs.free));
    sums.worst = Math.max(sums.worst, short);
    sums.ours += ours.free;
    sums.theirs += theirs.free;
    sums.moves += ours.moves;
    sums.theirMoves += theirs.moves;
    sums.vms += fleet.claims.size;
  }
  const percent = (moves: number): string => `${Math.round((100 * moves) / sums.vms)}%`;
  return [
    hosts,
    `${sums.within} of ${fleets}`,
    sums.worst,
    sums.ours / sums.theirs,
    percent(sums.moves),
    percent(sums.theirMoves),
    sums.ms / fleets / 1000,
  ];
}

export function consolidation(): void {
  table(
    'Consolidation, beside first-fit-decreasing from scratch',
    [
      'Hosts',
      'Fleets within one host or 5%',
      'Most hosts short',
      'Hosts freed, as a ratio',
      'VMs moved',
      'VMs that it moves',
      'Seconds to plan',
    ],
    [compare(12, 200), compare(40, 200), compare(200, 50), compare(1000, 10)],
  );
}
