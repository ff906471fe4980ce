import type { Body, InstanceFailure, SnapshotReason, Task } from '@billet/contracts';
import type { ReconcileContext } from '../reconcile/context';
import { backoffMs } from '../rollout/backoff';
import type { Progress } from '../rollout/successor';
import { isRetiring } from '../state/instance-intent';
import { isStalled } from '../state/migration';
import { type Instance, labelOf, vmsOf } from '../state/state';
import { isGrowing, isOrderedOn, isStopping, isUnknown, type Vm } from '../state/vm';

/*
 * When an instance's disk gets a snapshot: on a command, on its group's schedule, and before an update. Only the last
 * holds anything up. Any other gives way on its host to whatever happens to the VM, and fails.
 */

const openTasksAmong = ({ state }: ReconcileContext, ids: readonly (string | null)[]): Task[] =>
  ids.flatMap((id) => state.tasks.get(id ?? '') ?? []).filter(({ endedAt }) => endedAt === null);

function request(context: ReconcileContext, instance: Instance, disk: string, reason: SnapshotReason): 'acted' {
  const { wanted } = instance.snapshots;
  const { schedule, hook } = instance.group.spec.snapshots ?? {};
  const terms = {
    reason,
    ...(reason === 'schedule' && { keep: schedule?.keep }),
    ...(reason === 'manual' && wanted.some(({ full }) => full) && { full: true as const }),
    ...(hook && { hook }),
  };
  const event = {
    type: 'SnapshotRequested',
    instance: instance.id,
    snapshot: context.newId('snapshot'),
    disk,
    terms,
  } as const;
  if (reason === 'before-update') context.recordOn(instance, event);
  else
    context.recordAside(
      instance,
      event,
      reason === 'manual'
        ? openTasksAmong(
            context,
            wanted.map(({ task }) => task),
          )[0]
        : undefined,
    );
  return 'acted';
}

/** Ends the snapshot that is being taken or, with a null id, the wish for one. The tasks' events come first. */
function end(context: ReconcileContext, instance: Instance, snapshot: string | null, error: string | null): 'acted' {
  const { wanted, taking } = instance.snapshots;
  const tasks = openTasksAmong(context, snapshot === null ? wanted.map(({ task }) => task) : (taking?.tasks ?? []));
  for (const task of tasks) {
    if (error === null || task.failure) continue;
    const failure = { code: 'not-snapshotted', instance: labelOf(instance), error, beforeUpdate: false } as const;
    context.record({ type: 'TaskFaltered', id: task.id, failure }, task);
  }
  const event = { type: 'SnapshotEnded', instance: instance.id, snapshot, error } as const;
  if (snapshot !== null && taking?.terms.reason === 'before-update') context.recordOn(instance, event);
  else context.recordAside(instance, event, tasks[0]);
  return 'acted';
}

export function takeSnapshotAnswer(context: ReconcileContext, { snapshotted = [] }: Body<'answer'>): void {
  for (const { id, instance: owner, error } of snapshotted) {
    const instance = context.state.instances.get(owner);
    if (instance?.snapshots.taking?.id === id) end(context, instance, id, error);
  }
}

/** Whether the instance's host is about to open, close, move or grow its disk, which would interrupt a snapshot. */
function isChanging(instance: Instance): boolean {
  const { vm, next, migrations } = instance;
  if (vmsOf(instance).some(isUnknown)) return false;
  const boots = isOrderedOn(vm) && vm?.health.status === 'starting';
  // A stalled migration may wait for a dead host for good, and the disk must not go without snapshots meanwhile.
  const migrates = !migrations.every(isStalled);
  return next !== null || migrates || isGrowing(vm) || boots || vmsOf(instance).some(isStopping);
}

/** When the schedule next wants a snapshot. A disk that has none gets its first at once. */
function dueAt({ disk, snapshots: { scheduled, failing } }: Instance, everyMs: number): number {
  if (failing) return failing.at + Math.min(everyMs, backoffMs(failing.count + 1));
  return scheduled && scheduled.disk === disk?.id ? scheduled.at + everyMs : 0;
}

export function advanceSnapshots(context: ReconcileContext, instance: Instance): 'acted' | null {
  const { disk, group, snapshots } = instance;
  const schedule = context.pace.skipsSchedules ? null : group.spec.snapshots?.schedule;
  const { taking, wanted } = snapshots;
  if (!taking && wanted.length === 0 && !schedule) return null;
  if (!disk || (isRetiring(instance) && !instance.vm)) {
    if (!taking && wanted.length === 0) return null;
    return end(context, instance, taking?.id ?? null, 'the instance gave up its disk first');
  }
  if (taking || isChanging(instance)) return null;
  if (wanted.length > 0) return request(context, instance, disk.id, 'manual');
  // A disk that is about to be replaced is often a damaged one, and its snapshots would push good ones beyond `keep`.
  if (!schedule || instance.attach || isRetiring(instance)) return null;
  return context.reached(instance, dueAt(instance, schedule.everyMs))
    ? request(context, instance, disk.id, 'schedule')
    : null;
}

/** Holds an update's successor back until the disk has its snapshot. Null once it has, or if it needs none. */
export function awaitSnapshot(context: ReconcileContext, vm: Vm): Progress | InstanceFailure | null {
  const { instance } = vm;
  const { disk, group, snapshots } = instance;
  if (vm.why !== 'update' || !disk || !group.spec.snapshots?.beforeUpdate || instance.attach) return null;
  const { beforeUpdate: last, taking } = snapshots;
  if (last?.outcome === 'taken' && last.specRevision === context.state.specRevision) return null;
  if (last?.outcome === 'failed' && last.vm === vm.id)
    return { code: 'not-snapshotted', instance: labelOf(instance), error: last.error, beforeUpdate: true };
  // It comes as late as it can, so that little is written between it and the stop.
  return taking || vm.life.phase !== 'created' ? 'busy' : request(context, instance, disk.id, 'before-update');
}

const NAMED_IN_OUTCOME = 20;

/** At the end of a rollback, names the snapshots from before the updates that it has undone. Returns the first few. */
export function recallSnapshots(context: ReconcileContext, task: Task): { instance: string; snapshot: string }[] {
  const { restoring, instances } = context.state;
  const recalled = [...(restoring === null ? [] : instances.values())].flatMap((instance) => {
    const { beforeUpdate: last } = instance.snapshots;
    if (last?.outcome !== 'taken' || last.specRevision <= (restoring ?? 0) || last.disk !== instance.disk?.id)
      return [];
    context.record({ type: 'DiskKept', instance: instance.id, snapshot: last.snapshot }, task, labelOf(instance));
    return { instance: labelOf(instance), snapshot: last.snapshot };
  });
  return recalled.slice(0, NAMED_IN_OUTCOME);
}
