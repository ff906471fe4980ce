import { BackupKey, BackupStore } from '@billet/backup-store';
import { type BackupStoreSettings, canonical, counted, type Finding, messageOf, Refused } from '@billet/contracts';
import type { BackupChore } from '@billet/fleet';
import { LOG, type Logger, Metrics, SelfChecks, WorkLoop } from '@billet/service';
import { Inject, Injectable, type OnModuleDestroy } from '@nestjs/common';
import { FleetOwner } from './fleet-owner';
import { STORAGE_SETTINGS, type StorageSettings } from './storage-settings';

const STOCK_MS = 600_000;
/** How soon work that the backup store has failed is tried again, and how often the settings are looked at. */
const RETRY_MS = 5000;

/** The last comparison of the backup store with the list. `of` names the store and its key. */
interface Survey {
  readonly of: string;
  readonly dueAt: number;
  readonly findings: readonly Finding[];
}

const finding = (level: Finding['level'], text: string): Finding => ({
  check: 'backups',
  level,
  text: text.slice(0, 2000),
});

/** The leading scheduler's work in the backup store. It does one thing at a time, so no erasure races a comparison. */
@Injectable()
export class Backups implements OnModuleDestroy {
  readonly loop = new WorkLoop(() => this.work());
  private survey: Survey | null = null;
  private erasesAt = 0;

  constructor(
    @Inject(FleetOwner) private readonly fleet: FleetOwner,
    @Inject(LOG) private readonly log: Logger,
    @Inject(STORAGE_SETTINGS) private readonly settings: StorageSettings,
    @Inject(SelfChecks) selfChecks: SelfChecks,
    @Inject(Metrics) metrics: Metrics,
  ) {
    selfChecks.add('backups', () => this.examine(), 'part');
    metrics.gauge(
      'billet_snapshots',
      'Snapshots in the backup store, from the leading scheduler.',
      ['deployment'],
      () => Array.from(fleet.currentState?.snapshots.values() ?? [], ({ deployment }) => [{ deployment }, 1]),
    );
    this.loop.nudge();
  }

  /** Runs the work on the backup store. Its error says which store failed, in words that a task can end with. */
  async using<T>(work: (store: BackupStore) => Promise<T>): Promise<T> {
    const settings = this.storeIn(await this.fleet.read(({ config }) => config?.backupStore));
    if (!settings) throw new Refused('the cloud config names no backup_store');
    try {
      return await work(new BackupStore(settings, await this.key()));
    } catch (error) {
      throw new Refused(`the backup store ${settings.url} failed: ${messageOf(error).replace(/\.$/, '')}`);
    }
  }

  /** Has the next turn of the loop compare the store with the list, as after a file was found missing. */
  doubt(): void {
    this.survey &&= { ...this.survey, dueAt: 0 };
    this.loop.nudge();
  }

  onModuleDestroy(): void {
    // A store that hangs must not keep the scheduler from ending, and every chore is safe to cut short.
    void this.loop.stop();
  }

  private storeIn(configured: BackupStoreSettings | undefined): BackupStoreSettings | undefined {
    const { defaultFolder: url, simulated } = this.settings;
    return simulated ? undefined : (configured ?? (url === undefined ? undefined : { url }));
  }

  private key(): Promise<BackupKey> {
    const { backupKey } = this.settings;
    if (backupKey === undefined) throw new Error('the scheduler has no key for it. Start it with --backup-key FILE');
    return BackupKey.read(backupKey);
  }

  private async work(): Promise<number> {
    try {
      const due = this.fleet.leadingCore?.chores().length ? await this.fleet.read((_, core) => core().chores()) : [];
      for (const chore of due)
        if (chore.kind === 'list' || chore.task !== null || Date.now() >= this.erasesAt) await this.do(chore);
      await this.takeStock();
    } catch (error) {
      this.log.warn(`cannot work in the backup store: ${messageOf(error)}`);
    }
    return Date.now() + RETRY_MS;
  }

  private async do(chore: BackupChore): Promise<void> {
    const work = (store: BackupStore): Promise<void> =>
      chore.kind === 'list' ? store.add(chore.snapshot) : store.erase(chore.disk, chore.snapshot, chore.files);
    const error = this.settings.simulated ? null : await this.using(work).then(() => null, messageOf);
    if (error !== null) this.erasesAt = Date.now() + RETRY_MS;
    await this.fleet.submit({ kind: 'chore', body: { chore, error } }, () => undefined);
  }

  /** Lists what the store has, so that a new fleet finds an old one's snapshots, and none is listed that is not there. */
  private async takeStock(): Promise<void> {
    const state = this.fleet.currentState;
    const settings = state && this.storeIn(state.config?.backupStore);
    if (!settings) return void (this.survey = null);
    const of = await Promise.resolve()
      .then(async () => (await this.key()).sign(canonical(settings)))
      .catch(() => canonical(settings));
    if (this.survey?.of === of && Date.now() < this.survey.dueAt) return;
    try {
      const listed = await this.fleet.read(({ snapshots }) => new Map(snapshots));
      const { foreign, incomplete, ...body } = await this.using((store) => store.takeStock(listed));
      await this.fleet.submit({ kind: 'backup store', body }, () => undefined);
      const warn = (many: number, what: string): Finding[] =>
        many > 0
          ? [finding('warn', `${settings.url} has ${counted(many, 'snapshot')} ${what}, which cannot be restored`)]
          : [];
      const findings = [
        ...warn(foreign, 'of another key, or with a damaged record'),
        ...warn(incomplete + body.missing.length, 'with a file missing or cut short'),
      ];
      this.survey = { of, dueAt: Date.now() + STOCK_MS, findings };
    } catch (error) {
      this.survey = { of, dueAt: 0, findings: [finding('fail', messageOf(error))] };
    }
  }

  private async examine(): Promise<Finding[]> {
    const settings = this.storeIn(this.fleet.currentState?.config?.backupStore);
    if (!settings || !this.fleet.currentState) return [];
    // No disk has this folder, so the listing is quick.
    await this.using((store) => store.has('none'));
    const advice = `Snapshots cannot be read without the key in ${this.settings.backupKey ?? ''}: keep a copy of it somewhere else`;
    return [finding('ok', `${settings.url} answers. ${advice}`), ...(this.survey?.findings ?? [])];
  }
}
