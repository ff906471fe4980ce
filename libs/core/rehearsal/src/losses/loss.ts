import {
  type BudgetView,
  byName,
  type FleetCopy,
  groupBy,
  type GroupLoss,
  hashOf,
  type Loss,
  marginOf,
  type WhyDown,
} from '@billet/contracts';
import {
  type Deployment,
  inListOrder,
  type Instance,
  instanceView,
  isServing,
  labelOf,
  shouldRun,
  standingObstacleToHealing,
  vmsToHeal,
} from '@billet/deployment';
import { outageOf } from '@billet/fleet';
import type { Rehearsal } from '../harness/rehearsal';
import { runStage, setStage } from '../harness/stage';

export interface LossTerms {
  readonly hosts: readonly string[];
  /** Whether the scheduler has a fence command. */
  readonly fences: boolean;
  readonly now: number;
}

export type Healing = Pick<Loss, 'recovers' | 'holds_back' | 'groups'>;

function cutPower(rehearsal: Rehearsal, hosts: readonly string[]): void {
  for (const host of hosts) rehearsal.hosts.get(host)?.losePower();
  const silent = hosts.map((name) => ({ name, order: Number.MAX_SAFE_INTEGER }));
  rehearsal.send({ kind: 'hostVerdicts', body: { heard: [], silent } });
  rehearsal.clock.runUntil(() => true, rehearsal.clock.now);
}

/** The command calls the silent hosts lost at once, as their timeout would. */
function writeOff({ scheduler }: Rehearsal): void {
  const head = { id: 'what-if', actor: 'plan', digest: hashOf('what-if'), description: 'what-if' };
  scheduler.give({ kind: 'command', body: { type: 'healing', on: true, force: true, ...head } });
}

function fence({ scheduler }: Rehearsal, hosts: readonly string[]): void {
  for (const host of hosts) {
    const since = scheduler.core.state.hosts.get(host)?.since ?? 0;
    scheduler.give({ kind: 'fence', body: { host, since, error: null } });
  }
}

function obstacleOf(state: Deployment, instance: Instance, fences: boolean, darkZones: ReadonlySet<string>): WhyDown {
  const standing = standingObstacleToHealing(state, instance, fences);
  if (standing) return standing;
  if (instance.group.spec.azs.every((az) => darkZones.has(az))) return { kind: 'only-zone' };
  const { failure } = instance;
  // The conductor cannot know that the old VM is down.
  if (failure)
    return { kind: 'failed', failure: 'oldVmRunning' in failure ? { ...failure, oldVmRunning: false } : failure };
  return { kind: 'waits', detail: instanceView(state, instance).detail };
}

/** The zones of which every host is lost, and that have several. */
export const darkZonesOf = ({ hosts }: FleetCopy, lost: readonly string[]): Set<string> =>
  new Set(
    [...groupBy(hosts, ({ facts }) => facts.az)].flatMap(([az, zone]) =>
      zone.length > 1 && zone.every(({ facts }) => lost.includes(facts.name)) ? az : [],
    ),
  );

/** Takes hosts away, and lets the services heal. It changes the states that it is given, so pass copies. */
export function rehearseLoss(
  states: readonly Deployment[],
  fleet: FleetCopy,
  { hosts, fences, now }: LossTerms,
): Healing {
  const lost = new Set(hosts);
  const hit = new Map(
    states.map((state) => [
      state,
      vmsToHeal(state).flatMap(({ host, instance }) => (lost.has(host ?? '') ? instance : [])),
    ]),
  );
  const isDown = (instance: Instance): boolean => shouldRun(instance) && !isServing(instance);
  const isHealed = (): boolean => [...hit.values()].every((instances) => !instances.some(isDown));

  const stage = setStage(
    states,
    fleet,
    now,
    states.reduce((sum, { instances }) => sum + instances.size, 0),
  );
  const { rehearsal } = stage;
  const budgets = (): Map<string, BudgetView> =>
    new Map(
      states.flatMap(({ name }) =>
        rehearsal
          .conductor(name)
          .core.budgets()
          .map((one) => [`${name}/${one.group}`, one] as const),
      ),
    );
  const before = budgets();
  cutPower(rehearsal, hosts);
  const atLoss = budgets();
  const holdsBack = fleet.healing && outageOf(rehearsal.scheduler.core.state) !== null;
  if (fleet.healing) writeOff(rehearsal);
  if (!runStage(stage, isHealed) && fences) {
    fence(rehearsal, hosts);
    runStage(stage, isHealed);
  }
  const after = budgets();

  const darkZones = darkZonesOf(fleet, hosts);
  const groups = [...hit].flatMap(([state, instances]) =>
    Array.from(groupBy(instances.sort(inListOrder), ({ group }) => group.name)).flatMap(
      ([group, members]): GroupLoss | [] => {
        const key = `${state.name}/${group}`;
        const lowest = atLoss.get(key);
        if (!lowest) return [];
        return {
          ...{ deployment: state.name, group, wanted: lowest.wanted, floor: lowest.floor },
          healthy_before: before.get(key)?.healthy ?? 0,
          lowest_healthy: lowest.healthy,
          healthy_after: after.get(key)?.healthy ?? 0,
          under_floor: marginOf(lowest) < 0,
          stays_down: members
            .filter(isDown)
            .map((one) => ({ instance: labelOf(one), why: obstacleOf(state, one, fences, darkZones) })),
        };
      },
    ),
  );
  return {
    recovers: groups.every(({ stays_down: down }) => down.length === 0),
    holds_back: holdsBack,
    groups: groups.sort((a, b) => byName(a.deployment, b.deployment)),
  };
}
