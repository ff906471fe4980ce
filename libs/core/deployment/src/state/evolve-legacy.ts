import type { EventOf, GroupSpec } from '@billet/contracts';
import { isHeld } from './instance-intent';
import type { Deployment, Group, Instance } from './state';
import { serves, type VmSpec, vmSpecOf } from './vm';

/*
 * Events of formats 1 and 2 omit some decisions that today's events record. These functions repeat how those releases
 * made them. They are copies on purpose, and must never change, or they would rewrite what users have stored.
 */

/** The count that a RevisionDeclared without `counts` gave a group. */
export function legacyCount(state: Deployment, { restores }: EventOf<'RevisionDeclared'>, spec: GroupSpec): number {
  const { name, instances, seats, autoscale } = spec;
  const group = state.groups.get(name);
  const kept = group && !group.dropped && group.spec.instances === instances && seats.length === 0;
  const count = restores?.counts.find(([one]) => one === name)?.[1] ?? (kept ? group.count : instances);
  return autoscale ? Math.min(Math.max(count, autoscale.min), autoscale.max) : count;
}

/** The indexes of the instances whose VMs a GroupSeated without `outdated` found out of date. */
export const legacyOutdated = ({ instances, spec }: Group): number[] =>
  [...instances]
    .filter((instance) => {
      const { vm, az, staticIps, attach } = instance;
      if (!vm || isHeld(instance)) return false;
      const diskSize = vm.disk?.size ?? 0;
      return (
        vm.launch.hash !== spec.launch.hash ||
        vm.assignedAz !== az ||
        vm.staticIps.map(({ ip }) => ip).join() !== staticIps.map(({ ip }) => ip).join() ||
        diskSize < spec.persistentDisk ||
        (diskSize > 0 && spec.persistentDisk === 0) ||
        attach !== null
      );
    })
    .map(({ index }) => index);

/** Whether a GroupSeated without `outdated` began a blue/green update. */
export const legacyBlueGreen = ({ instances, spec: { launch, update } }: Group): boolean =>
  update.strategy === 'blue-green' &&
  [...instances].some(({ vm, standby }) => standby !== null || (serves(vm) && vm?.launch.hash !== launch.hash));

/** The host that a VmRequested without `leaves` had to avoid. */
export const legacyLeaves = ({ vm, disk }: Instance, { why }: EventOf<'VmRequested'>): string | null =>
  why === 'evict' || why === 'drain' ? ((vm ?? disk)?.host ?? null) : null;

/** The spec of a VmRequested without `source`. Such a VM awaited a signal only if it had the current spec. */
export const legacySpec = ({ group, proven }: Instance, { launch }: EventOf<'VmRequested'>): VmSpec | null =>
  launch === group.spec.launch.hash ? vmSpecOf(group.spec) : proven && { launch: proven.launch, signalMs: null };
