import {
  type BackendView,
  byName,
  type DeploymentView,
  ifLocal,
  imageName,
  type InstanceView,
  type Placements,
  type VmView,
} from '@billet/contracts';
import type { Backends } from '../traffic/backends';
import type { Balancers } from '../traffic/balancers';
import { isRetiring, isStopped } from '../state/instance-intent';
import { countToUpdate } from '../tasks/progress';
import { isHeldByHost } from '../hosts/rezoned-hosts';
import { rollbackTarget } from '../rollout/rollback';
import { isHalted, isPaused, isRolling } from '../state/rollout-state';
import { type Deployment, type Instance, isServing, labelOf } from '../state/state';
import {
  everOrderedOn,
  hasFailed,
  isBarred,
  isExclusive,
  isGone,
  isLost,
  isOffForDrain,
  isParked,
  isStopping,
  isStranded,
  isUnknown,
  serves,
  type Vm,
} from '../state/vm';
import { differsInSettings } from '../state/settings';
import { undecidedMigrationOf } from '../state/migration';
import { exitOf } from '../state/vm-life';

type State = InstanceView['state'];

function stateOfVm(vm: Vm): State {
  if (vm.host === null) return 'pending';
  if (vm.life.phase === 'stopped' && (isOffForDrain(vm) || !isUnknown(vm))) return 'stopped';
  if (isBarred(vm) && !exitOf(vm.life)) return 'failed';
  if (isUnknown(vm) || isStranded(vm)) return 'unknown';
  if (exitOf(vm.life)) return 'stopping';
  if (hasFailed(vm) || vm.health.status === 'paused') return 'failing';
  return serves(vm) ? 'running' : 'starting';
}

/** The VM that lists show for the instance, which may have several during an update. */
export function shownVmOf(instance: Instance): Vm | undefined {
  const { vm, next, standby, leaving } = instance;
  if (vm) return serves(next) && !serves(vm) ? (next ?? vm) : vm;
  if (next && everOrderedOn(next)) return next;
  return leaving.find((one) => !isGone(one) && (one.boots > 0 || isRetiring(instance))) ?? next ?? standby ?? undefined;
}

function stateOf(instance: Instance, vm: Vm | undefined): State {
  if (vm) return stateOfVm(vm);
  if (isRetiring(instance) || instance.leaving.some(isStopping)) return 'stopping';
  if (isStopped(instance)) return 'stopped';
  return instance.failure || instance.lostOn !== null ? 'failed' : 'pending';
}

function zoneNoteOf({ instance, rezonedTo, az }: Vm): string | null {
  if (rezonedTo !== null) return `its host has moved to ${rezonedTo}, and the next deploy takes it back to ${az}`;
  return isHeldByHost(instance)
    ? `its host has moved to ${az} with its disk. Add that zone to its group, or deploy with move_disks`
    : null;
}

function detailOf({ lostOn, failure, group }: Instance, vm: Vm | undefined): string | null {
  if (!vm) return lostOn && `its VM was lost with ${lostOn}`;
  const migration = undecidedMigrationOf(vm);
  if (migration && serves(vm)) return `it is migrating to ${migration.to ?? ''}`;
  if (isOffForDrain(vm)) return `stopped by a drain, until ${vm.host ?? ''} is uncordoned`;
  if (vm.health.status === 'starting' && vm.health.waitsFor === 'verdict')
    return 'its watch time is over, and it waits for a verdict from health-signal';
  if (failure?.code === 'unhealthy' && serves(vm) && differsInSettings(vm.launch, group.spec.launch))
    return `it keeps its old health check and load balancer setting: ${failure.reason}`;
  if (!isLost(vm) || !isExclusive(vm)) return vm.health.reason ?? zoneNoteOf(vm);
  const down = isBarred(vm) ? ' and is barred from its pool, so the guest is down' : '';
  return `${vm.health.reason ?? ''}${down}, and it waits for that host to ${ifLocal(vm.disk) ? 'return' : 'be fenced'}, or to be forgotten`;
}

const nameOf = ({ group, id }: Instance): string => `${group.name}/${id}`;

export const inListOrder = (a: Instance, b: Instance): number =>
  byName(a.group.name, b.group.name) || a.index - b.index;

export function instanceView(state: Deployment, instance: Instance): InstanceView {
  const vm = shownVmOf(instance);
  const launch = vm?.launch ?? instance.group.spec.launch;
  const addresses = vm?.host ? vm.addresses : (instance.leaving.find(isParked)?.addresses ?? instance.staticIps);
  return {
    name: nameOf(instance),
    group: instance.group.name,
    index: instance.index,
    state: stateOf(instance, vm),
    az: vm?.rezonedTo ?? vm?.az ?? instance.az,
    host: vm?.host ?? ifLocal(instance.disk)?.host ?? null,
    vm_type: launch.vmType,
    ips: addresses.map(({ ip }) => ip),
    disk: instance.disk?.id ?? null,
    image: imageName(launch.image),
    deployment: state.name,
    vm: vm?.host ? vm.id : null,
    forwards: [...(vm?.forwards ?? [])],
    detail: detailOf(instance, vm),
  };
}

export const instanceViews = (state: Deployment): InstanceView[] =>
  [...state.instances.values()].sort(inListOrder).map((instance) => instanceView(state, instance));

