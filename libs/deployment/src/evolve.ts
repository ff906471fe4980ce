import { type DeploymentEvent, entry, type EventOf, evolveTasks, type Recorded } from '@billet/contracts';
import { evolveInstance, forgive } from './evolve-instance';
import { evolveVm } from './evolve-vm';
import { type Deployment, type Group, groupOf, instanceOf, keepsCount, vmsOf } from './state';

function reopen(state: Deployment, group: Group): void {
  state.unseated.add(group);
  group.instances.forEach(forgive);
}

function declare(state: Deployment, { revision, manifest, spec }: EventOf<'RevisionDeclared'>): void {
  if (revision !== state.revision) state.specRevision = revision;
  Object.assign(state, { exists: true, revision, manifest, spec, stalled: false });
  const kept = new Set<Group>();
  let stage = 0;
  spec.groups.forEach((groupSpec, position) => {
    const { name, instances, update, launch } = groupSpec;
    if (update.serial || spec.groups[position - 1]?.update.serial) stage++;
    const group = entry(state.groups, name, (): Group => ({
      name,
      spec: groupSpec,
      count: instances,
      countBefore: null,
      dropped: false,
      stage,
      canariesPassed: 0,
      instances: new Set(),
    }));
    if (!keepsCount(group, groupSpec)) Object.assign(group, { count: instances, countBefore: null });
    Object.assign(group, { spec: groupSpec, dropped: false, stage, canariesPassed: 0 });
    for (const instance of group.instances) {
      for (const vm of vmsOf(instance)) if (vm.launch.hash === launch.hash) vm.launch = launch;
      if (instance.provenLaunch?.hash === launch.hash) instance.provenLaunch = launch;
      if (groupSpec.persistentDisk === 0) instance.attach = null;
    }
    kept.add(group);
  });
  for (const group of state.groups.values()) {
    if (!kept.has(group)) Object.assign(group, { dropped: true, count: 0, countBefore: null, stage: 0 });
    reopen(state, group);
  }
}

export function evolveDeployment(state: Deployment, event: Recorded<DeploymentEvent>): void {
  state.version++;
  if ('vm' in event) return evolveVm(state, event);
  if ('instance' in event) return evolveInstance(state, event);
  switch (event.type) {
    case 'TaskAccepted':
    case 'TaskEnded':
      evolveTasks(state, event);
      break;
    case 'TaskFaltered':
      if (evolveTasks(state, event).command === 'deploy') state.stalled = true;
      break;
    case 'RevisionDeclared':
      declare(state, event);
      break;
    case 'DeploymentDeleted':
      state.exists = false;
      break;
    case 'GroupScaled': {
      const group = groupOf(state, event.group);
      if (event.count !== group.count) state.revision++;
      Object.assign(group, { countBefore: group.count, count: event.count });
      reopen(state, group);
      break;
    }
    case 'GroupSeated':
      state.unseated.delete(groupOf(state, event.group));
      break;
    case 'GroupRemoved':
      state.groups.delete(event.group);
      break;
    case 'InstancesHeld':
    case 'RecreateRequested':
      for (const instance of event.instances.map((id) => instanceOf(state, id))) {
        forgive(instance);
        if (event.type === 'RecreateRequested') instance.summoned = 'recreate';
        else Object.assign(instance, { hold: event.hold, summoned: event.hold === 'none' ? 'start' : null });
      }
      break;
  }
}
