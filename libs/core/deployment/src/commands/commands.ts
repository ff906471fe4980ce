import { bug, canonical, type DeploymentEvent, type Task } from '@billet/contracts';
import { countsFor } from '../reconcile/counts';
import { protectionAgainst } from './disk-protection';
import { shouldRun } from '../state/instance-intent';
import { describeIntent, type Intent } from './intents';
import { reattachments } from './reattach';
import { refusalOf, withLostDisks } from './refusals';
import { restoration, rollbackTarget } from '../rollout/rollback';
import { isDriving, isPaused, rolloutsOf } from '../state/rollout-state';
import { canBeStarted } from '../reconcile/starting';
import { chosenBy, type Deployment, emptySpec, groupOf, type Instance, labelOf } from '../state/state';
import type { Turn } from '../reconcile/context';
import { faceOf } from '../views/views';

const ids = (instances: readonly Instance[]): string[] => instances.map(({ id }) => id);

/** Each command becomes a single event, so that it is stored whole or not at all. */
function eventFor(state: Deployment, intent: Exclude<Intent, { type: 'cancel' | 'access' }>): DeploymentEvent {
  switch (intent.type) {
    case 'deploy':
    case 'resize': {
      const { manifest, spec } = intent;
      const same = manifest === state.manifest && canonical(spec) === canonical(state.spec);
      const reattach = intent.type === 'deploy' ? reattachments(state, spec, intent.reattach ?? []) : [];
      return {
        type: 'RevisionDeclared',
        revision: state.revision + (same ? 0 : 1),
        manifest,
        spec,
        counts: countsFor(state, spec),
        keepsSettings: true,
        ...(reattach.length > 0 && { reattach }),
      };
    }
    case 'delete-deployment': {
      const revision = state.revision + (state.manifest === null ? 0 : 1);
      return { type: 'RevisionDeclared', revision, manifest: null, spec: emptySpec(state.name), counts: [] };
    }
    case 'rollback': {
      const target = rollbackTarget(state, intent.revision);
      return 'code' in target ? bug('no revision to return to') : restoration(state, target, intent.disks);
    }
    case 'evict':
      return { type: 'EvictionRequested', instance: chosenBy(state, intent)[0]?.id ?? '', moveDisk: intent.moveDisks };
    case 'pause':
      return { type: 'RolloutPaused' };
    case 'resume': {
      const { revision, manifest, spec } = state;
      return isPaused(state)
        ? { type: 'RolloutResumed' }
        : { type: 'RevisionDeclared', revision, manifest, spec, counts: countsFor(state, spec), keepsSettings: true };
    }
    case 'forget-balancer':
      return { type: 'BalancerLeft', backend: null, balancer: intent.balancer };
    case 'scale':
      return { type: 'GroupScaled', group: intent.group, count: intent.count };
    case 'stop': {
      // A plain stop skips a hard-stopped instance, or it would give that instance a VM again.
      const instances = chosenBy(state, intent).filter((one) => one.intent.kind !== 'detach');
      return { type: 'InstancesHeld', instances: ids(instances), hold: intent.hard ? 'detached' : 'stopped' };
    }
    case 'start': {
      const instances = chosenBy(state, intent).filter(canBeStarted);
      return { type: 'InstancesHeld', instances: ids(instances), hold: 'none' };
    }
    case 'recreate':
      if (intent.freshDisk) {
        const instances = ids(withLostDisks(state, intent));
        return { type: 'RecreateRequested', instances, freshDisks: instances };
      }
      return { type: 'RecreateRequested', instances: ids(chosenBy(state, intent).filter(shouldRun)) };
    case 'attach-disk': {
      const instance = chosenBy(state, intent)[0] ?? bug('attach-disk names no instance');
      const { id, host, size, az } = intent.disk;
      return { type: 'DiskAttachRequested', instance: instance.id, disk: { id, host, size }, copy: az !== instance.az };
    }
  }
}

/** Whether the event makes an open task's goal unreachable, as a new revision does for an earlier deploy. */
function isOvertaken(state: Deployment, task: Task, event: DeploymentEvent): boolean {
  if (event.type === 'GroupScaled') {
    return task.command === 'scale' && task.group === event.group && event.count !== groupOf(state, event.group).count;
  }
  if (event.type !== 'RevisionDeclared') return false;
  return event.revision !== state.revision && (task.group === null || event.manifest === null);
}

export function carryOut(turn: Turn, intent: Intent): void {
  const { state } = turn;
  const { id, digest } = intent;
  if (state.tasks.has(id)) return;
  const failure = refusalOf(state, intent);
  const earlier = [...state.openTasks];
  const group = 'group' in intent && intent.type !== 'resize' ? intent.group : null;
  const [evictee] = intent.type === 'evict' && !failure ? chosenBy(state, intent) : [];
  const force = 'force' in intent && intent.force;
  const description = describeIntent(state.name, intent);
  turn.record(
    {
      type: 'TaskAccepted',
      id,
      command: intent.type,
      digest,
      description,
      group,
      force,
      ...(evictee && { only: evictee.id }),
    },
    intent,
  );
  if (failure) return turn.record({ type: 'TaskEnded', id, failure }, intent);

  if (intent.type === 'access') {
    const [instance = bug('access names no instance')] = chosenBy(state, intent);
    turn.record({ type: 'VmAccessed', vm: faceOf(instance)?.id ?? '', way: intent.way }, intent, labelOf(instance));
    return turn.record({ type: 'TaskEnded', id, failure: null }, intent);
  }
  if (intent.type === 'cancel') {
    for (const task of rolloutsOf(state))
      turn.record({ type: 'TaskFaltered', id: task.id, failure: task.failure ?? { code: 'cancelled', by: id } }, task);
    return turn.agenda.touchAll();
  }

  const event = eventFor(state, intent);
  const protection = protectionAgainst(turn, event, intent);
  if (protection) return turn.record({ type: 'TaskEnded', id, failure: protection }, intent);
  for (const task of earlier) {
    // A task that has failed and is only cleaning up ends now, with its own failure, and does not wait for the new
    // work.
    const superseded = isOvertaken(state, task, event) ? ({ code: 'superseded', by: id } as const) : null;
    if (!isDriving(task) || superseded)
      turn.record({ type: 'TaskEnded', id: task.id, failure: task.failure ?? superseded }, task);
  }
  turn.record(event, intent, evictee ? labelOf(evictee) : null);
  // An eviction affects only its instance, and other tools may send thousands, so the rest are not reconciled again.
  if (evictee && earlier.every(isDriving)) turn.agenda.touch(evictee);
  else turn.agenda.touchAll();
  if (event.type === 'RevisionDeclared') turn.outbox.orderAll();
}

/**
 * Starts the automatic rollback of a failed update. The rollout halts instead if that would orphan a protected disk.
 */
export function beginRollback(turn: Turn, id: string): void {
  const { state } = turn;
  const target = state.restorable.at(-1) ?? bug('nothing to roll back to');
  const task = state.tasks.get(id) ?? bug(`unknown task ${id}`);
  const event = restoration(state, target);
  const protection = protectionAgainst(turn, event, task);
  if (protection) {
    const sequel = { step: 'rollback-failed', revision: target.revision, failure: protection } as const;
    for (const one of rolloutsOf(state))
      turn.record({ type: 'TaskFaltered', id: one.id, failure: one.failure ?? protection, sequel }, one);
  } else {
    turn.record(event, task);
    turn.outbox.orderAll();
  }
  turn.agenda.touchAll();
}
