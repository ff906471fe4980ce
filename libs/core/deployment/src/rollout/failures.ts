import type { Failure, Sequel, InstanceFailure, Task, Why } from '@billet/contracts';
import { backoffMs, failuresInARow } from './backoff';
import { isEvicting, isEviction } from '../gate/evictions';
import { roundedUp } from '../gate/floor';
import { isRemovedByDeploy, isLeaving, isOutgoing } from '../state/instance-intent';
import { covers, taskOn } from '../tasks/task-scope';
import { keepsAttach } from '../commands/reattach';
import { waitsForSwap } from './released-spec';
import { isHalted, isRolling, isRollout, rolloutsOf } from '../state/rollout-state';
import { canBeReinstated, type Deployment, type Group, type Instance, isProtected } from '../state/state';
import type { ReconcileContext } from '../reconcile/context';
import { hasFailed, isOrderedOn, isProven } from '../state/vm';

/* Handles an instance's failure: when it is retried, and which tasks fail with it. */

/** What has failed: the instance's VM or its successor, its VM in a blue/green update's new set, or its new settings. */
type Subject = 'instance' | 'green-vm' | 'settings';

/**
 * Whether the failed VM was only kept running until its replacement. Its failure then says nothing about the rollout.
 */
const isUpkeep = (state: Deployment, instance: Instance, subject: Subject): boolean =>
  subject === 'instance' && (isOutgoing(instance) || waitsForSwap(state, instance));

/** A failed `scale` leaves the group at the size that it had, so that its floor stays within reach. */
function undoScale(context: ReconcileContext, group: Group, task: Task): void {
  if (!group.scaled) return;
  const { from, since } = group.scaled;
  const added = [...group.instances].filter((one) => one.since >= since && !isLeaving(one));
  // The added instances are removed by name, since the rules of scale-in could pick an older one and orphan its disk.
  for (const one of group.count > from ? added : [])
    if (!isProtected(one)) context.recordOn(one, { type: 'InstanceRetired', instance: one.id, why: 'withdrawn' });
  const remaining = [...group.instances].filter((one) => !isLeaving(one) || canBeReinstated(one));
  const kept = remaining.filter((one) => !isLeaving(one));
  const count = Math.max(Math.min(from, remaining.length), kept.some(isProtected) ? kept.length : 0);
  if (count !== group.count) context.record({ type: 'GroupScaled', group: group.name, count }, task);
}

/** Whether `min_successful_percent` of the instances in the update can still succeed without this one. */
function tolerates(state: Deployment, instance: Instance, { code }: Failure, subject: Subject): boolean {
  // A tolerated instance is healed afterwards, which would replace a good VM only because of a bad setting.
  if (subject === 'settings' || isUpkeep(state, instance, subject)) return false;
  const { inUpdate, tolerated, spec } = instance.group;
  if (!isRolling(state) || !inUpdate?.has(instance) || (code !== 'unhealthy' && code !== 'hosts-failed')) return false;
  const needed = roundedUp({ value: spec.update.minSuccessfulPercent, percent: true }, inUpdate.size);
  return inUpdate.size - tolerated.size - Number(!tolerated.has(instance)) >= needed;
}

/**
 * Whether the failure fails the rollout. That of an instance outside the update does too, except in a rollback or
 * during another task's work on it.
 */
function failsRollout(state: Deployment, instance: Instance, { code }: Failure, subject: Subject): boolean {
  if (isUpkeep(state, instance, subject)) return false;
  if (subject !== 'instance' && instance.proven) return true;
  if (instance.group.inUpdate?.has(instance) || isRemovedByDeploy(instance)) return true;
  const othersWork =
    taskOn(
      state,
      instance.group,
      (task) => !isRollout(task) && !task.failure && (task.only ?? instance.id) === instance.id,
    ) !== undefined;
  return state.restoring === null && (code === 'unhealthy' || !othersWork);
}

function followUpTo(state: Deployment, task: Task, { spec }: Group, failure: Failure): Sequel | undefined {
  if (task.sequel?.step === 'rolling-back') return { step: 'rollback-failed', revision: task.sequel.revision, failure };
  // A rollback that fails is not rolled back in turn.
  if (state.restoring !== null) return undefined;
  if (spec.update.onFailure === 'pause') return { step: 'paused' };
  const revision = state.restorable.at(-1)?.revision;
  return revision === undefined || revision === state.specRevision ? undefined : { step: 'rolling-back', revision };
}

