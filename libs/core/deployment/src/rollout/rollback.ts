import {
  canonical,
  type DiskView,
  type EventOf,
  type Failure,
  groupBy,
  type GroupSpec,
  isEmptyDisk,
  LIMITS,
  refused,
  refusedAsMissing,
  type StaticIp,
} from '@billet/contracts';
import { withinLimits } from '../reconcile/counts';
import { isRemovedByDeploy, isLeaving } from '../state/instance-intent';
import { isHalted, isRolling } from '../state/rollout-state';
import {
  type Deployment,
  type Group,
  type Instance,
  type Orphan,
  orphanToAttach,
  type Restorable,
} from '../state/state';
import type { ReconcileContext } from '../reconcile/context';
import { diskFor } from '../reconcile/desired-changes';

/*
 * A rollback is a new revision with an earlier revision's spec, so it goes through the gate like any update. It also
 * guarantees that an instance gets back the disk which an undone revision took from it, if that disk still exists.
 *
 * Example: revision 4 has db with 3 instances. Revision 5 cuts it to 2, which orphans the disk of db/2, and then fails.
 * The rollback is revision 6, with the spec of 4. It adds db/2 again in its disk's zone, and attaches that disk.
 */

/** The revision to return to, or why there is none. */
export function rollbackTarget(state: Deployment, wanted: number | null): Restorable | Failure {
  const { name, restorable } = state;
  if (wanted === null) {
    const settled = !isHalted(state) && restorable.at(-1)?.revision === state.specRevision;
    const differs = ({ manifest, spec }: Restorable): boolean =>
      manifest !== state.manifest ||
      canonical(spec.groups.map(({ launch }) => launch)) !== canonical(state.spec.groups.map(({ launch }) => launch));
    const target = settled ? restorable.findLast(differs) : restorable.at(-1);
    return target ?? refused(`${name} has no earlier revision that succeeded, so there is nothing to return to.`);
  }
  if (wanted < 1 || wanted > state.revision)
    return refusedAsMissing(`${name} has no revision ${wanted}. "billet history" lists them.`);
  return (
    restorable.find(({ revision, until }) => revision <= wanted && wanted <= (until ?? state.revision)) ??
    refused(
      `Revision ${wanted} cannot be returned to. Only the last ${LIMITS.keptRevisions} that succeeded can, and none from before a deletion. "billet history" marks them.`,
    )
  );
}

/**
 * Whether the group is the one that the target revision calls `name`. A rename keeps it the same group, and a merge
 * does not.
 */
function isOrWasCalled({ spec }: Group, name: string, target: Restorable): boolean {
  const names = new Set([spec.name, ...spec.migratedFrom.map((one) => one.name)]);
  return (
    spec.name === name || (names.has(name) && target.spec.groups.filter((one) => names.has(one.name)).length === 1)
  );
}

/**
 * A group's count after the rollback. A count from `scale` stays. A count from an undone manifest is undone with it.
 */
function countAfter(state: Deployment, target: Restorable, { name, instances, seats }: GroupSpec): number {
  if (seats.length > 0) return instances;
  const group = [...state.groups.values()].find((one) => !one.dropped && isOrWasCalled(one, name, target));
  // Static IPs fix a group's count, so a `scale` of such a group has set nothing.
  const isScaled = group?.scaled && group.spec.seats.length === 0;
  if (group && (isScaled || target.revision === state.specRevision)) return group.count;
  return target.counts.get(name) ?? instances;
}

/**
 * The event that declares the rollback. `disks` lists the fleet's disks. Without it, every orphan is assumed to still
 * exist.
 */
export function restoration(
  state: Deployment,
  target: Restorable,
  disks?: readonly DiskView[],
): EventOf<'RevisionDeclared'> {
  const byId = new Map(disks?.map((disk) => [disk.id, disk]));
  const isThere = ({ disk, instance }: Orphan): boolean => {
    const now = byId.get(disk.id);
    return now !== undefined && !now.lost && now.instance.endsWith(`/${instance}`);
  };
  // A disk that was moved may have been written to since, so the rollback moves it back and does not use the old copy.
  const groups = target.spec.groups.map((spec) =>
    state.groups.get(spec.name)?.spec.update.moveDisks
      ? { ...spec, update: { ...spec.update, moveDisks: true } }
      : spec,
  );
  const counts = groups.map((spec): [string, number] => [
    spec.name,
    withinLimits(spec, countAfter(state, target, spec)),
  ]);
  return {
    type: 'RevisionDeclared',
    revision: state.revision + 1,
    manifest: target.manifest,
    spec: { ...target.spec, groups },
    counts,
    keepsSettings: true,
    restores: {
      revision: target.revision,
      counts,
      goneDisks: disks ? [...state.orphans.values()].filter((one) => !isThere(one)).map(({ disk }) => disk.id) : [],
    },
  };
}

