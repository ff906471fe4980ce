import { CephCluster } from '@billet/ceph';
import { type Bar, type Finding, messageOf, type PoolRoom, type PoolView, Refused } from '@billet/contracts';
import { barsDue, barsKept, poolViews, sharedAddressFault } from '@billet/fleet';
import { LOG, Metrics, SelfChecks, WorkLoop } from '@billet/service';
import { describeBar, describePoolUse } from '@billet/narration';
import { Inject, Injectable, type OnModuleDestroy } from '@nestjs/common';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { FleetOwner } from './fleet-owner';
import { STORAGE_SETTINGS, type StorageSettings } from './storage-settings';

const SURVEY_MS = 30_000;
const RETRY_MS = 3000;

const finding = (level: Finding['level'], text: string): Finding => ({ check: 'pools', level, text });

/** The leading scheduler's work in Ceph. Bars are changed in one loop, so that none is lifted after it was set again. */
@Injectable()
export class StoragePools implements OnModuleDestroy {
  private readonly barring = new WorkLoop(() => this.tolerating(() => this.changeBars()));
  private readonly measuring = new WorkLoop(() => this.tolerating(() => this.measure()));
  /** By pool, when it is next measured, and why that last failed. */
  private readonly surveys = new Map<string, { readonly dueAt: number; readonly error: string | null }>();
  private renewsAt = 0;

  constructor(
    @Inject(FleetOwner) private readonly fleet: FleetOwner,
    @Inject(LOG) private readonly log: Logger,
    @Inject(STORAGE_SETTINGS) private readonly settings: StorageSettings,
    @Inject(SelfChecks) selfChecks: SelfChecks,
    @Inject(Metrics) metrics: Metrics,
  ) {
    selfChecks.add('pools', () => this.examine(), 'part');
    const views = (): PoolView[] => (fleet.currentState ? poolViews(fleet.currentState) : []);
    metrics.gauge('billet_pool_claimed_bytes', "What a storage pool's disks have claimed.", ['pool'], () =>
      views().map(({ name, used }) => [{ pool: name }, used * 2 ** 20]),
    );
    metrics.gauge('billet_pool_limit_bytes', 'What they may claim, where that is known.', ['pool'], () =>
      views().flatMap(({ name, limit }) => (limit === null ? [] : [[{ pool: name }, limit * 2 ** 20] as const])),
    );
    this.nudge();
  }

  nudge(): void {
    this.barring.nudge();
    this.measuring.nudge();
  }

  /** Null in a simulated fleet. */
  get cluster(): CephCluster | null {
    const { simulated, ceph } = this.settings;
    if (simulated) return null;
    if (!ceph) throw new Refused('the scheduler has no key for Ceph. Start it with --ceph-config FILE');
    return new CephCluster(ceph);
  }

  /** Sets or lifts a bar. Returns why it could not. */
  async change(bar: Pick<Bar, 'host' | 'addresses' | 'phase'>): Promise<string | null> {
    try {
      const fault = bar.phase === 'barring' ? await this.fleet.read((fleet) => sharedAddressFault(fleet, bar)) : null;
      if (fault === null) await this.cluster?.[bar.phase === 'lifting' ? 'lift' : 'bar'](bar.addresses);
      return fault;
    } catch (error) {
      return messageOf(error);
    }
  }

  onModuleDestroy(): void {
    // A cluster that hangs must not keep the scheduler from ending.
    for (const loop of [this.barring, this.measuring]) void loop.stop();
  }

  private async tolerating(work: () => Promise<void>): Promise<number> {
    const pools = this.fleet.leadingCore && this.fleet.currentState?.config?.storagePools;
    if (pools || this.fleet.leadingCore?.state.bars.size)
      await work().catch((error: unknown) => this.log.warn(`cannot work in Ceph: ${messageOf(error)}`));
    return Date.now() + RETRY_MS;
  }

  /** Bars that are in force are set again now and then, in case someone has cleared Ceph's blocklist. */
  private async changeBars(): Promise<void> {
    const renews = Date.now() >= this.renewsAt;
    if (renews) this.renewsAt = Date.now() + SURVEY_MS;
    const bars = await this.fleet.read((fleet) => (renews ? barsKept(fleet) : barsDue(fleet)));
    await pLimit(8).map(bars, async (bar) => {
      const error = await this.change(bar);
      await this.fleet.submit({ kind: 'bar', body: { bar, error } }, () => undefined);
    });
  }

  private async measure(): Promise<void> {
    for (const { pool } of await this.fleet.read(({ config }) => config?.storagePools ?? [])) {
      if (Date.now() < (this.surveys.get(pool)?.dueAt ?? 0)) continue;
      const room = await this.roomOf(pool);
      await this.fleet.submit({ kind: 'pool', body: { pool, room } }, () => undefined);
      this.surveys.set(
        pool,
        'error' in room
          ? { dueAt: Date.now() + RETRY_MS, error: room.error }
          : { dueAt: Date.now() + SURVEY_MS, error: null },
      );
    }
  }

  private async roomOf(pool: string): Promise<PoolRoom> {
    try {
      return { capacity: (await this.cluster?.capacityOf(pool)) ?? null };
    } catch (error) {
      return { error: messageOf(error) };
    }
  }

  private findingOn(view: PoolView): Finding {
    const { name, pool, hosts, used, limit } = view;
    const survey = this.surveys.get(pool);
    if (!survey) return finding('warn', `${name} has not been measured yet`);
    if (survey.error !== null) return finding('fail', `the scheduler cannot reach ${name}: ${survey.error}`);
    if (hosts === 0)
      return finding('fail', `no host that answers can use ${name}. Give the agents' files a ceph section`);
    if (limit === null && !this.settings.simulated)
      return finding(
        'warn',
        `Ceph does not say how large ${name} is, so its disks have no limit. Run a Ceph manager, or give the pool a quota`,
      );
    return finding(
      used > 0.9 * (limit ?? Infinity) ? 'warn' : 'ok',
      `${name} answers, and has ${describePoolUse(view)} claimed`,
    );
  }

  private examine(): Promise<Finding[]> {
    const fleet = this.fleet.leadingCore?.state;
    if (!fleet) return Promise.resolve([]);
    const bars = barsKept(fleet).map((bar) =>
      finding(bar.error === null ? 'warn' : 'fail', `${bar.host} ${describeBar(bar)}`),
    );
    const [shared] = [...fleet.hosts.values()].flatMap(({ name: host, facts: { ceph }, fate }) => {
      const fault = ceph && fate === null ? sharedAddressFault(fleet, { host, ...ceph }) : null;
      return fault === null
        ? []
        : finding('warn', `${host} could not be barred, so its instances would not fail over: ${fault}`);
    });
    return Promise.resolve([
      ...poolViews(fleet).map((view) => this.findingOn(view)),
      ...bars,
      ...(shared ? [shared] : []),
    ]);
  }
}
