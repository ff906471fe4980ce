import {
  type Address,
  type Body,
  type ClaimRequest,
  entry,
  ifLocal,
  type Launch,
  type OrderChanges,
  type Orders,
  type Release,
  type Shape,
  type StaticIp,
  type StopRequest,
  type VmOrder,
} from '@billet/contracts';
import { isEviction } from '../gate/evictions';
import {
  awaitsScheduler,
  claimRequestOf,
  handoversOf,
  migrationOrdersFor,
  migrationReleasesOf,
} from '../migration/messages';
import type { Sightings } from '../migration/sightings';
import { mayRunOnSource } from '../state/migration';
import { isRetiring } from '../state/instance-intent';
import type { Deployment, Instance } from '../state/state';
import {
  createFailed,
  hasFailed,
  holdsFormerIp,
  isExclusive,
  isGone,
  isGreen,
  isParked,
  isUnknown,
  removalOf,
  type Vm,
  wasHealthy,
} from '../state/vm';
import { type Exit, exitOf, orderOf } from '../state/vm-life';
import { needsReview } from '../reconcile/desired-changes';

/* Builds the messages to the scheduler and to hosts from the state. They are idempotent, so they can be sent again. */

export function shapeOf({ launch, instance }: Vm): Shape {
  const { name, extraSpecs, affinityGroups } = instance.group.spec;
  const { format, architecture, hypervisor } = launch.image;
  const { size, networks } = launch;
  return {
    group: name,
    size,
    image: { format, architecture, hypervisor },
    networks,
    extraSpecs,
    affinityGroups,
    ...(launch.ingress && { ingress: true }),
  };
}

/**
 * The other zones that a VM may be placed in if its own is full. Only healing, eviction and autoscaling may do that,
 * never a deploy.
 */
function otherZones({ why, autoscaled, az, disk, staticIps, instance }: Vm): string[] {
  if (!(why === 'heal' || isEviction(why) || autoscaled) || ifLocal(disk) || disk?.copyOf || staticIps.length > 0)
    return [];
  const others = instance.group.spec.azs.filter((one) => one !== az);
  // Each index starts with a different zone, so that one host's instances do not all land in the same one.
  const first = instance.index % Math.max(1, others.length);
  return [...others.slice(first), ...others.slice(0, first)];
}

/** The addresses of the instance's last VM, less the static IPs that it has had to give up. */
function lastAddresses({ instance: { lastVm }, staticIps }: Vm): Address[] {
  const has = (ips: readonly StaticIp[], ip: string): boolean => ips.some((one) => one.ip === ip);
  return lastVm?.addresses.filter(({ ip }) => has(staticIps, ip) || !has(lastVm.staticIps, ip)) ?? [];
}

/**
 * What the instance already holds, which lowered limits must not refuse. A VM that will run beside a live one needs its
 * own room and addresses, so it keeps nothing.
 */
function keptBy(vm: Vm): Pick<ClaimRequest, 'keeps'> {
  const { lastVm, vm: old } = vm.instance;
  if (!lastVm || isGreen(vm) || (old && !vm.replaces?.oldFirst && !isUnknown(old))) return {};
  const addresses = vm.why === 'address' || vm.az !== lastVm.az ? [] : lastAddresses(vm);
  return { keeps: { size: lastVm.size, addresses } };
}

export function requestOf(vm: Vm): ClaimRequest {
  const { id, instance, az, replaces, staticIps, disk } = vm;
  return {
    vm: id,
    instance: instance.id,
    index: instance.index,
    az,
    elsewhere: otherZones(vm),
    after: replaces?.oldFirst ? replaces.vm : null,
    beside: replaces?.oldFirst === false ? replaces.vm : null,
    avoid: instance.attempts.map(({ host }) => host),
    leaves: vm.leaves ?? undefined,
    ips: [
      ...staticIps.map(({ network, ip }) => ({ network, ip, static: true })),
      ...lastAddresses(vm).map(({ network, ip }) => ({ network, ip, static: false })),
    ],
    disk,
    ...keptBy(vm),
  };
}

export const isUnanswered = (vm: Vm | null): vm is Vm => vm?.life.phase === 'requested';

/** A hard-stopped instance keeps its addresses, until a new VM has taken them over. */
function keepsAddresses(vm: Vm): boolean {
  const { instance, addresses } = vm;
  return (
    removalOf(vm)?.why === 'stop' && addresses.length > 0 && !isRetiring(instance) && !instance.vm && !holdsFormerIp(vm)
  );
}

/** A guest that may run on keeps its addresses. An exclusive VM is given up only once its source cannot run it. */
const mayUseAddresses = (vm: Vm): boolean => mayRunOnSource(vm) && !isExclusive(vm);

const releasesOf = ({ leaving }: Instance): Release[] =>
  leaving
    .filter((vm) => isGone(vm) && !mayUseAddresses(vm) && !(isParked(vm) && keepsAddresses(vm)))
    .map((vm) => ({ vm: vm.id, failed: createFailed(vm), keepAddresses: keepsAddresses(vm) }));

