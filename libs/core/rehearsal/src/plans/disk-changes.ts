import { type DiskRef, diskRefOf, type DiskView, entry, isoTime, type Plan } from '@billet/contracts';
import { type Deployment, type Instance, isLeaving, labelOf, lastOrphansOf } from '@billet/deployment';
import type { PlannedEvent } from './planned-events';
import type { DeploymentSummary } from './steps';
import { isScaledIn, type InstanceChange } from './instance-changes';

/**
 * The disks that the rehearsal orphaned. `disks` are the fleet's before it, and `counts` says which instances to
 * include.
 */
export function orphanedIn(
  events: readonly PlannedEvent[],
  before: DeploymentSummary,
  disks: readonly DiskView[],
  counts: (instance: string) => boolean,
): Plan['orphaned_disks'] {
  const inUse = new Map(disks.flatMap((disk) => (disk.orphaned_at === null ? [[disk.id, disk] as const] : [])));
  return events.flatMap((event) => {
    if (event.type !== 'DiskReturned' || !counts(event.instance)) return [];
    const was = before.get(event.instance);
    // An instance that is still starting has a disk in the fleet before it counts as its own.
    const disk = was?.disk?.id === event.disk ? was.disk : !event.unused && inUse.get(event.disk);
    return was && disk ? { ...diskRefOf(disk), instance: was.label } : [];
  });
}

/** Disks that an instance still has when the rehearsal ends, and gives up once its host answers or it is started. */
export function orphanedLater(
  instanceChanges: readonly InstanceChange[],
  before: DeploymentSummary,
  state: Deployment,
): Plan['orphaned_disks'] {
  return instanceChanges.flatMap((change) => {
    const { id, attaches, disk } = change;
    const [was, instance] = [before.get(id), state.instances.get(id)];
    if (!was?.disk || instance?.disk?.id !== was.disk.id) return [];
    return isLeaving(instance) || isScaledIn(change) || attaches || disk
      ? { ...diskRefOf(was.disk), instance: was.label }
      : [];
  });
}

/** The empty disks and the orphans that instances get. `disks` are the fleet's before the rehearsal. */
export function newDisksOf(
  instanceChanges: readonly InstanceChange[],
  state: Deployment,
  disks: readonly DiskView[],
): Pick<Plan, 'empty_disks' | 'attached_disks'> {
  const taken = new Set(instanceChanges.map(({ attaches }) => attaches?.id));
  const orphans = disks.filter(({ id, orphaned_at: orphanedAt }) => orphanedAt !== null && !taken.has(id));
  const byGroup = new Map<string, ReadonlyMap<number, DiskView>>();
  const lastOrphanOf = ({ group, index }: Instance): DiskRef | null => {
    const orphan = entry(byGroup, group.name, () => lastOrphansOf(state, group.spec, orphans)).get(index);
    return orphan ? diskRefOf(orphan) : null;
  };
  const staying = instanceChanges.flatMap(({ id, disk, attaches }) => {
    const instance = state.instances.get(id);
    return instance && !isLeaving(instance) && (disk ?? attaches) ? { instance, disk, attaches } : [];
  });
  return {
    empty_disks: staying.flatMap(({ instance, disk }) =>
      disk === 'empty' ? { instance: labelOf(instance), orphan: lastOrphanOf(instance) } : [],
    ),
    attached_disks: staying.flatMap(({ instance, attaches }) =>
      attaches ? { ...diskRefOf(attaches), instance: labelOf(instance) } : [],
    ),
  };
}

/** The snapshots that the rehearsal restored, and those that it took before updates. */
export function snapshotsIn(events: readonly PlannedEvent[]): Pick<Plan, 'restored_disks' | 'snapshots_first'> {
  return {
    restored_disks: events.flatMap((event) =>
      event.type === 'DiskRestoreRequested'
        ? { instance: event.about ?? '', snapshot: event.snapshot, taken_at: isoTime(event.takenAt) }
        : [],
    ),
    snapshots_first: events.flatMap((event) =>
      event.type === 'SnapshotRequested' && event.terms.reason === 'before-update' ? (event.about ?? '') : [],
    ),
  };
}
