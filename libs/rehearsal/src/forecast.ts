import { bug, type Failure, type FleetCopy, type Plan } from '@billet/contracts';
import type { Deployment, IntentOf } from '@billet/deployment';
import { setStage } from './stage';
import { portraitOf, stepsBetween } from './steps';
import { groupsOver, orphansOver, peakOver } from './tallies';

export type Forecast = Pick<Plan, 'steps' | 'groups' | 'peak' | 'orphaned_disks'> & {
  readonly failure: Failure | null;
};

/** What a command would do, found by doing it. It uses up the state that it is given, so give it a copy. */
export function forecast(
  state: Deployment,
  fleet: FleetCopy,
  intent: IntentOf<'deploy' | 'resize' | 'scale' | 'rollback'>,
  now: number,
): Forecast {
  const before = portraitOf(state);
  const restorable = intent.type === 'rollback' ? [...state.restorable] : [];
  const size = ('spec' in intent ? [intent] : restorable)
    .flatMap(({ spec }) => spec.groups)
    .reduce(
      (sum, { instances, autoscale }) => sum + Math.max(instances, autoscale?.min ?? 0) + 1,
      before.size + ('count' in intent ? intent.count : 0),
    );
  const { rehearsal, events, opening, journal } = setStage([state], fleet, now, size);
  state.restorable.push(...restorable);
  rehearsal.conductor(state.name).give({ kind: 'command', body: intent });
  const ended = rehearsal.clock.runUntil(() => state.tasks.get(intent.id)?.endedAt != null, Infinity);
  const task = state.tasks.get(intent.id) ?? bug('the rehearsal took no task');
  const stuck: Failure = { code: 'refused', message: 'The deploy would wait for a host that has stopped answering.' };
  return {
    failure: ended ? task.failure : stuck,
    steps: stepsBetween(before, state, events),
    groups: groupsOver(state, opening, journal),
    peak: peakOver(opening, journal),
    orphaned_disks: orphansOver(before, events),
  };
}
