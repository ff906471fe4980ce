import { type DiskJobOf, type DiskJobOrder, hashOf, type ObservedDiskJob } from '@billet/contracts';
import type { DiskJobAction } from './local-disk-jobs';

const COPY_MS = 100;
const MIB = 2 ** 20;
/** A simulated disk has no contents. A hundredth of it counts as changed between two snapshots, and as scratch space. */
const CHANGED_SHARE = 0.01;

interface Taking {
  readonly job: DiskJobOf<'snapshot'>;
  readonly parent: string | null;
  /** Infinity until the scratch space is claimed. */
  endsAt: number;
}

/** A simulated machine's snapshots, in the phases of real ones. */
export class SimulatedDiskJobs {
  changed: (observed: ObservedDiskJob) => void = () => undefined;
  private readonly taking = new Map<string, Taking>();

  constructor(
    private readonly canRead: (job: DiskJobOf<'snapshot'>) => boolean,
    private readonly trackedSince: Map<string, string>,
  ) {}

  perform(action: DiskJobAction, now: number): void {
    const taking = this.taking.get(action.id);
    if (action.action === 'begin') return this.begin(action.order);
    if (action.action === 'withdraw') return void this.taking.delete(action.id);
    if (!taking) return;
    taking.endsAt = now + COPY_MS;
    this.trackedSince.set(taking.job.disk.id, action.id);
  }

  /** Fails the snapshots that are being taken: all of them, or those of one disk. */
  interrupt(error: string, disk?: string | null): void {
    for (const [id, { job }] of this.taking) {
      if (disk !== undefined && disk !== job.disk.id) continue;
      this.taking.delete(id);
      this.changed({ id, phase: 'failed', error });
    }
  }

  wakeAt(): number {
    let soonest = Infinity;
    for (const { endsAt } of this.taking.values()) soonest = Math.min(soonest, endsAt);
    return soonest;
  }

  advance(now: number): void {
    for (const [id, { job, parent, endsAt }] of this.taking) {
      if (endsAt > now) continue;
      const { size } = job.disk;
      const file = { bytes: Math.ceil(size * MIB * (parent === null ? 1 : CHANGED_SHARE)), sha256: hashOf(id) };
      this.taking.delete(id);
      const flushed = job.terms.hook !== undefined;
      this.changed({ id, phase: 'stored', file, parent, takenAt: endsAt - COPY_MS, size, flushed });
    }
  }

  private begin({ job, parent }: DiskJobOrder): void {
    const { id } = job;
    if (job.kind !== 'snapshot')
      return this.changed({ id, phase: 'failed', error: 'a simulated disk has no contents' });
    if (!this.canRead(job)) return this.changed({ id, phase: 'failed', error: 'its host does not have the disk' });
    const tracked = parent !== undefined && this.trackedSince.get(job.disk.id) === parent;
    this.taking.set(id, { job, parent: tracked ? parent : null, endsAt: Infinity });
    this.changed({ id, phase: 'measured', scratch: Math.ceil(job.disk.size * CHANGED_SHARE) });
  }
}
