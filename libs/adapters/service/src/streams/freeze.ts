import { type DiskRef, type RestoreState, messageOf, Refused } from '@billet/contracts';
import { restoreStateOf, type EventStore, recordRestoreEvent, requireWhole } from '@billet/event-store';
import type { Logger } from 'pino';
import { WorkLoop } from './work-loop';

const LOOK_MS = 500;

/**
 * Tracks whether a restore is waiting for its operator. One begins only in an empty store, so a service polls only
 * until it has ended.
 */
export class Freeze {
  private readonly listeners: (() => unknown)[] = [];
  private readonly loop = new WorkLoop(async () => {
    await this.look().catch((error: unknown) => this.log.warn(`cannot look at the restore: ${messageOf(error)}`));
    return this.restoreState.frozen ? Date.now() + LOOK_MS : Infinity;
  });

  private constructor(
    public restoreState: RestoreState,
    private readonly store: EventStore,
    private readonly log: Logger,
  ) {
    if (!restoreState.frozen) return;
    log.warn('frozen until the restore is confirmed');
    this.loop.nudge();
  }

  static async watch(store: EventStore, log: Logger): Promise<Freeze> {
    await requireWhole(store);
    return new Freeze(await restoreStateOf(store), store, log);
  }

  onThaw(listener: () => unknown): void {
    this.listeners.push(listener);
  }

  async requireThawed(): Promise<void> {
    await this.look();
    if (this.restoreState.frozen)
      throw new Refused(
        'The cluster is frozen after a restore. "billet confirm-restore" shows what ending that will do.',
      );
  }

  async thaw(actor: string, found: DiskRef[]): Promise<void> {
    await this.look();
    if (this.restoreState.frozen)
      await recordRestoreEvent(this.store, this.restoreState, { type: 'RestoreConfirmed', found }, actor);
    await this.look();
  }

  onModuleDestroy(): Promise<void> {
    return this.loop.stop();
  }

  async look(): Promise<void> {
    if (this.restoreState.frozen) await this.take(await restoreStateOf(this.store));
  }

  private async take(restoreState: RestoreState): Promise<void> {
    if (restoreState.frozen || !this.restoreState.frozen) return;
    this.restoreState = restoreState;
    this.log.info('the restore is confirmed');
    await Promise.all(this.listeners.map((listener) => listener()));
  }
}
