import { stat } from 'node:fs/promises';
import type { DiskRef, ObservedDiskJob } from '@billet/contracts';
import type { BackupAccess } from '../../hypervisor';
import type { DiskReader, DiskStore } from '../disks/disk-store';
import type { Guest } from '../guests/guest';

type Step = Extract<ObservedDiskJob, { phase: 'working' }>['step'];

/** What one disk job gets from its host. */
export interface JobContext {
  /** The job's scratch space, which is removed when it ends. */
  readonly folder: string;
  readonly signal: AbortSignal;
  readonly backups: BackupAccess;
  storeOf(disk: DiskRef): DiskStore;
  /** Has the scheduler claim scratch space for so many bytes of data and so many MiB more, and waits until it has. */
  claim(dataBytes: number, moreMib?: number): Promise<void>;
  progress(step: Step, doneBytes: number, totalBytes: number): void;
  /** Opens the disk for the time of the work. The job fails if the agent needs the disk meanwhile. */
  reading<T>(disk: DiskRef, work: (reader: DiskReader, guest: Guest | null) => Promise<T>): Promise<T>;
}

/** Reports a file's size as the progress of the work that writes it. */
export async function whileGrowing<T>(
  context: JobContext,
  step: Step,
  path: string,
  totalBytes: number,
  work: Promise<T>,
): Promise<T> {
  const look = (): void =>
    void stat(path).then(
      ({ size }) => context.progress(step, size, totalBytes),
      () => undefined,
    );
  const timer = setInterval(look, 1000);
  context.progress(step, 0, totalBytes);
  return work.finally(() => clearInterval(timer));
}
