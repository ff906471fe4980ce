import { type DiskJobOrder, type DiskOrders, isOlder, type ObservedDiskJob, type Stamp } from '@billet/contracts';

/**
 * Work for the hypervisor. After `begin` it tells of each change, and waits at `measured` for `proceed`. `withdraw` ends
 * a job at any stage, and removes its scratch space.
 */
export type DiskJobAction =
  | { readonly action: 'begin'; readonly id: string; readonly order: DiskJobOrder }
  | { readonly action: 'proceed'; readonly id: string; readonly scratch: number }
  | { readonly action: 'withdraw'; readonly id: string };

interface LocalDiskJob {
  observed: ObservedDiskJob;
  hasScratch: boolean;
}

/** One host's disk jobs. None outlives its agent, whose successor removes what they left. */
export class LocalDiskJobs {
  private stamp: Stamp = { epoch: 0, version: 0 };
  private readonly jobs = new Map<string, LocalDiskJob>();
  private readonly actions: DiskJobAction[] = [];
  private changed = false;

  takeOrders({ stamp, jobs }: DiskOrders): void {
    if (isOlder(stamp, this.stamp)) return;
    this.stamp = stamp;
    for (const id of this.jobs.keys()) {
      if (jobs.some(({ job }) => job.id === id)) continue;
      this.jobs.delete(id);
      this.actions.push({ action: 'withdraw', id });
    }
    for (const order of jobs) this.takeOrder(order);
  }

  takeChange(observed: ObservedDiskJob): void {
    const job = this.jobs.get(observed.id);
    if (job) job.observed = observed;
    this.changed = true;
  }

  takeActions(): DiskJobAction[] {
    return this.actions.splice(0);
  }

  /** What to report, if anything has changed or it is time to say it `again`. */
  takeObservations(again: boolean): ObservedDiskJob[] {
    const due = this.changed || again;
    this.changed = false;
    return due ? Array.from(this.jobs.values(), ({ observed }) => observed) : [];
  }

  private takeOrder(order: DiskJobOrder): void {
    const { scratch } = order;
    const { id } = order.job;
    const known = this.jobs.get(id);
    if (known) {
      if (scratch !== undefined && !known.hasScratch) this.actions.push({ action: 'proceed', id, scratch });
      known.hasScratch ||= scratch !== undefined;
    } else if (scratch === undefined) {
      this.jobs.set(id, { observed: { id, phase: 'measuring' }, hasScratch: false });
      this.actions.push({ action: 'begin', id, order });
    } else {
      // Scratch space is claimed only at an agent's word, so an earlier one had begun this job.
      this.jobs.set(id, {
        observed: { id, phase: 'failed', error: "its host's agent was restarted" },
        hasScratch: true,
      });
      this.changed = true;
    }
  }
}
