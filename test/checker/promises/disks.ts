import { type Boot, spans } from '../boots';
import { groupedBy, type History } from '../history';
import { isRollout } from '../timeline';
import { hasDisk, staticIpsOf } from '../written';
import { heldTwice } from './sharing';

/* Promises 4 and 9, about data. A disk has data once a VM has been healthy on it. */

/** A guest may run on beside the next user of its pooled disk, or of a copy of that, only while its host is barred. */
function secondWriters({ stays, evidence: { bars } }: History): string[] {
  const isBarred = ({ host }: Boot, from: number, until: number) =>
    bars.some((bar) => bar.host === host && bar.from <= from && bar.until >= until);
  const pooled = stays.filter(({ pool }) => pool !== undefined);
  return stays.flatMap((later) =>
    pooled
      .filter((one) => (one.disk === later.disk || one.disk === later.copy_of) && spans(one, later.began))
      .filter((one) => ![one, later].some((either) => isBarred(either, later.time, either.endedAt)))
      .map((one) => `${one.disk} can be written by ${one.vm} while ${later.vm} has its data`),
  );
}

export function mistreatedDisks(history: History): string[] {
  const { journal, live } = history.evidence;
  const asked = new Set(history.commands.flatMap(({ type, disk }) => (type === 'delete-disk' ? disk : [])));
  const listed = new Set(live.disks.map(({ id }) => id));
  const used = new Set(history.boots.flatMap(({ disk }) => disk ?? []));
  return [
    ...heldTwice(history, ({ disk, pool }) => (disk === null || pool !== undefined ? [] : [disk])),
    ...secondWriters(history),
    ...journal
      .filter(({ action, disk }) => action === 'delete-disk' && !asked.has(disk ?? ''))
      .map(({ disk }) => `${disk} was deleted unasked`),
    ...[...used].filter((disk) => !listed.has(disk) && !asked.has(disk)).map((disk) => `${disk} was lost track of`),
  ];
}

/** A start of an instance that had data, on something other than that data or a copy of it. */
export interface DiskChange {
  /** The last boot that was healthy on the data. */
  readonly before: Boot;
  readonly after: Boot;
}

/** A first disk whose host fell silent before it reported the VM is kept as an orphan, and never was the instance's. */
const wasNeverReported = (history: History, { id, vm, host, time }: Boot) =>
  history.listingOf(id)?.reported.has(vm) === false &&
  history.disturbed(time, Infinity, (one) => one.kind === 'unreachable' && one.host === host);

export function diskChanges(history: History): DiskChange[] {
  const changes: DiskChange[] = [];
  for (const boots of groupedBy(history.boots, ({ id }) => id).values()) {
    let before: Boot | null = null;
    // The disk that last had a healthy VM, and those that VMs have only been tried on since.
    let current = new Set<string | null | undefined>();
    for (const boot of boots) {
      // A guest from before there was a disk may reboot by itself, on a host that is cut off.
      if (before && boot.disk === null && boot.createdAt < before.createdAt) continue;
      if (before && !current.has(boot.disk) && !current.has(boot.copy_of)) changes.push({ before, after: boot });
      current.add(boot.disk);
      if (!before && wasNeverReported(history, boot)) continue;
      if (boot.healthy.length > 0) [before, current] = [boot.disk === null ? null : boot, new Set([boot.disk])];
    }
  }
  return changes;
}

/** `attach-disk`, `restore-disk` and `--fresh-disk` name the instance, and the first two what it is to get. */
export const isRecovery = (history: History, { before, after }: DiskChange) =>
  history.commands.some(
    ({ instances, at, endedAt, type, disk, snapshot, freshDisk }) =>
      instances.includes(after.id) &&
      at <= after.time &&
      (type === 'attach-disk'
        ? disk === after.disk || disk === after.copy_of
        : (type === 'restore-disk' ? snapshot === after.restored_from : freshDisk) && endedAt >= before.time),
  );

/** Whether a manifest leaves the instance no way to keep its disk, or a rollback or `--reattach` gives it an orphan. */
function isAskedByManifest(history: History, { before, after }: DiskChange) {
  const zones = history.factsBetween(before.host, before.time, after.time).map(({ az }) => az);
  const isOrphan = history.boots.some(
    ({ disk, began }) => disk !== null && began < after.began && (disk === after.disk || disk === after.copy_of),
  );
  return history
    .timelineOf(after)
    .between(history.requestedAfter(before), after.time)
    .some((period) => {
      const group = history.declaredIn(period, after);
      if (!group || !hasDisk(group)) return group !== undefined;
      const restores = period.declaredBy?.log.some((line) => line.step === 'revision' && line.restores !== null);
      if (isOrphan && (restores || period.declaredBy?.reattach)) return true;
      const changesIp = staticIpsOf(group).length > 0 && before.ips.join() !== after.ips.join();
      return !group.update.move_disks && before.pool === undefined && (!group.azs.includes(zones.at(-1)!) || changesIp);
    });
}

export function lostData(history: History): string[] {
  return diskChanges(history).flatMap((change) => {
    const { before, after } = change;
    const rollouts = history
      .commandsTo(after.deployment)
      .filter((one) => isRollout(one) && one.at <= after.time && one.endedAt >= before.time);
    const wasShown = rollouts.some(({ confirmed }) => confirmed?.orphans.includes(before.disk!));
    return wasShown || isRecovery(history, change) || isAskedByManifest(history, change)
      ? []
      : `${after.instance} had its data on ${before.disk}, and ${after.vm} started on ${after.disk ?? 'no disk'} unasked`;
  });
}
