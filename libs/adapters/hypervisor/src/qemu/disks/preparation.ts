import { join } from 'node:path';
import { type DiskRef, type DiskRequest, hasExternalData } from '@billet/contracts';
import { abortable } from '../../abortable';
import type { Supplies } from '../../hypervisor';
import { restoreSnapshot } from '../disk-jobs/restore-snapshot';
import { ScratchSpace } from '../disk-jobs/scratch-space';
import { copyWhole } from '../disk-jobs/snapshot-files';
import { type DiskStore, qcow2 } from './disk-store';
import { PersistentDisks } from './persistent-disks';
import { chunkOfFile, receiveFile } from './transfer';

/** Where a host keeps disks, and where it gets their contents from. */
export interface DiskSources {
  readonly host: string;
  readonly disks: PersistentDisks;
  readonly scratch: ScratchSpace;
  readonly supplies: Supplies;
  storeOf(disk: Pick<DiskRef, 'pool'>): DiskStore;
}

async function fetchDisk(
  { supplies }: DiskSources,
  { id, host }: DiskRef,
  path: string,
  abandon?: AbortSignal,
): Promise<void> {
  const source = supplies.disksOf(host);
  await receiveFile(path, `the copy of disk ${id}`, await abortable(source.digest(id), abandon), (index) =>
    abortable(source.chunk(id, index), abandon),
  );
}

/** Copies a disk into a pool or out of one. Another host's file is first fetched into scratch space. */
function convert(sources: DiskSources, disk: DiskRequest, original: DiskRef, signal?: AbortSignal): Promise<void> {
  const store = sources.storeOf(disk);
  return sources.scratch.using(disk.id, { ...disk, host: sources.host }, async (cwd) => {
    const path = join(cwd, 'original.qcow2');
    const isHere =
      original.pool !== undefined || (original.host === sources.host && (await sources.disks.has(original.id)));
    if (!isHere) {
      await fetchDisk(sources, original, path, signal);
      if (hasExternalData(await chunkOfFile(path, 0)))
        throw new Error(`disk ${original.id} keeps its contents in another file`);
    }
    try {
      const from = isHere ? sources.storeOf(original).nodeOf(original.id) : qcow2(path);
      await copyWhole(from, await store.createDraft(disk.id, disk.size), { cwd, signal });
      await store.commitDraft(disk.id);
    } finally {
      await store.discardDraft(disk.id);
    }
  });
}

/** Makes, copies or grows the disk of a VM that is about to start. Returns whether the disk is new. */
export async function prepareDisk(sources: DiskSources, disk: DiskRequest, abandon?: AbortSignal): Promise<boolean> {
  const { id, size, fresh, copyOf, snapshot, pool } = disk;
  const store = sources.storeOf(disk);
  const absent = !(await store.has(id));
  if (absent && !fresh)
    throw new Error(
      `the persistent disk ${pool === undefined ? sources.disks.pathOf(id) : `${pool}/${id}`} is missing, and Billet does not replace it with an empty one`,
    );
  if (absent && copyOf)
    await ((pool ?? copyOf.pool) === undefined
      ? fetchDisk(sources, copyOf, sources.disks.pathOf(id), abandon)
      : convert(sources, disk, copyOf, abandon));
  else if (absent) {
    // A snapshot was restored into the draft when the VM was created.
    if (snapshot === undefined) await store.createDraft(id, size);
    await store.commitDraft(id);
  }
  await store.fit(id, size, abandon);
  return absent;
}

/** Fills the disk's draft, which becomes the disk only when the VM starts. The VM that it replaces runs on meanwhile. */
export function restoreDraft(
  sources: DiskSources,
  disk: DiskRequest,
  snapshot: string,
  abandon?: AbortSignal,
): Promise<void> {
  const store = sources.storeOf(disk);
  return sources.scratch.using(disk.id, { ...disk, host: sources.host }, async (folder) => {
    try {
      await restoreSnapshot(
        sources.supplies.backups,
        snapshot,
        await store.createDraft(disk.id, disk.size),
        folder,
        abandon,
      );
    } catch (error) {
      await store.discardDraft(disk.id);
      throw error;
    }
  });
}
