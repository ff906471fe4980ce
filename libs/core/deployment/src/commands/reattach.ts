import {
  type DeploymentSpec,
  diskRefOf,
  type DiskView,
  type EventOf,
  type GroupSpec,
  type InstanceFailure,
  isEmptyDisk,
} from '@billet/contracts';
import { isLeaving } from '../state/instance-intent';
import { type Deployment, type Group, type Instance, isAttachedByHand } from '../state/state';
import type { ReconcileContext } from '../reconcile/context';
import { diskFor } from '../reconcile/desired-changes';

/* `deploy --reattach`: an instance that would get an empty disk takes back the orphan that its group and index last had. */

/** For each index of the group, the newest of `disks` that its instance gave up and that is still an orphan. */
export function lastOrphansOf(
  state: Deployment,
  { name, migratedFrom }: Pick<GroupSpec, 'name' | 'migratedFrom'>,
  disks: readonly DiskView[],
): Map<number, DiskView> {
  const orphans = new Map(
    disks
      .filter((one) => one.orphaned_at !== null && !one.lost && one.deployment === state.name)
      .map((one) => [one.id, one]),
  );
  const names = new Set([name, ...migratedFrom.map((one) => one.name)]);
  const last = new Map<number, DiskView>();
  const taken = new Set<DiskView>();
  for (const group of names) {
    for (const [label, ids] of state.formerDisks) {
      if (!label.startsWith(`${group}/`)) continue;
      const index = Number(label.slice(group.length + 1));
      const disk = ids.flatMap((id) => orphans.get(id) ?? []).findLast((one) => !taken.has(one));
      if (!disk || last.has(index)) continue;
      last.set(index, disk);
      taken.add(disk);
    }
  }
  return last;
}

export const reattachments = (
  state: Deployment,
  { groups }: DeploymentSpec,
  disks: readonly DiskView[],
): NonNullable<EventOf<'RevisionDeclared'>['reattach']> =>
  groups
    .filter(({ persistentDisk }) => persistentDisk > 0)
    .flatMap((spec) =>
      Array.from(lastOrphansOf(state, spec, disks), ([index, disk]) => ({
        group: spec.name,
        index,
        disk: diskRefOf(disk),
        az: disk.az,
      })),
    );

/** Attaches the orphans to their instances, copying any that is in another zone. Call it after zones are assigned. */
export function reattach(context: ReconcileContext, group: Group): void {
  if (group.reattach.size === 0 || group.inUpdate) return;
  for (const instance of group.instances) {
    const orphan = group.reattach.get(instance.index);
    const wanted = diskFor(context.state, instance);
    if (!orphan || isLeaving(instance) || !isEmptyDisk(wanted)) continue;
    const { disk, az } = orphan;
    context.recordOn(instance, { type: 'DiskAttachRequested', instance: instance.id, disk, copy: az !== instance.az });
  }
}

/**
 * Whether an orphan that a deploy reattached stays assigned to the instance after a failure. Otherwise a retry would
 * start on an empty disk.
 */
export const keepsAttach = (state: Deployment, instance: Instance, failure: InstanceFailure): boolean =>
  instance.attach !== null &&
  !isAttachedByHand(instance) &&
  !(failure.code === 'unplaced' && failure.refusal.code === 'disk-unavailable');