/** Whether the instance waits for the scheduler, not counting a request for its blue/green standby. */
export function hasOwnAsk(state: Deployment, instance: Instance): boolean {
  const { vm, next, returning, leaving, migrations } = instance;
  return (
    isUnanswered(next) ||
    returning.length > 0 ||
    migrations.some(awaitsScheduler) ||
    vm?.growth?.phase === 'claiming' ||
    (leaving.length > 0 && releasesOf(instance).length > 0) ||
    needsReview(state, instance)
  );
}

const newestTask = ({ openTasks }: Deployment): string | undefined => [...openTasks].at(-1)?.id;

export function askFor(state: Deployment, instances: readonly Instance[], together: boolean): Body<'ask'> {
  const requests = new Map<Launch, Body<'ask'>['requests'][number]>();
  const reviews = new Map<Launch, Body<'ask'>['reviews'][number]>();
  for (const instance of instances) {
    const { next, standby, vm, group } = instance;
    for (const one of [next, standby].filter(isUnanswered))
      entry(requests, one.launch, () => ({ shape: shapeOf(one), vms: [] })).vms.push(requestOf(one));
    for (const one of instance.migrations.filter(({ stage }) => stage.phase === 'requested'))
      entry(requests, one.vm.launch, () => ({ shape: shapeOf(one.vm), vms: [] })).vms.push(claimRequestOf(one));
    if (vm && needsReview(state, instance)) {
      entry(reviews, vm.launch, () => ({ shape: shapeOf(vm), rules: group.spec.rules, vms: [] })).vms.push(vm.id);
    }
  }
  const handovers = instances.flatMap(handoversOf);
  const growths = instances.flatMap(({ vm }) =>
    vm?.growth?.phase === 'claiming' ? { vm: vm.id, size: vm.growth.size } : [],
  );
  const snapshots = instances.flatMap(({ id: instance, index, snapshots: { taking } }) =>
    taking ? { id: taking.id, disk: taking.disk, instance, index, terms: taking.terms } : [],
  );
  return {
    deployment: state.name,
    asOf: state.version,
    task: newestTask(state) ?? null,
    together,
    requests: [...requests.values()],
    reviews: [...reviews.values()],
    releases: [...instances.flatMap(releasesOf), ...instances.flatMap(migrationReleasesOf)],
    ...(handovers.length > 0 && { handovers }),
    ...(growths.length > 0 && { growths }),
    ...(snapshots.length > 0 && { snapshots }),
    disks: instances.flatMap(({ id, returning }) =>
      returning.map(({ disk, unused }) => ({ disk, instance: id, unused })),
    ),
  };
}

const stopRequestFor = (vm: Vm, exit: Exit): StopRequest => ({
  reason: wasHealthy(vm) ? exit.why : null,
  failed: hasFailed(vm),
  ...(exit.kind === 'power-off' && exit.hard && { hard: true }),
});

function vmOrderOf(vm: Vm, launches: Map<Launch, number>): VmOrder {
  const { id, instance, az, disk } = vm;
  const order = orderOf(vm) === 'on' ? 'on' : 'off';
  const exit = exitOf(vm.life);
  return {
    id,
    group: instance.group.name,
    instance: instance.id,
    index: instance.index,
    az,
    launch: entry(launches, vm.launch, () => launches.size),
    power: order,
    boots: vm.boots,
    addresses: vm.addresses as VmOrder['addresses'],
    // After a VM's first boot, a missing disk file is an error, and never a reason to create an empty one.
    disk: disk && vm.boots > 0 ? { ...disk, fresh: false, copyOf: null, snapshot: undefined } : disk,
    // After a reboot the health check shows that the guest serves. Without a check, only a new signal can.
    awaitsSignal: vm.signalMs !== null && (!wasHealthy(vm) || vm.launch.check === null),
    metered: instance.group.spec.autoscale !== null,
    farewell: exit && order === 'off' ? stopRequestFor(vm, exit) : null,
    ...(vm.reconfiguration?.phase === 'trial' && { trialCheck: vm.reconfiguration.check }),
  };
}

export function ordersFor(state: Deployment, host: string, sightings?: Sightings): Orders {
  const launches = new Map<Launch, number>();
  const vms: VmOrder[] = [];
  for (const vm of state.hosts.get(host) ?? []) if (orderOf(vm) !== 'gone') vms.push(vmOrderOf(vm, launches));
  const migrations = migrationOrdersFor(state, host, (vm) => vmOrderOf(vm, launches), sightings);
  return {
    host,
    deployment: state.name,
    stamp: { epoch: 0, version: state.version },
    task: newestTask(state),
    launches: [...launches.keys()],
    vms,
    ...(migrations.length > 0 && { migrations }),
    takesChanges: true,
  };
}

/** The orders for some of a host's VMs, as changes to the set that it was sent at version `since`. */
export function orderChangesFor(state: Deployment, host: string, since: number, changed: Iterable<Vm>): OrderChanges {
  const launches = new Map<Launch, number>();
  const [vms, gone]: [VmOrder[], string[]] = [[], []];
  for (const vm of changed) {
    if (orderOf(vm) === 'gone') gone.push(vm.id);
    else vms.push(vmOrderOf(vm, launches));
  }
  const stamp = { epoch: 0, version: state.version };
  return {
    host,
    deployment: state.name,
    stamp,
    since,
    task: newestTask(state),
    launches: [...launches.keys()],
    vms,
    gone,
  };
}
