import {
  type DiskJobOrder,
  type DiskRef,
  type ImportPiece,
  messageOf,
  type ObservedDiskJob,
  type Reply,
} from '@billet/contracts';
import type { DiskJobAction } from '@billet/host';
import { abortable } from '../../abortable';
import type { BackupAccess, DiskJobs } from '../../hypervisor';
import type { DiskStore } from '../disks/disk-store';
import { requireRoom } from '../disks/full-disk';
import type { Guest } from '../guests/guest';
import type { DiskTurns } from './disk-turns';
import { Export } from './export';
import { Import } from './import';
import type { JobContext } from './job-context';
import type { ScratchSpace } from './scratch-space';
import { takeSnapshot } from './take-snapshot';

const MIB = 2 ** 20;
const PROGRESS_MS = 500;

/** A qcow2 file's tables take some room too, and the guest writes on between the measuring and the moment. */
const scratchFor = (dataBytes: number): number => Math.ceil((dataBytes * 1.02) / MIB) + 32;

/** What disk jobs need from the rest of the hypervisor. */
export interface DiskJobHost {
  readonly scratch: ScratchSpace;
  readonly turns: DiskTurns;
  readonly backups: BackupAccess;
  storeOf(disk: DiskRef): DiskStore;
  /** The running VM that has the disk open. It throws if the disk's VM is migrating, since this copy may be the old one. */
  holderOf(disk: string): Promise<Guest | null>;
}

interface RunningJob {
  readonly stop: AbortController;
  proceed: () => void;
  done: Promise<void>;
  transfer?: Export | Import;
}

export class QemuDiskJobs implements DiskJobs {
  private readonly jobs = new Map<string, RunningJob>();
  private changed: (observed: ObservedDiskJob) => void = () => undefined;

  constructor(private readonly host: DiskJobHost) {}

  follow(changed: (observed: ObservedDiskJob) => void): void {
    this.changed = changed;
  }

  perform(action: DiskJobAction): void {
    if (action.action === 'begin') this.begin(action.order);
    else if (action.action === 'proceed') this.jobs.get(action.id)?.proceed();
    else this.jobs.get(action.id)?.stop.abort(new Error('it was called off'));
  }

  async readExport(job: string, index: number): Promise<Reply<'exportFromHost'>> {
    const transfer = this.jobs.get(job)?.transfer;
    return transfer instanceof Export ? transfer.read(index) : null;
  }

  async writeImport(job: string, piece: ImportPiece): Promise<Reply<'importToHost'>> {
    const transfer = this.jobs.get(job)?.transfer;
    return { taken: transfer instanceof Import && (await transfer.write(piece)) };
  }

  /** Fails every job, and waits until their scratch space is gone. */
  async interrupt(reason: string): Promise<void> {
    for (const { stop } of this.jobs.values()) stop.abort(new Error(reason));
    await Promise.all(Array.from(this.jobs.values(), ({ done }) => done));
  }

  private begin(order: DiskJobOrder): void {
    const { job } = order;
    const { id } = job;
    const running: RunningJob = { stop: new AbortController(), proceed: () => undefined, done: Promise.resolve() };
    const { signal } = running.stop;
    this.jobs.set(id, running);
    running.done = this.host.scratch
      .using(id, job.kind === 'import' ? job.disk : null, (folder) =>
        this.run(order, running, this.contextFor(id, folder, running)),
      )
      .catch((error: unknown): ObservedDiskJob => {
        const cause: unknown = signal.aborted ? signal.reason : error;
        return { id, phase: 'failed', error: messageOf(cause).slice(0, 2000) };
      })
      .then((outcome) => {
        // Whatever the job still has in flight ends with it, and reports nothing more.
        running.stop.abort();
        this.jobs.delete(id);
        this.changed(outcome);
      });
  }

  private async run({ job, parent }: DiskJobOrder, running: RunningJob, context: JobContext): Promise<ObservedDiskJob> {
    if (job.kind === 'snapshot') return takeSnapshot(context, job, parent);
    const transfer = (running.transfer = job.kind === 'import' ? new Import(context, job) : new Export(context, job));
    // An import has its disk for the whole time, so that a deletion of that disk ends the job first.
    const work = (): Promise<void> => transfer.run();
    const interrupt = (reason: string): void => running.stop.abort(new Error(reason));
    await (job.kind === 'import' ? this.host.turns.reading(job.disk.id, interrupt, work) : work());
    return { id: job.id, phase: 'done' };
  }

  private contextFor(id: string, folder: string, running: RunningJob): JobContext {
    const { host } = this;
    const { signal } = running.stop;
    let last = { step: '', at: 0 };
    return {
      folder,
      signal,
      backups: host.backups,
      storeOf: (disk) => host.storeOf(disk),
      claim: async (dataBytes, moreMib = 0) => {
        await requireRoom(folder, dataBytes, 'the copy');
        const claimed = new Promise<void>((resolve) => (running.proceed = resolve));
        this.changed({ id, phase: 'measured', scratch: scratchFor(dataBytes) + moreMib });
        await abortable(claimed, signal);
      },
      progress: (step, doneBytes, totalBytes) => {
        if (signal.aborted || (step === last.step && Date.now() < last.at + PROGRESS_MS)) return;
        last = { step, at: Date.now() };
        this.changed({ id, phase: 'working', step, doneBytes, totalBytes });
      },
      reading: (disk, work) =>
        host.turns.reading(
          disk.id,
          (reason) => running.stop.abort(new Error(reason)),
          async () => {
            signal.throwIfAborted();
            const guest = await host.holderOf(disk.id);
            const reader = await host.storeOf(disk).openReader(disk.id, folder, signal);
            try {
              const result = await work(reader, guest);
              await reader.verify();
              return result;
            } catch (error) {
              const fault = signal.aborted ? null : await reader.fault();
              throw fault === null ? error : new Error(fault);
            } finally {
              await reader.close().catch(() => undefined);
            }
          },
        ),
    };
  }
}