const orphanedSince = ({ restoring, specRevision, orphans }: Deployment): Orphan[] =>
  [...orphans.values()].filter((one) => one.specRevision > (restoring ?? Infinity) && one.specRevision < specRevision);

/** Whether the instance was added by a revision that is now being undone. */
export const isFromUndoneRevision = ({ restoring, specRevision }: Deployment, instance: Instance): boolean =>
  !instance.group.inUpdate && instance.specRevision > (restoring ?? Infinity) && instance.specRevision < specRevision;

/** Reinstates the instances that the undone revision was removing, if they still have their disks. */
export function reinstateWithDisks(context: ReconcileContext, group: Group): void {
  if (context.state.restoring === null || group.inUpdate || group.dropped) return;
  for (const instance of group.instances) {
    if (isRemovedByDeploy(instance) && instance.disk && group.spec.azs.includes(instance.az))
      context.recordOn(instance, { type: 'InstanceReinstated', instance: instance.id });
  }
}

const isLeavingOrGone = (instance: Instance | undefined): boolean => !instance || isLeaving(instance);

/** The orphans that a rollback can give back to one group's instances. */
export class ReclaimableOrphans {
  private readonly byIp = new Map<string, Orphan>();
  private readonly byOwner: Map<string, Orphan[]>;
  /** The orphans of instances that are gone, with the lowest index last. */
  private readonly spare: Orphan[];
  private readonly taken = new Set<Orphan>();

  constructor(
    private readonly state: Deployment,
    { name, inUpdate, spec }: Group,
  ) {
    const orphans =
      inUpdate || spec.persistentDisk === 0 ? [] : orphanedSince(state).filter(({ group }) => group === name);
    this.byOwner = groupBy(orphans, ({ instance }) => instance);
    this.spare = orphans
      .filter(({ instance }) => isLeavingOrGone(state.instances.get(instance)))
      .sort((a, b) => b.index - a.index);
    for (const orphan of this.spare) for (const { ip } of orphan.staticIps) this.byIp.set(ip, orphan);
  }

  /**
   * Takes an orphan for the instance. An older instance gets only its own disk back. A new one gets that of an instance
   * that is gone.
   */
  take(candidate: Instance | null, zones: readonly string[], staticIps: readonly StaticIp[]): Orphan | undefined {
    const fits = (orphan: Orphan | undefined): boolean =>
      orphan !== undefined && !this.taken.has(orphan) && zones.includes(orphan.az);
    while (this.taken.has(this.spare.at(-1) as Orphan)) this.spare.pop();
    let orphan: Orphan | undefined;
    if (candidate && !isFromUndoneRevision(this.state, candidate)) orphan = this.byOwner.get(candidate.id)?.find(fits);
    else
      orphan =
        staticIps.length > 0 ? staticIps.map(({ ip }) => this.byIp.get(ip)).find(fits) : this.spare.findLast(fits);
    if (orphan) this.taken.add(orphan);
    return orphan;
  }
}

/** In a rollback, gives an instance its former disk instead of an empty one. Returns whether it recorded an event. */
export function reclaimOwnDisk(context: ReconcileContext, instance: Instance): boolean {
  const { state } = context;
  if (
    state.restoring === null ||
    state.orphans.size === 0 ||
    isLeaving(instance) ||
    instance.failure ||
    !isRolling(state)
  )
    return false;
  const wanted = diskFor(state, instance);
  if (!isEmptyDisk(wanted)) return false;
  const orphan = orphanedSince(state).find((one) => one.instance === instance.id && one.az === instance.az);
  if (orphan)
    context.recordOn(instance, { type: 'DiskAttachRequested', instance: instance.id, disk: orphan.disk, copy: false });
  return orphan !== undefined;
}

const LOOK_AGAIN_MS = 100;

/** Whether the instance has to wait for the scheduler to hear that its orphan's last owner gave the disk up. */
export function awaitsOrphan(context: ReconcileContext, instance: Instance): boolean {
  const orphan = orphanToAttach(instance);
  if (!orphan || context.state.restoring === null || !context.outbox.isReturning(orphan.id)) return false;
  return !context.reached(instance, context.now + LOOK_AGAIN_MS);
}
