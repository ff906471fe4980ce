import {
  countEvent,
  type DeploymentEvent,
  entry,
  type EventOf,
  evolveTasks,
  type Recorded,
  type Task,
} from '@billet/contracts';
import { noteRevision, noteSuccess } from './evolve-history';
import { evolveInstance, clearFailures, giveUpDisk } from './evolve-instance';
import { legacyBlueGreen, legacyOutdated } from './evolve-legacy';
import { evolveMigration } from './evolve-migration';
import { NO_TRIES } from './migration';
import { declare, reopen } from './evolve-revision';
import { evolveVm } from './evolve-vm';
import { rezone } from './evolve-zones';
import { removedByDeploy, intentAfter, isOutgoing, shouldRun } from './instance-intent';
import { isRollout, rolloutAfter, rolloutsOf } from './rollout-state';
import { type Deployment, type Group, groupOf, type Instance, instanceOf } from './state';
import { vmSpecOf } from './vm';

/** The first GroupSeated after a new spec lists the instances that the rollout has to change. */
function zonesAssigned(state: Deployment, event: EventOf<'GroupSeated'>): void {
  const group = groupOf(state, event.group);
  state.unassigned.delete(group);
  if (group.inUpdate) return;
  const outdated = new Set(event.outdated ?? legacyOutdated(group));
  group.inUpdate = new Set();
  group.swap = (event.outdated ? event.blueGreen : legacyBlueGreen(group)) ? 'pending' : 'none';
  for (const instance of group.instances) {
    const { vm, intent, index } = instance;
    if (intent.kind === 'retire') instance.intent = removedByDeploy(intent);
    else if (!isOutgoing(instance) && shouldRun(instance) && (!vm || outdated.has(index))) group.inUpdate.add(instance);
  }
}

function swap(group: Group): void {
  const { instances, spec } = group;
  group.swap = 'none';
  if ([...instances].every(({ standby }) => !standby)) return;
  for (const instance of instances) {
    const { vm, standby } = instance;
    if (vm && vm.launch.hash !== spec.launch.hash) vm.traffic = 'superseded';
    if (!standby) continue;
    standby.traffic = 'live';
    Object.assign(instance, { next: standby, standby: null });
    clearFailures(instance);
  }
}

/** Makes the rollout's spec the released one. Stopped instances get it too, though none of their VMs has run it. */
function release(state: Deployment): void {
  noteSuccess(state);
  for (const group of state.groups.values()) {
    group.released = group.spec;
    const released = vmSpecOf(group.spec);
    for (const instance of group.instances) instance.proven &&= released;
  }
}

/** Ends the rollout with its task. It is complete if the task succeeded or rolled back, and otherwise halted. */
function endRollout(state: Deployment, task: Task): void {
  if (!isRollout(task)) return;
  if (!task.failure || task.sequel?.step === 'rolled-back') {
    if (state.rollout.phase === 'rolling') release(state);
    state.rollout = rolloutAfter(state.rollout, 'succeed');
  } else if (rolloutsOf(state).length === 0) state.rollout = rolloutAfter(state.rollout, 'halt');
}

const COMMAND_FOR = { none: 'start', stopped: 'stop', detached: 'detach' } as const;

function giveUpLostDisk(state: Deployment, instance: Instance): void {
  if (!instance.disk) return;
  giveUpDisk(state, instance, instance.disk.id);
  Object.assign(instance, { lostDiskSize: instance.disk.size, disk: null });
}

export function evolveDeployment(state: Deployment, event: Recorded<DeploymentEvent>): void {
  countEvent(state, event);
  if ('migration' in event) return evolveMigration(state, event);
  if ('vm' in event) return evolveVm(state, event);
  if ('instance' in event) return evolveInstance(state, event);
  switch (event.type) {
    case 'TaskAccepted':
      evolveTasks(state, event);
      break;
    case 'TaskEnded':
      endRollout(state, evolveTasks(state, event));
      break;
    case 'TaskFaltered':
      if (isRollout(evolveTasks(state, event)))
        state.rollout = rolloutAfter(state.rollout, event.sequel?.step === 'rolling-back' ? 'fail' : 'halt', event.id);
      break;
    case 'RolloutPaused':
    case 'RolloutResumed':
      state.rollout = rolloutAfter(state.rollout, event.type === 'RolloutPaused' ? 'pause' : 'resume');
      break;
    case 'DrainJoined':
    case 'DrainLeft':
      for (const host of event.hosts) {
        if (event.type === 'DrainJoined') state.drains.set(host, event.terms);
        else state.drains.delete(host);
        for (const vm of state.hosts.get(host) ?? []) {
          Object.assign(vm.instance, { evictionBlock: null, evictionTries: 0 });
          vm.migrationTries = NO_TRIES;
        }
      }
      break;
    case 'HostRezoned':
      rezone(state, event);
      break;
    case 'GroupSwapped':
      swap(groupOf(state, event.group));
      break;
    case 'TeamChanged':
      state.team = event.team;
      break;
    case 'HealingSwitched':
      state.healing = event.on;
      break;
    case 'MigrationConfigured':
      state.migrationSettings = event.settings;
      break;
    case 'BalancerJoined':
      entry(state.balancers, event.backend, () => new Set()).add(event.balancer);
      break;
    case 'BalancerLeft':
      for (const [backend, names] of state.balancers)
        if ((event.backend ?? backend) === backend) names.delete(event.balancer);
      break;
    case 'RevisionDeclared':
      declare(state, event);
      break;
    case 'DeploymentDeleted':
      state.exists = false;
      state.rollout = rolloutAfter(state.rollout, 'deleted');
      break;
    case 'GroupScaled': {
      const group = groupOf(state, event.group);
      if (event.count !== group.count) {
        noteRevision(state, event);
        state.revision++;
      }
      // If this `scale` supersedes another, a failure goes back to the count before both, since the other's was never
      // reached.
      const overtaken = state.tasks.get(group.scaled?.task ?? '')?.failure?.code === 'superseded' && group.scaled;
      group.scaled = { ...(overtaken || { from: group.count, since: state.version }), task: event.task };
      group.count = event.count;
      reopen(state, group);
      break;
    }
    case 'GroupSeated':
      zonesAssigned(state, event);
      break;
    case 'GroupRemoved':
      state.groups.delete(event.group);
      break;
    case 'SnapshotsWanted':
      for (const instance of event.instances.map((id) => instanceOf(state, id))) {
        const wanted = [...instance.snapshots.wanted, { task: event.task, full: event.full }];
        instance.snapshots = { ...instance.snapshots, wanted };
      }
      break;
    case 'RestartRequested':
      for (const instance of event.instances.map((id) => instanceOf(state, id))) {
        clearFailures(instance);
        instance.intent = intentAfter(instance.intent, event.hard ? 'hard-restart' : 'restart', event.task);
      }
      break;
    case 'InstancesHeld':
    case 'RecreateRequested':
      for (const id of (event.type === 'RecreateRequested' && event.freshDisks) || [])
        giveUpLostDisk(state, instanceOf(state, id));
      for (const instance of event.instances.map((id) => instanceOf(state, id))) {
        clearFailures(instance);
        const command = event.type === 'RecreateRequested' ? 'recreate' : COMMAND_FOR[event.hold];
        instance.intent = intentAfter(instance.intent, command, event.task);
      }
      break;
  }
}
