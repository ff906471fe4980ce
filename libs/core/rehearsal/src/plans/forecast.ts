import { bug, byName, type EventOf, type FleetCopy, hashOf, type Plan, refused, type Task } from '@billet/contracts';
import { type Deployment, deploymentView, type PreparedCommand } from '@billet/deployment';
import { diskViews, type Fleet } from '@billet/fleet';
import type { JournalEntry } from '@billet/host';
import { newDisksOf, orphanedIn, orphanedLater, snapshotsIn } from './disk-changes';
import { workInProgress } from './ongoing';
import { isInScope, ownsDeployment } from './scope';
import { isAtRest, runStage, setStage } from '../harness/stage';
import { summarize, reconfiguredIn, stepsOf } from './steps';
import { instanceChangesIn } from './instance-changes';
import { groupsOver, peakOver } from './tallies';

type Words = 'error' | 'loss_warning' | 'diff' | 'notes' | 'warnings';

/** A plan, without its remedies, its diff and its wording. */
export type Forecast = Required<Omit<Plan, Words | 'fits' | 'remedies' | 'remedies_together' | 'confirmation'>> & {
  /** The hashes of the deployed manifest, before the command and after it. */
  readonly manifests: { readonly before: string | null; readonly after: string | null };
  /** A hash of the manifest and the launch specs that the deployment ends on. */
  readonly spec: string;
};

/** How many instances the rehearsal may touch. */
function sizeOf(states: readonly Deployment[], command: PreparedCommand, restorable: Deployment['restorable']): number {
  return ('spec' in command ? [command] : restorable)
    .flatMap(({ spec }) => spec.groups)
    .reduce(
      (sum, { instances, autoscale }) => sum + Math.max(instances, autoscale?.min ?? 0) + 1,
      states.reduce((sum, { instances }) => sum + instances.size, 'count' in command ? command.count : 0),
    );
}

function endingOf(state: Deployment, task: Task, command: PreparedCommand): Pick<Forecast, 'outcome' | 'failure'> {
  const { endedAt, failure, firstVersion, lastVersion } = task;
  if (endedAt !== null && !failure) return { outcome: 'done', failure };
  if (failure) return { outcome: lastVersion === firstVersion + 1 ? 'refused' : 'fails', failure };
  const awaited =
    deploymentView(state).rollout === 'paused'
      ? 'the paused rollout to be resumed'
      : 'a host that has stopped answering';
  return { outcome: 'waits', failure: refused(`The ${command.type} would wait for ${awaited}.`) };
}

function keptCountsIn(declared: EventOf<'RevisionDeclared'> | undefined): Plan['kept_counts'] {
  const counts = new Map(declared?.counts);
  return (declared?.spec.groups ?? []).flatMap(({ name: group, instances: manifest, autoscale }) => {
    const count = counts.get(group) ?? manifest;
    return count === manifest ? [] : { group, count, manifest, set_by: autoscale ? 'autoscale' : 'scale' };
  });
}

/**
 * Finds what a command would do, by rehearsing it. `neighbours` are the other deployments that a running drain moves,
 * which compete for room. It changes the states that it is given, so pass copies. `onEnd` is given the fleet as the
 * command leaves it.
 */
export function forecast(
  state: Deployment,
  fleet: FleetCopy,
  command: PreparedCommand,
  now: number,
  neighbours: readonly Deployment[] = [],
  onEnd?: (fleet: Fleet) => void,
): Forecast {
  const { name, revision, manifest } = state;
  const states = [state, ...neighbours];
  const before = summarize(state);
  const owners = new Map(Array.from(state.vms, ([id, { instance }]) => [id, instance.id]));
  const ongoing = workInProgress([state], fleet);
  const restorable = command.type === 'rollback' ? [...state.restorable] : [];
  const stage = setStage(states, fleet, now, sizeOf(states, command, restorable));
  const { rehearsal } = stage;
  const disks = diskViews(rehearsal.scheduler.core.state);
  state.restorable.push(...restorable);
  if (command.handsTo) rehearsal.scheduler.core.state.teams.set(name, command.handsTo);

  rehearsal.conductor(name).give({ kind: 'command', body: command });
  runStage(stage, () => state.tasks.get(command.id)?.endedAt != null);
  const ending = endingOf(state, state.tasks.get(command.id) ?? bug('the rehearsal took no task'), command);
  // No task waits for a drain, and a plan that ended in the middle of one would count its instances as down.
  if (ending.outcome === 'done' && fleet.drains?.length) runStage(stage, () => isAtRest(stage));

  onEnd?.(rehearsal.scheduler.core.state);
  const events = ending.outcome === 'refused' ? [] : (stage.events.get(name) ?? []);
  const instanceChanges = instanceChangesIn(events, owners).filter((change) => isInScope(command, change));
  const declared = events.find((event) => event.type === 'RevisionDeclared');
  const own = new Set(instanceChanges.map(({ id }) => id));
  const ofThisOne = (entries: readonly JournalEntry[]): JournalEntry[] =>
    entries.filter(({ deployment }) => deployment === name);
  const [opening, journal] = [ofThisOne(stage.opening), ofThisOne(stage.journal)];
  return {
    deployment: name,
    command: command.type,
    revision,
    restores: declared?.restores?.revision ?? null,
    ...ending,
    steps: stepsOf(instanceChanges, before, state),
    groups: groupsOver(state, opening, journal),
    peak: peakOver(opening, journal),
    orphaned_disks: [
      ...orphanedIn(events, before, disks, (id) => ownsDeployment(command.type) || own.has(id)),
      ...orphanedLater(instanceChanges, before, state),
    ].sort((a, b) => byName(a.instance, b.instance)),
    ...newDisksOf(instanceChanges, state, disks),
    ...snapshotsIn(events),
    reconfigured: ownsDeployment(command.type) ? reconfiguredIn(events, before, state) : [],
    kept_counts: keptCountsIn(declared),
    in_progress: ongoing,
    manifests: { before: manifest, after: state.manifest },
    spec: hashOf([state.manifest, state.spec.groups.map(({ launch }) => launch.hash)]),
  };
}
