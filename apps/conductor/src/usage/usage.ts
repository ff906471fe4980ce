import { type Body, entry, messageOf, READING_MS, type Reading } from '@billet/contracts';
import { type Deployment, type Group, inListOrder, serves, shownVmOf, type Vm } from '@billet/deployment';
import type { EventStore } from '@billet/event-store';
import { LOG, type Logger, STORE, WorkLoop } from '@billet/service';
import { addSample, type Measured, measuredIn, type Summary } from '@billet/usage';
import { Inject, Injectable, type OnModuleDestroy } from '@nestjs/common';
import { Deployments } from '../deployments';
import { readSummary, writeSummary } from './summaries';

const STALE_MS = 4 * READING_MS;
/** A conductor that is killed loses at most this much of a summary. A young one is saved sooner. */
const SAVE_MS = 5 * 60_000;

interface Kept {
  readonly deployment: string;
  readonly group: string;
  readonly summary: Summary;
  readonly since: number;
  savedAt: number;
  sampledAt: number;
}

/** The newest readings, and the summaries of use, of the deployments that this replica leads. */
@Injectable()
export class Usage implements OnModuleDestroy {
  private readonly newest = new Map<
    string,
    { readonly reading: Reading; readonly host: string; readonly at: number }
  >();
  private readonly kept = new Map<string, Kept>();
  private readonly loop = new WorkLoop(() => this.step());
  private isSampling = false;

  constructor(
    @Inject(Deployments) private readonly deployments: Deployments,
    @Inject(STORE) private readonly store: EventStore,
    @Inject(LOG) private readonly log: Logger,
  ) {}

  take({ host, vms }: Body<'readings'>): void {
    const at = Date.now();
    // A host has no say in the use of a VM that is not its own.
    for (const reading of vms)
      if (this.ledState(reading.deployment)?.vms.get(reading.vm)?.host === host)
        this.newest.set(reading.vm, { reading, host, at });
    if (this.isSampling) return;
    this.isSampling = true;
    this.loop.nudge();
  }

  readonly readingOf = ({ id, host }: Vm): Reading | undefined => {
    const newest = this.newest.get(id);
    return newest?.host === host && Date.now() - newest.at < STALE_MS ? newest.reading : undefined;
  };

  /** Each instance's VM that has a reading, in the order of lists. */
  measuredIn({ instances }: Deployment): Measured[] {
    if (this.newest.size === 0) return [];
    const measured = measuredIn(Array.from(instances.values(), shownVmOf), this.readingOf);
    return measured.sort((a, b) => inListOrder(a.vm.instance, b.vm.instance));
  }

  async summaryOf(deployment: string, group: string): Promise<Summary> {
    return this.kept.get(`${deployment}/${group}`)?.summary ?? readSummary(this.store, deployment, group);
  }

  async onModuleDestroy(): Promise<void> {
    await this.loop.stop();
    if (this.store.reachable) await Promise.allSettled(Array.from(this.kept.values(), (one) => this.save(one)));
  }

  private ledState(deployment: string): Deployment | undefined {
    return this.deployments.find(deployment)?.leadingCore?.state;
  }

  private async step(): Promise<number> {
    const now = Date.now();
    for (const [vm, { at }] of this.newest) if (now - at >= STALE_MS) this.newest.delete(vm);
    try {
      for (const name of new Set(Array.from(this.newest.values(), ({ reading }) => reading.deployment)))
        for (const group of this.ledState(name)?.groups.values() ?? []) await this.sample(name, group, now);
      for (const [key, one] of this.kept) {
        // What another replica leads now is not saved here, or it would be written over that one's.
        const isOver = one.sampledAt !== now;
        const isDue = isOver || now - one.savedAt >= Math.min(SAVE_MS, one.savedAt - one.since);
        if (isDue && this.ledState(one.deployment)) await this.save(one);
        if (isOver) this.kept.delete(key);
      }
    } catch (error) {
      this.log.warn(`cannot keep the summary of use: ${messageOf(error)}`);
    }
    return now + READING_MS;
  }

  private async sample(deployment: string, { name: group, instances }: Group, now: number): Promise<void> {
    // A VM that does not serve yet is booting, which says nothing of what the group needs.
    const measured = measuredIn(
      Array.from(instances, ({ vm }) => (serves(vm) ? vm : null)),
      this.readingOf,
    );
    if (measured.length === 0) return;
    const summary = await this.summaryOf(deployment, group);
    const fresh = (): Kept => ({ deployment, group, summary, since: now, savedAt: now, sampledAt: now });
    entry(this.kept, `${deployment}/${group}`, fresh).sampledAt = now;
    addSample(summary, measured, now);
  }

  private async save(one: Kept): Promise<void> {
    await writeSummary(this.store, one.deployment, one.group, one.summary);
    one.savedAt = Date.now();
  }
}
