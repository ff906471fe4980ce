import { bug, byName, type FleetPlan, type FleetCopy, hashOf, type Query, Refused } from '@billet/contracts';
import { type Deployment, labelOf } from '@billet/deployment';
import { setStage } from './stage';

/** What a drain would do, found by doing it. It uses up the states that it is given, so give it copies. */
export function forecastDrain(
  states: readonly Deployment[],
  fleet: FleetCopy,
  request: Query<'drainPlan'>,
  now: number,
): FleetPlan {
  const before = states.flatMap((state) =>
    [...state.instances.values()].flatMap((instance) =>
      instance.vm?.host ? { state, instance, vm: instance.vm.id, from: instance.vm.host } : [],
    ),
  );
  const { rehearsal } = setStage(states, fleet, now, before.length);
  const { core } = rehearsal.scheduler;
  const id = 'dry-run';
  rehearsal.scheduler.give({
    kind: 'command',
    body: { ...request, type: 'drain', id, actor: 'plan', digest: hashOf(id), timeoutMs: null },
  });
  const atRest = (): boolean => [...rehearsal.conductors.values()].every((conductor) => conductor.core.idle);
  rehearsal.clock.runUntil(() => core.state.tasks.get(id)?.endedAt !== null || atRest(), Infinity);

  const { hosts, failure, endedAt } = core.state.tasks.get(id) ?? bug('the rehearsal took no task');
  if (failure?.code === 'refused') throw new Refused(failure.message);
  const drained = new Set(hosts);
  const moves = before.flatMap(({ state, instance, vm, from }) => {
    const to = instance.vm?.host;
    return drained.has(from) && to && to !== from
      ? { instance: `${state.name}/${labelOf(instance)}`, vm, from, to }
      : [];
  });
  const stragglers = [...rehearsal.drainStatuses.values()]
    .flatMap((status) => status.stragglers)
    .filter(({ host }) => drained.has(host));
  const inOrder = (a: { instance: string }, b: { instance: string }): number => byName(a.instance, b.instance);
  return {
    hosts: [...hosts],
    fits: endedAt !== null && !failure,
    moves: moves.sort(inOrder),
    stragglers: stragglers.sort(inOrder),
    stops: [],
    orphaned_disks: [],
    lost_disks: [],
    in_progress: [],
  };
}
