import { messageOf } from '@billet/contracts';
import { LOG, type Logger, Metrics, Replicas } from '@billet/service';
import { Workers } from '@billet/workers';
import { Inject, Injectable } from '@nestjs/common';
import type { ConductorJobs } from './jobs/jobs';

const REFRESH_MS = 60_000;
/** In a large fleet the survey is repeated less often, so that it takes at most this share of a thread's time. */
const MOST_SHARE = 0.02;

/** The gauge of hosts that there is no room to lose. The oldest replica works it out, and only while it is scraped. */
@Injectable()
export class SpareRoom {
  private hosts: number | null = null;
  private dueAt = 0;

  constructor(
    @Inject(Metrics) metrics: Metrics,
    @Inject(Replicas) replicas: Replicas,
    @Inject(Workers) private readonly workers: Workers<ConductorJobs>,
    @Inject(LOG) private readonly log: Logger,
  ) {
    metrics.gauge(
      'billet_hosts_without_spare_room',
      'Hosts whose VMs would not all find room elsewhere.',
      ['service'],
      () => {
        if (!replicas.leads) return [];
        if (Date.now() >= this.dueAt) void this.refresh();
        return this.hosts === null ? [] : [[{ service: 'conductor' }, this.hosts]];
      },
    );
  }

  private async refresh(): Promise<void> {
    const began = Date.now();
    this.dueAt = Infinity;
    try {
      this.hosts = (await this.workers.run('hostsWithoutSpareRoom', null, { queue: 'upkeep' })).length;
    } catch (error) {
      this.log.warn(`cannot tell whether a host could be lost: ${messageOf(error)}`);
    }
    this.dueAt = began + Math.max(REFRESH_MS, (Date.now() - began) / MOST_SHARE);
  }
}
