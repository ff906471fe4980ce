import {
  bug,
  byName,
  type DeploymentEvent,
  EventRecorder,
  inPool,
  type Inventory,
  type KeptPlan,
  type Query,
  type Recorded,
} from '@billet/contracts';
import { CONFIRM_MS } from '../gate/exits';
import { shapeOf } from '../messaging/messages';
import { evolveDeployment } from '../state/evolve';
import { isLeaving } from '../state/instance-intent';
import { type Deployment, type Instance, labelOf, vmsOf } from '../state/state';
import { isGone, removalOf } from '../state/vm';
import { allows } from '../state/vm-life';

/*
 * After a restore, the hosts have VMs that have replaced those of the backup. Removing them would take whole groups down at
 * once, and could go back to an old disk. So each becomes its instance's VM, and the gate replaces it if it has to go.
 */

type Listed = Inventory['vms'][number];

interface Found extends Listed {
  readonly host: string;
  readonly details: NonNullable<Listed['details']>;
}

export interface Adoption {
  readonly instance: Instance;
  readonly found: Found;
}

const rankOf = ({ running, details }: Found): number => Number(running) + Number(running && details.guest === 'up');

/** The VMs to adopt: for each instance of the backup that has none running, the best that has run in its place. */
export function adoptionsFor(state: Deployment, listed: readonly (Listed & { readonly host: string })[]): Adoption[] {
  const running = new Set(listed.flatMap(({ id, running }) => (running ? id : [])));
  const strangers = listed.flatMap(({ details, ...vm }) =>
    details && details.boots > 0 && !state.vms.has(vm.id) ? { ...vm, details } : [],
  );
  const byLabel = new Map(
    [...state.instances.values()].filter((one) => !isLeaving(one)).map((one) => [labelOf(one), one]),
  );
  const adopted = new Map<Instance, Found>();
  // An instance that has moved to another zone has a new id, and its old group and index.
  const ways = [
    ({ instance }: KeptPlan) => state.instances.get(instance),
    ({ group, index }: KeptPlan) => byLabel.get(`${group}/${index}`),
  ];
  const unclaimed = new Set(strangers.sort((a, b) => rankOf(b) - rankOf(a) || byName(a.id, b.id)));
  for (const instanceFor of ways)
    for (const found of unclaimed) {
      const instance = instanceFor(found.details.plan);
      if (instance) unclaimed.delete(found);
      if (
        instance &&
        !adopted.has(instance) &&
        instance.migrations.length === 0 &&
        !vmsOf(instance).some(({ id }) => running.has(id))
      )
        adopted.set(instance, found);
    }
  return Array.from(adopted, ([instance, found]) => ({ instance, found }));
}

/** What the adopted VMs of all deployments hold: their hosts, their addresses and their disks. */
export const heldBy = (adoptions: readonly Adoption[]): Set<string> =>
  new Set(
    adoptions.flatMap(
      ({
        found: {
          host,
          details: { plan },
        },
      }) => [host, plan.disk?.id ?? host, ...plan.addresses.map(({ ip }) => ip)],
    ),
  );

function adoptionEvents(
  { instance, found: { id: vm, host, running, details } }: Adoption,
  now: number,
): DeploymentEvent[] {
  const { plan, boots, forwards, hardware } = details;
  const { launch, addresses, az } = plan;
  const disk = plan.disk && {
    id: plan.disk.id,
    size: plan.disk.size,
    fresh: false,
    copyOf: null,
    ...inPool(plan.disk.pool),
  };
  const healthy = running && details.guest === 'up';
  const deadline = now + instance.group.spec.update.updateWatch.highMs;
  return [
    { type: 'VmAdopted', vm, instance: instance.id, launch, disk },
    { type: 'VmPlaced', vm, host, addresses, az },
    { type: 'VmStartOrdered', vm },
    { type: 'VmStarted', vm, boots, forwards, provenAt: now, deadline, ...(hardware && { hardware }) },
    ...(healthy
      ? [{ type: 'VmJudged', vm, boots, health: 'healthy', reason: null, order: 0, deadline: null } as const]
      : []),
    // The store may lack the image of any other spec, so the instance must not be healed on that.
    { type: 'VmSeated', vm, proven: healthy && launch.hash === instance.group.spec.launch.hash },
  ];
}

/**
 * Adopts the VMs, and gives up those of the backup that they have displaced. `has` says whether a host has a VM, or null
 * if it is silent. It changes the state, so pass a copy. Returns the events, which are to be stored before the freeze ends.
 */
export function adopt(
  state: Deployment,
  adoptions: readonly Adoption[],
  held: ReadonlySet<string>,
  has: (host: string, vm: string) => boolean | null,
  now: number,
): Recorded<DeploymentEvent>[] {
  const recorder = new EventRecorder<DeploymentEvent>(now, 'conductor', (event) => evolveDeployment(state, event));
  const owners = new Set(adoptions.map(({ instance }) => instance));
  recorder.cause = 'restore';
  for (const vm of [...state.vms.values()]) {
    const { id, host, instance, addresses, disk } = vm;
    const isThere = host !== null && has(host, id);
    const clashes =
      held.has(disk?.id ?? '') ||
      addresses.some(({ ip }) => held.has(ip)) ||
      (isThere === false && held.has(host ?? ''));
    if (isGone(vm) || !(owners.has(instance) || (clashes && isThere !== true && instance.migrations.length === 0)))
      continue;
    if (!removalOf(vm))
      recorder.record(
        { type: 'VmCleared', vm: id, why: 'heal', deadline: now + CONFIRM_MS },
        undefined,
        labelOf(instance),
      );
    if (isThere === false && allows(vm.life, 'VmGone'))
      recorder.record({ type: 'VmGone', vm: id }, undefined, labelOf(instance));
  }
  for (const one of adoptions)
    for (const event of adoptionEvents(one, now)) recorder.record(event, undefined, labelOf(one.instance));
  return recorder.events;
}

/** The claim that the scheduler has to store for a VM that `adopt` has taken in. */
export function claimFor(
  state: Deployment,
  { instance, found: { id, host } }: Adoption,
): Query<'settleRestore'>['claims'][number] {
  const vm = state.vms.get(id) ?? bug(`${id} was not adopted`);
  const place = { vm: id, host, addresses: [...vm.addresses], instance: instance.id, index: instance.index };
  return {
    deployment: state.name,
    shape: shapeOf(vm),
    claim: { ...place, after: null, beside: null, avoid: [], disk: vm.disk },
  };
}
