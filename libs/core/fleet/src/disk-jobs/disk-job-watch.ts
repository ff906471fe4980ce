import {
  type DiskJobOrder,
  type DiskJobView,
  type DiskReport,
  groupBy,
  LIMITS,
  LONGEST_CHAIN,
  type Notice,
  type ObservedDiskJob,
  type Snapshot,
  takeAll,
  thousands,
} from '@billet/contracts';
import type { Recorder } from '../claims/asks';
import { type Fleet, hostOf, type OpenDiskJob } from '../state/state';
import { freeMibOf } from './beginning';
import type { BackupChore } from './chores';
import { endJob, failJob, NOUNS } from './ending';

/** The snapshot that the job's may build on: its disk's newest, unless that ends a chain. */
export function parentOf(fleet: Fleet, { job }: OpenDiskJob): Snapshot | undefined {
  const newest =
    job.kind === 'snapshot' && !job.terms.full ? fleet.snapshotsOfDisk.get(job.disk.id)?.at(-1) : undefined;
  return newest && newest.chain.length < LONGEST_CHAIN ? newest : undefined;
}

const subjectOf = ({ job }: OpenDiskJob): string => ('disk' in job ? job.disk.id : job.snapshot);

/** The jobs whose turn it is on one host: the oldest few, and one for each disk. */
const dueAmong = (jobs: readonly OpenDiskJob[]): OpenDiskJob[] =>
  [...groupBy(jobs, subjectOf).values()].flatMap((ofOne) => ofOne.slice(0, 1)).slice(0, LIMITS.diskJobsPerHost);

/** Follows the hosts' disk jobs. What it has seen of them is not stored, since each host says it again. */
export class DiskJobWatch {
  private readonly seen = new Map<string, ObservedDiskJob>();
  /** The jobs that were open after the last decision, each with its scratch space. */
  private known = new Map<OpenDiskJob, number | null>();
  private readonly toOrder = new Set<string>();
  /** Whether a host has stored a snapshot since the last decision. */
  private newlyStored = false;

  constructor(
    private readonly fleet: Fleet,
    private readonly epoch: number,
  ) {}

  take({ host, jobs }: DiskReport): void {
    for (const observed of jobs) {
      const before = this.seen.get(observed.id)?.phase;
      if (this.fleet.diskJobs.get(observed.id)?.host !== host) this.toOrder.add(host);
      // A restarted agent calls the job failed, and a late report says less than this one.
      else if (before !== 'stored') this.seen.set(observed.id, observed);
      this.newlyStored ||= observed.phase === 'stored' && before !== 'stored';
    }
  }

  /** Takes each job's next step. Call it after a decision's inputs have been taken. */
  review(record: Recorder, now: number): void {
    for (const open of this.fleet.diskJobs.values()) {
      const fault = this.faultOf(open, now) ?? this.advance(open, record);
      if (fault !== null) failJob(this.fleet, open, fault, record);
    }
  }

  /** The orders of the hosts whose jobs have changed, or with `all` of every host that has one, and the outcomes. */
  notices(all: boolean): Notice[] {
    const { fleet, known } = this;
    if (known.size + fleet.diskJobs.size + this.toOrder.size === 0) return [];
    const ended = [...known.keys()].filter(({ job }) => !fleet.diskJobs.has(job.id));
    for (const { job, host } of ended) {
      this.seen.delete(job.id);
      this.toOrder.add(host);
    }
    for (const open of fleet.diskJobs.values())
      if (all || known.get(open) !== open.scratch) this.toOrder.add(open.host);
    this.known = new Map(Array.from(fleet.diskJobs.values(), (open) => [open, open.scratch]));
    const byHost = groupBy(fleet.diskJobs.values(), ({ host }) => host);
    const stamp = { epoch: this.epoch, version: fleet.version };
    const orders = takeAll(this.toOrder).map((host): Notice => {
      const jobs = dueAmong(byHost.get(host) ?? []).map((open) => this.orderOf(open));
      return { kind: 'diskOrders', body: { host, stamp, jobs } };
    });
    return [...orders, ...ended.flatMap((open) => this.outcomeOf(open))];
  }

  /** Whether a snapshot has begun to wait for its record since the last call. */
  hasNewChores(): boolean {
    const { newlyStored } = this;
    this.newlyStored = false;
    return newlyStored;
  }

