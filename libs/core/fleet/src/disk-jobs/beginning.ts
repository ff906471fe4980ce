import {
  type Body,
  byName,
  type Disk,
  type DiskJob,
  diskRefOf,
  type Failure,
  type FleetCommand,
  idMadeBy,
  refused,
  refusedAsMissing,
  type SnapshotOutcome,
  type SnapshotTerms,
  thousands,
} from '@billet/contracts';
import type { Recorder } from '../claims/asks';
import { hostsOfPool } from '../pools/pools';
import { claimOf, type Fleet, type FleetHost, hostOf, isLost } from '../state/state';
import { failJob } from './ending';

/* The commands and asks that begin a disk job, and the choice of its host. */

export type DiskJobCommand = Extract<
  FleetCommand,
  { type: 'snapshot-disk' | 'delete-snapshot' | 'export-disk' | 'import-disk' | 'cancel-disk-job' }
>;

const MIB = 2 ** 20;

/** A day for the jobs that are ahead of it, and a second for each MiB. A copy that stands still ends far sooner. */
const deadlineFor = (now: number, size: number): number => now + 86_400_000 + size * 1000;

export const freeMibOf = ({ config, used }: FleetHost): number => Math.max(0, config.limit.disk - used.disk);

/** Of the hosts that can take a job now, the one with the most room. */
function roomiest(hosts: Iterable<FleetHost>): FleetHost | undefined {
  const able = [...hosts].filter(({ silent, facts }) => !silent && facts.diskJobs && !facts.diskFull);
  return able.sort(
    (a, b) => Number(a.cordoned) - Number(b.cordoned) || freeMibOf(b) - freeMibOf(a) || byName(a.name, b.name),
  )[0];
}

/** The host that can read the disk, or why there is none. */
function readerOf(fleet: Fleet, disk: Disk): FleetHost | string {
  const holder = claimOf(fleet, fleet.holders.get(disk.id)?.at(-1) ?? null);
  if (disk.pool !== undefined && !holder)
    return roomiest(hostsOfPool(fleet, disk.pool)) ?? `no host that answers can use pool ${disk.pool}`;
  const host = hostOf(fleet, holder?.grant.host ?? disk.host);
  if (isLost(fleet, disk)) return `the disk was lost with ${host.name}`;
  if (host.silent) return `${host.name}, which has the disk, is silent`;
  return host.facts.diskJobs ? host : `the agent on ${host.name} is too old for that. Upgrade it`;
}

function snapshotJob(id: string, disk: Disk, index: number | null, terms: SnapshotTerms): DiskJob {
  const { deployment, group, instance } = disk;
  return { kind: 'snapshot', id, disk: diskRefOf(disk), owner: { deployment, group, instance, index }, terms };
}

/** Begins the snapshots that a deployment asks for. Returns the outcomes of those that have one. */
export function takeSnapshotRequests(fleet: Fleet, ask: Body<'ask'>, record: Recorder, now: number): SnapshotOutcome[] {
  const { deployment, asOf, snapshots = [] } = ask;
  return snapshots.flatMap(({ id, disk: diskId, instance, index, terms }): SnapshotOutcome | [] => {
    const [disk, last] = [fleet.disks.get(diskId), fleet.lastOutcomes.get(diskId)];
    if (last?.id === id) return last;
    if (fleet.diskJobs.has(id)) return [];
    // After a restore of the store, the snapshot may have been found in the backup store.
    if (fleet.snapshots.has(id)) return { id, instance, error: null };
    if (disk?.instance !== instance || disk.deleting)
      return { id, instance, error: 'the instance no longer has the disk' };
    const host = readerOf(fleet, disk);
    if (typeof host === 'string') return { id, instance, error: host };
    const job = snapshotJob(id, disk, index, terms);
    const deadline = deadlineFor(now, disk.size);
    record({ type: 'DiskJobBegan', job, host: host.name, deadline, askedBy: { deployment, asOf } });
    return [];
  });
}

type Beginning = { readonly job: DiskJob; readonly host: FleetHost; readonly size: number } | Failure;

