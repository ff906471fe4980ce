import { bug, canonical, type DeploymentEvent, diskRefOf, type Task } from '@billet/contracts';
import { writeOff } from '../hosts/lost-hosts';
import { countsFor } from '../reconcile/counts';
import { protectionAgainst } from './disk-protection';
import { callOff } from '../migration/steps';
import { canBeCalledOff } from '../state/migration';
import { shouldRun } from '../state/instance-intent';
import type { PreparedCommand } from './prepared';
import { reattachments } from './reattach';
import { refusalOf, withLostDisks } from './refusals';
import { restoration, rollbackTarget } from '../rollout/rollback';
import { isDriving, isPaused, rolloutsOf } from '../state/rollout-state';
import { canBeRestarted, canBeStarted, stoppedAndRetiring } from '../reconcile/starting';
import { chosenBy, type Deployment, emptySpec, groupOf, type Instance, labelOf } from '../state/state';
import type { ReconcileContext } from '../reconcile/context';
import { shownVmOf } from '../views/views';

const ids = (instances: readonly Instance[]): string[] => instances.map(({ id }) => id);

/** Each command becomes a single event, so that it is stored whole or not at all. */
function eventFor(
  state: Deployment,
  command: Exclude<PreparedCommand, { type: 'cancel' | 'cancel-migration' | 'access' | 'take-snapshot' | 'set-team' }>,
): DeploymentEvent {
  switch (command.type) {
    case 'deploy':
    case 'resize': {
      const { manifest, spec } = command;
      const same = manifest === state.manifest && canonical(spec) === canonical(state.spec);
      const reattach = command.type === 'deploy' ? reattachments(state, spec, command.reattach ?? []) : [];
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
      const target = rollbackTarget(state, command.revision);
      return 'code' in target ? bug('no revision to return to') : restoration(state, target, command.disks);
    }
    case 'evict':
      return {
        type: 'EvictionRequested',
        instance: chosenBy(state, command)[0]?.id ?? '',
        moveDisk: command.moveDisks,
      };
    case 'migrate':
      return {
        type: 'EvictionRequested',
        instance: chosenBy(state, command)[0]?.id ?? '',
        moveDisk: false,
        migrate: { to: command.to ?? null },
      };
    case 'pause':
      return { type: 'RolloutPaused' };
    case 'resume': {
      const { revision, manifest, spec } = state;
      return isPaused(state)
        ? { type: 'RolloutResumed' }
        : { type: 'RevisionDeclared', revision, manifest, spec, counts: countsFor(state, spec), keepsSettings: true };
    }
    case 'forget-balancer':
      return { type: 'BalancerLeft', backend: null, balancer: command.balancer };
    case 'scale':
      return { type: 'GroupScaled', group: command.group, count: command.count };
    case 'stop': {
      // A plain stop skips a hard-stopped instance, or it would give that instance a VM again.
      const instances = chosenBy(state, command).filter((one) => one.intent.kind !== 'detach');
      return { type: 'InstancesHeld', instances: ids(instances), hold: command.hard ? 'detached' : 'stopped' };
    }
    case 'start': {
      const instances = [...chosenBy(state, command).filter(canBeStarted), ...stoppedAndRetiring(state, command)];
      return { type: 'InstancesHeld', instances: ids(instances), hold: 'none' };
    }
    case 'restart':
      return {
        type: 'RestartRequested',
        instances: ids(chosenBy(state, command).filter(canBeRestarted)),
        hard: command.hard,
      };
    case 'recreate':
      if (command.freshDisk) {
        const instances = ids(withLostDisks(state, command));
        return { type: 'RecreateRequested', instances, freshDisks: instances };
      }
      return { type: 'RecreateRequested', instances: ids(chosenBy(state, command).filter(shouldRun)) };
    case 'restore-disk': {
      const { id: snapshot, size, taken_at: takenAt } = command.snapshot;
      const instance = chosenBy(state, command)[0]?.id ?? '';
      return { type: 'DiskRestoreRequested', instance, snapshot, size, takenAt: Date.parse(takenAt) };
    }
    case 'attach-disk': {
      const instance = chosenBy(state, command)[0] ?? bug('attach-disk names no instance');
      const { disk } = command;
      return {
        type: 'DiskAttachRequested',
        instance: instance.id,
        disk: diskRefOf(disk),
        copy: disk.az !== instance.az,
      };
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

export function applyCommand(context: ReconcileContext, command: PreparedCommand): void {
  const { state } = context;
  const { id, digest, description, proof } = command;
  if (state.tasks.has(id)) return;
  const failure = refusalOf(state, command);
  const earlier = [...state.openTasks];
  const group = 'group' in command && command.type !== 'resize' ? command.group : null;
  const namesOne = command.type === 'evict' || command.type === 'migrate' || command.type === 'cancel-migration';
  const [evictee] = namesOne && !failure ? chosenBy(state, command) : [];
  const force = 'force' in command && command.force;
  context.record(
    {
      type: 'TaskAccepted',
      id,
      command: command.type,
      digest,
      description,
      group,
      force,
      ...(evictee && { only: evictee.id }),
      ...(proof && { proof }),
    },
    command,
  );
  // The fleet has the new team already, so it is recorded even if the command is refused.
  if (command.handsTo !== undefined && command.handsTo !== state.team)
    context.record({ type: 'TeamChanged', team: command.handsTo }, command);
  if (failure || command.type === 'set-team') return context.record({ type: 'TaskEnded', id, failure }, command);

  if (command.type === 'access') {
    const [instance = bug('access names no instance')] = chosenBy(state, command);
    context.record(
      { type: 'VmAccessed', vm: shownVmOf(instance)?.id ?? '', way: command.way },
      command,
      labelOf(instance),
    );
    return context.record({ type: 'TaskEnded', id, failure: null }, command);
  }
  if (command.type === 'take-snapshot') {
    const instances = chosenBy(state, command).filter(({ disk }) => disk);
    context.record({ type: 'SnapshotsWanted', instances: ids(instances), full: command.full }, command);
    for (const instance of instances) context.workQueue.touch(instance);
    return;
  }
  if (command.type === 'cancel-migration') {
    const migration = evictee?.migrations.find(canBeCalledOff) ?? bug('no migration to cancel');
    return void callOff(context, migration, { kind: 'cancelled', by: id });
  }
  if (command.type === 'cancel') {
    for (const task of rolloutsOf(state))
      context.record(
        { type: 'TaskFaltered', id: task.id, failure: task.failure ?? { code: 'cancelled', by: id } },
        task,
      );
    return context.workQueue.touchAll();
  }

  const event = eventFor(state, command);
  const protection = protectionAgainst(context, event, command);
  if (protection) return context.record({ type: 'TaskEnded', id, failure: protection }, command);
  for (const task of earlier) {
    // A task that has failed and is only cleaning up ends now, with its own failure, and does not wait for the new
    // work. Nor does a `cancel`, once the rollout goes on.
    const superseded = isOvertaken(state, task, event) ? ({ code: 'superseded', by: id } as const) : null;
    const isUndone = task.command === 'cancel' && event.type === 'RevisionDeclared';
    if (!isDriving(task) || superseded || isUndone)
      context.record({ type: 'TaskEnded', id: task.id, failure: task.failure ?? superseded }, task);
  }

  const [restored] = command.type === 'restore-disk' ? chosenBy(state, command) : [];
  const about = evictee ?? restored;
  context.record(event, command, about ? labelOf(about) : null);
  // Only a fenced host gets past the refusal. Its VM is given up now, or the gate would take it for one that may run.
  if (restored?.vm && command.type === 'restore-disk' && command.silent.some(({ name }) => name === restored.vm?.host))
    writeOff(context, restored.vm, 'fenced');
  // An eviction affects only its instance, and other tools may send thousands, so the rest are not reconciled again.
  if (evictee && earlier.every(isDriving)) context.workQueue.touch(evictee);
  else context.workQueue.touchAll();
  if (event.type === 'RevisionDeclared') context.outbox.orderAll();
}

/**
 * Starts the automatic rollback of a failed update. The rollout halts instead if that would orphan a protected disk.
 */
export function beginRollback(context: ReconcileContext, id: string): void {
  const { state } = context;
  const target = state.restorable.at(-1) ?? bug('nothing to roll back to');
  const task = state.tasks.get(id) ?? bug(`unknown task ${id}`);
  const event = restoration(state, target);
  const protection = protectionAgainst(context, event, task);
  if (protection) {
    const sequel = { step: 'rollback-failed', revision: target.revision, failure: protection } as const;
    for (const one of rolloutsOf(state))
      context.record({ type: 'TaskFaltered', id: one.id, failure: one.failure ?? protection, sequel }, one);
  } else {
    context.record(event, task);
    context.outbox.orderAll();
  }
  context.workQueue.touchAll();
}