export const vmViews = (state: Deployment): VmView[] =>
  [...state.hosts]
    .flatMap(([host, vms]) => Array.from(vms, (vm) => ({ host, vm })))
    .sort((a, b) => inListOrder(a.vm.instance, b.vm.instance))
    .map(({ host, vm }) => ({
      id: vm.id,
      deployment: state.name,
      instance: nameOf(vm.instance),
      index: vm.instance.index,
      state: stateOfVm(vm),
      az: vm.rezonedTo ?? vm.az,
      host,
      vm_type: vm.launch.vmType,
      cpu: vm.launch.size.cpu,
      ram: vm.launch.size.ram,
      ips: vm.addresses.map(({ ip }) => ip),
      disk: vm.disk?.id ?? null,
      image: imageName(vm.launch.image),
      forwards: [...vm.forwards],
    }));

export const placementsOf = ({ name, hosts }: Deployment): Placements => ({
  deployment: name,
  vms: [...hosts].flatMap(([host, vms]) =>
    Array.from(vms, (vm): Placements['vms'][number] => [
      host,
      labelOf(vm.instance),
      stateOfVm(vm),
      imageName(vm.launch.image),
    ]),
  ),
});

type Use = DeploymentView['uses'][number];

const usesOf = (group: string, kind: Use['kind'], names: readonly (string | null)[]): Use[] =>
  [...new Set(names)].flatMap((name) => (name === null ? [] : { kind, name, group }));

function neededImages(state: Deployment): DeploymentView['needs_images'] {
  const needs = new Map<string, 'vms' | 'rollback'>();
  for (const target of [rollbackTarget(state, null), state.restorable.at(-1)])
    for (const { launch } of target && 'spec' in target ? target.spec.groups : [])
      needs.set(imageName(launch.image), 'rollback');
  // An instance may be healed on its last good launch spec.
  const launches = new Set([...state.spec.groups, ...state.vms.values()].map(({ launch }) => launch));
  for (const { proven } of state.instances.values()) if (proven) launches.add(proven.launch);
  for (const { released } of state.groups.values()) if (released) launches.add(released.launch);
  for (const { image } of launches) needs.set(imageName(image), 'vms');
  return Array.from(needs, ([image, purpose]) => ({ image, for: purpose }));
}

/** The load balancers' backends that the groups join. */
export const backendsOf = ({ groups }: Deployment['spec']): string[] => [
  ...new Set(groups.flatMap(({ launch }) => launch.balancing?.backend ?? [])),
];

function rolloutOf(state: Deployment): DeploymentView['rollout'] {
  if (isPaused(state)) return 'paused';
  if (isRolling(state)) return state.restoring === null ? 'rolling' : 'rolling-back';
  return isHalted(state) ? 'halted' : 'complete';
}

export function deploymentView(state: Deployment): DeploymentView {
  const instances = [...state.instances.values()];
  const uses = [...state.groups.values()].flatMap(({ name: group, spec, released, instances: members }) => {
    const launches = [
      spec.launch,
      (released ?? spec).launch,
      ...Array.from(members).flatMap(({ vm }) => vm?.launch ?? []),
    ];
    return [
      ...usesOf(group, 'zone', [...spec.azs, ...Array.from(members, ({ az }) => az)]),
      ...usesOf(
        group,
        'network',
        launches.flatMap(({ networks }) => networks),
      ),
      ...usesOf(group, 'VM type', [spec.launch.vmType]),
      ...usesOf(group, 'disk type', [spec.diskType]),
      ...usesOf(group, 'affinity group', spec.affinityGroups),
    ];
  });
  // Until a rollout has succeeded, it may have to return to the revision before it.
  const fallback = state.restorable.at(-1);
  for (const { name: group, azs, launch, affinityGroups } of fallback &&
  isRolling(state) &&
  fallback.revision !== state.specRevision
    ? fallback.spec.groups
    : []) {
    uses.push(
      ...usesOf(group, 'zone', azs),
      ...usesOf(group, 'network', launch.networks),
      ...usesOf(group, 'affinity group', affinityGroups),
    );
  }
  const backends = backendsOf(state.spec);
  return {
    name: state.name,
    revision: state.revision,
    instances: instances.length,
    running: instances.filter(isServing).length,
    to_update: countToUpdate(state, instances),
    groups: state.spec.groups.map(({ name }) => name),
    images: [...new Set(state.spec.groups.map(({ launch }) => imageName(launch.image)))],
    needs_images: neededImages(state),
    rollout: rolloutOf(state),
    tasks: Array.from(state.openTasks, ({ id }) => id),
    uses: [...new Map(uses.map((use) => [JSON.stringify(use), use])).values()],
    ...(state.team !== null && { team: state.team }),
    ...(backends.length > 0 && { backends }),
  };
}

export const backendViews = (state: Deployment, backends: Backends, balancers: Balancers, now: number): BackendView[] =>
  backends
    .all()
    .map(({ name, endpoints }) => ({
      deployment: state.name,
      backend: name,
      endpoints,
      balancers: [...(state.balancers.get(name) ?? [])]
        .sort(byName)
        .map((one) => balancers.view(one, backends.changedAt, now)),
    }));