function onDisk(fleet: Fleet, disk: Disk, job: DiskJob): Beginning {
  const host = disk.deleting ? 'the disk is being deleted' : readerOf(fleet, disk);
  return typeof host === 'string' ? refused(`Cannot read ${disk.id}: ${host}.`) : { job, host, size: disk.size };
}

function exportOf(fleet: Fleet, source: string, id: string): Beginning {
  const [disk, snapshot] = [fleet.disks.get(source), fleet.snapshots.get(source)];
  if (disk) return onDisk(fleet, disk, { kind: 'export-disk', id, disk: diskRefOf(disk) });
  if (!snapshot)
    return refusedAsMissing(`There is no snapshot or disk ${source}. "billet snapshots" and "billet disks" list them.`);
  const { size, chain } = snapshot;
  const bytes = chain.reduce((sum, file) => sum + file.bytes, 0);
  const host = roomiest(fleet.hosts.values());
  return host
    ? { job: { kind: 'export-snapshot', id, snapshot: source, size, bytes }, host, size }
    : refused('No host can make the file now. It takes one that answers, with an agent of this version.');
}

function importOf(fleet: Fleet, command: Extract<DiskJobCommand, { type: 'import-disk' }>): Beginning {
  const { id, az, size, bytes, dataBytes } = command;
  const inZone = [...fleet.hosts.values()].filter(({ facts }) => facts.az === az);
  const named = inZone.filter(({ name, cordoned }) => (command.host === undefined ? !cordoned : name === command.host));
  if (inZone.length === 0) return refusedAsMissing(`Zone ${az} has no hosts. "billet hosts" lists them.`);
  if (named.length === 0 && command.host !== undefined)
    return refusedAsMissing(`Zone ${az} has no host ${command.host}. "billet hosts" lists them.`);
  const host = roomiest(named);
  if (!host)
    return refused(
      `No host in zone ${az} can take a disk now. It has to answer, not be cordoned, and have an agent of this version.`,
    );
  const needed = size + Math.ceil(dataBytes / MIB);
  if (freeMibOf(host) < needed)
    return refused(
      `No host in zone ${az} has room for the disk and its file: they need ${thousands(needed)} MiB, and ${host.name} has ${thousands(freeMibOf(host))}.`,
    );
  const disk = { id: idMadeBy('disk', id), host: host.name, size };
  return { job: { kind: 'import', id: idMadeBy('import', id), disk, bytes, dataBytes }, host, size };
}

function beginningOf(
  fleet: Fleet,
  command: Exclude<DiskJobCommand, { type: 'delete-snapshot' | 'cancel-disk-job' }>,
): Beginning {
  if (command.type === 'import-disk') return importOf(fleet, command);
  if (command.type === 'export-disk') return exportOf(fleet, command.source, idMadeBy('export', command.id));
  const disk = fleet.disks.get(command.disk);
  if (!disk) return refusedAsMissing(`There is no disk ${command.disk}. "billet disks" lists them.`);
  const index = fleet.claims.get(fleet.holders.get(disk.id)?.[0] ?? '')?.grant.index ?? null;
  const terms = { reason: 'manual', ...(command.full && { full: true as const }) } as const;
  return onDisk(fleet, disk, snapshotJob(idMadeBy('snapshot', command.id), disk, index, terms));
}

export function applyDiskJobCommand(
  fleet: Fleet,
  command: DiskJobCommand,
  record: Recorder,
  now: number,
): Failure | null {
  if (command.type === 'delete-snapshot') {
    if (!fleet.snapshots.has(command.snapshot))
      return refusedAsMissing(`There is no snapshot ${command.snapshot}. "billet snapshots" lists them.`);
    record({ type: 'SnapshotsDeleted', snapshots: [command.snapshot], why: 'command' });
    return null;
  }
  if (command.type === 'cancel-disk-job') {
    const open = fleet.diskJobs.get(command.job);
    if (!open) return refusedAsMissing(`There is no disk job ${command.job}. "billet disk-jobs" lists them.`);
    failJob(fleet, open, `task ${command.id} cancelled it`, record);
    return null;
  }
  const beginning = beginningOf(fleet, command);
  if ('code' in beginning) return beginning;
  const { job, host, size } = beginning;
  record({ type: 'DiskJobBegan', job, host: host.name, deadline: deadlineFor(now, size) });
  return null;
}