function nextTry({ state, now }: ReconcileContext, instance: Instance, tolerated: boolean): number | null {
  const { group, proven, vm } = instance;
  // A newly tolerated instance is retried at once: the rollout may need it back on its old spec to stay above the
  // floor.
  if (tolerated && !group.tolerated.has(instance)) return now;
  const kept =
    group.spec.update.onFailure === 'pause' && state.restoring === null && (isRolling(state) || isHalted(state));
  if (kept && !tolerated && vm && hasFailed(vm) && !isProven(vm) && vm.why !== 'heal') return null;
  // An instance that was never healthy has no good spec to be healed on. It waits for the next command.
  return proven || group.tolerated.has(instance) ? now + backoffMs(failuresInARow(instance) + 1) : null;
}

/** Marks the tasks that needed the instance as failed, and returns them. */
function failTasks(context: ReconcileContext, instance: Instance, failure: Failure, subject: Subject): Task[] {
  const { state } = context;
  const { group } = instance;
  const rollouts = !isHalted(state) && failsRollout(state, instance, failure, subject) ? rolloutsOf(state) : [];
  const undone = rollouts.some((task) => followUpTo(state, task, group, failure)?.step === 'rolling-back');
  // An eviction that a rollout overtook is carried out after the rollback.
  const needsIt = (task: Task): boolean =>
    task.only === null ? task.group !== null && covers(task, group) : task.only === instance.id && !undone;
  const others = [...state.openTasks].filter((task) => !task.failure && needsIt(task));
  for (const task of [...rollouts, ...others]) {
    const sequel = isRollout(task) ? followUpTo(state, task, group, failure) : undefined;
    context.record(
      { type: 'TaskFaltered', id: task.id, failure: task.failure ?? failure, ...(sequel && { sequel }) },
      task,
    );
  }
  return [...rollouts, ...others];
}

interface Circumstances {
  /** What was being done to the instance. */
  readonly why?: Why;
  readonly subject?: Subject;
  readonly dispose?: () => void;
}

/** Fails the open tasks that name the instance and pass the test. */
export function failTasksOn(
  context: ReconcileContext,
  instance: Instance,
  test: (task: Task) => boolean,
  failure: Failure,
): void {
  for (const task of context.state.openTasks)
    if (task.only === instance.id && !task.failure && test(task))
      context.record({ type: 'TaskFaltered', id: task.id, failure }, task);
}

/**
 * Records a failed eviction. The instance keeps its VM and is not marked as failed. Only the task that wanted it moved
 * fails.
 */
function blockEviction(
  context: ReconcileContext,
  instance: Instance,
  failure: InstanceFailure,
  dispose?: () => void,
): void {
  const { state, now } = context;
  failTasksOn(context, instance, isEvicting, failure);
  dispose?.();
  const cancelled = failure.code === 'not-migrated' && failure.obstacle.kind === 'cancelled';
  const retryAt =
    !cancelled && state.drains.get(instance.vm?.host ?? '')?.task ? now + backoffMs(instance.evictionTries + 1) : null;
  context.recordOn(instance, { type: 'EvictionBlocked', instance: instance.id, failure, retryAt });
}

/**
 * Records the instance's failure, and fails the tasks that needed it. The instance is left alone until its next retry.
 * `dispose` cleans up the VM that failed. The tasks' events come first, so that no task can succeed if only the first
 * part of this decision is stored.
 */
export function fail(
  context: ReconcileContext,
  instance: Instance,
  failure: InstanceFailure,
  { why = instance.inFlight?.why, subject = 'instance', dispose }: Circumstances = {},
): void {
  if (why && isEviction(why) && isOrderedOn(instance.vm)) return blockEviction(context, instance, failure, dispose);
  const tolerated = !instance.inFlight?.canary && tolerates(context.state, instance, failure, subject);
  const tasks = tolerated ? [] : failTasks(context, instance, failure, subject);
  dispose?.();
  const retryAt = nextTry(context, instance, tolerated);
  const { id, group } = instance;
  context.recordOn(instance, {
    type: 'InstanceFailed',
    instance: id,
    failure,
    retryAt,
    ...(tolerated && { tolerated }),
    ...(keepsAttach(context.state, instance, failure) && { keepsAttach: true }),
  });
  for (const task of tasks) if (task.command === 'scale') undoScale(context, group, task);
  if (tasks.length > 0) context.workQueue.touchAll();
}