  chores(): BackupChore[] {
    return [...this.fleet.diskJobs.values()].flatMap((open) => {
      const snapshot = this.storedBy(open);
      return snapshot ? { kind: 'list', snapshot } : [];
    });
  }

  views(): DiskJobView[] {
    return Array.from(this.fleet.diskJobs.values(), (open) => {
      const { job, host, task } = open;
      const seen = this.seen.get(job.id);
      const working = seen?.phase === 'working' ? seen : undefined;
      return {
        id: job.id,
        kind: NOUNS[job.kind],
        of: subjectOf(open),
        deployment:
          (this.fleet.disks.get(subjectOf(open)) ?? this.fleet.snapshots.get(subjectOf(open)))?.deployment ?? null,
        host,
        task,
        step: seen?.phase === 'stored' ? 'verifying' : (working?.step ?? 'queued'),
        done_bytes: working?.doneBytes ?? 0,
        total_bytes: working?.totalBytes ?? 0,
      };
    });
  }

  private orderOf(open: OpenDiskJob): DiskJobOrder {
    return { job: open.job, parent: parentOf(this.fleet, open)?.id, scratch: open.scratch ?? undefined };
  }

  private outcomeOf({ job, askedBy: deployment }: OpenDiskJob): Notice | [] {
    const outcome = job.kind === 'snapshot' ? this.fleet.lastOutcomes.get(job.disk.id) : undefined;
    if (deployment === null || !outcome) return [];
    const nothingElse = { granted: [], refused: [], reviewed: [], released: [], disks: [] };
    return { kind: 'answer', body: { deployment, ...nothingElse, snapshotted: [outcome] } };
  }

  private faultOf({ job, host, deadline }: OpenDiskJob, now: number): string | null {
    const seen = this.seen.get(job.id);
    if (seen?.phase === 'failed') return seen.error;
    if (now >= deadline) return 'it did not end in time';
    return hostOf(this.fleet, host).silent && seen?.phase !== 'stored' ? `${host} has stopped answering` : null;
  }

  /** Returns why the job cannot go on, if it cannot. */
  private advance(open: OpenDiskJob, record: Recorder): string | null {
    const { job } = open;
    const seen = this.seen.get(job.id);
    if (seen?.phase === 'measured' && open.scratch === null) return this.claimScratch(open, seen.scratch, record);
    if (seen?.phase === 'stored' && !this.storedBy(open)) return 'the snapshot that it builds on was deleted meanwhile';
    if (seen?.phase !== 'done') return null;
    const event =
      job.kind === 'import'
        ? ({ type: 'DiskImported', job: job.id, disk: job.disk } as const)
        : ({ type: 'DiskExported', job: job.id } as const);
    if (job.kind !== 'snapshot') endJob(this.fleet, open, [event], null, record);
    return null;
  }

  private claimScratch(open: OpenDiskJob, size: number, record: Recorder): string | null {
    const free = freeMibOf(hostOf(this.fleet, open.host));
    if (size <= free) record({ type: 'ScratchClaimed', job: open.job.id, size });
    const mayGetMore = [...this.fleet.diskJobs.values()].some(
      ({ host, scratch }) => host === open.host && scratch !== null,
    );
    return mayGetMore
      ? null
      : `it needs ${thousands(size)} MiB of scratch space on ${open.host}, which has ${thousands(free)} MiB that is not claimed`;
  }

  /** The snapshot whose file the job's host has stored. */
  private storedBy({ job }: OpenDiskJob): Snapshot | null {
    const seen = this.seen.get(job.id);
    if (job.kind !== 'snapshot' || seen?.phase !== 'stored') return null;
    const { file, parent: parentId, takenAt, size, flushed } = seen;
    const parent = this.fleet.snapshots.get(parentId ?? '');
    if (parentId !== null && (parent?.disk !== job.disk.id || parent.chain.length >= LONGEST_CHAIN)) return null;
    const newest = this.fleet.snapshotsOfDisk.get(job.disk.id)?.at(-1);
    return {
      id: job.id,
      disk: job.disk.id,
      ...job.owner,
      reason: job.terms.reason,
      // Hosts' clocks differ, and a disk's snapshots have to stay in order.
      takenAt: Math.max(takenAt, (newest?.takenAt ?? 0) + 1),
      size,
      flushed,
      chain: [...(parent?.chain ?? []), { id: job.id, ...file }],
    };
  }
}
