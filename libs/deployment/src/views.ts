import { byName, type DeploymentView, imageName, type InstanceView, type VmView } from '@billet/contracts';
import { type Deployment, type Instance, isDeparting, isServing, serves, type Vm } from './state';

type State = InstanceView['state'];

function stateOfVm(vm: Vm): State {
  if (vm.host === null) return 'pending';
  if (vm.health === 'unknown' || vm.stranded) return 'unknown';
  if (vm.cleared) return 'stopping';
  if (vm.order === 'off' && vm.boots > 0) return vm.seen === 'off' ? 'stopped' : 'stopping';
  if (vm.health === 'failed') return 'failing';
  return serves(vm) ? 'running' : 'starting';
}

/** The VM that best stands for the instance. */
export function faceOf({ vm, next, leaving, retiring }: Instance): Vm | undefined {
  if (vm) return serves(next) && !serves(vm) ? (next ?? vm) : vm;
  if (next?.everOrderedOn) return next;
  return leaving.find(({ seen, boots }) => seen !== 'gone' && (boots > 0 || retiring)) ?? next ?? undefined;
}

function stateOf(instance: Instance, vm: Vm | undefined): State {
  if (vm) return stateOfVm(vm);
  if (instance.retiring || instance.leaving.some(isDeparting)) return 'stopping';
  if (instance.hold !== 'none') return 'stopped';
  return instance.failure ? 'failed' : 'pending';
}

const nameOf = ({ group, id }: Instance): string => `${group.name}/${id}`;

export const inListOrder = (a: Instance, b: Instance): number =>
  byName(a.group.name, b.group.name) || a.index - b.index;

export function instanceView(state: Deployment, instance: Instance): InstanceView {
  const vm = faceOf(instance);
  const launch = vm?.launch ?? instance.group.spec.launch;
  const addresses = vm?.host
    ? vm.addresses
    : (instance.leaving.find(({ parked }) => parked)?.addresses ?? instance.staticIps);
  return {
    name: nameOf(instance),
    group: instance.group.name,
    index: instance.index,
    state: stateOf(instance, vm),
    az: vm?.az ?? instance.az,
    host: vm?.host ?? instance.disk?.host ?? null,
    vm_type: launch.vmType,
    ips: addresses.map(({ ip }) => ip),
    disk: instance.disk?.id ?? null,
    image: imageName(launch.image),
    deployment: state.name,
    vm: vm?.host ? vm.id : null,
    forwards: [...(vm?.forwards ?? [])],
    detail: vm?.reason ?? null,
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
      az: vm.az,
      host,
      vm_type: vm.launch.vmType,
      cpu: vm.launch.size.cpu,
      ram: vm.launch.size.ram,
      ips: vm.addresses.map(({ ip }) => ip),
      disk: vm.disk?.id ?? null,
      image: imageName(vm.launch.image),
      forwards: [...vm.forwards],
    }));

export function deploymentView(state: Deployment): DeploymentView {
  const instances = [...state.instances.values()];
  const uses = [...state.groups.values()].flatMap(({ name: group, spec, instances: members }) => {
    const of = (
      kind: DeploymentView['uses'][number]['kind'],
      names: readonly (string | null)[],
    ): DeploymentView['uses'] => [...new Set(names)].flatMap((name) => (name === null ? [] : { kind, name, group }));
    const launches = [spec.launch, ...Array.from(members).flatMap(({ vm }) => vm?.launch ?? [])];
    return [
      ...of('zone', [...spec.azs, ...Array.from(members, ({ az }) => az)]),
      ...of(
        'network',
        launches.flatMap(({ networks }) => networks),
      ),
      ...of('VM type', [spec.launch.vmType]),
      ...of('disk type', [spec.diskType]),
      ...of('affinity group', spec.affinityGroups),
    ];
  });
  return {
    name: state.name,
    revision: state.revision,
    instances: instances.length,
    running: instances.filter(isServing).length,
    groups: state.spec.groups.map(({ name }) => name),
    images: [...new Set(state.spec.groups.map(({ launch }) => imageName(launch.image)))],
    tasks: Array.from(state.openTasks, ({ id }) => id),
    uses,
  };
}
