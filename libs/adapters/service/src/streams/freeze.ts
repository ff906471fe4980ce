import { type DiskRef, type Era, messageOf, Refused } from '@billet/contracts';
import { eraOf, type EventStore, recordOnEra, requireWhole } from '@billet/event-store';
import type { Logger } from 'pino';
import { Pump } from './work-loop';

const LOOK_MS = 500;

/**
 * Tracks whether a restore is waiting for its operator. One begins only in an empty store, so a service polls only
 * until it has ended.
 */
export class Freeze {
  private readonly listeners: (() => unknown)[] = [];
  private readonly pump = new Pump(async () => {
    await this.look().catch((error: unknown) => this.log.warn(`cannot look at the restore: ${messageOf(error)}`));
    return this.era.frozen ? Date.now() + LOOK_MS : Infinity;
  });

  private constructor(
    public era: Era,
    private readonly store: EventStore,
    private readonly log: Logger,
  ) {
    if (!era.frozen) return;
    log.warn('frozen until the restore is confirmed');
    this.pump.nudge();
  }

  static async watch(store: EventStore, log: Logger): Promise<Freeze> {
    await requireWhole(store);
    return new Freeze(await eraOf(store), store, log);
  }

  onThaw(listener: () => unknown): void {
    this.listeners.push(listener);
  }

  async requireThawed(): Promise<void> {
    await this.look();
    if (this.era.frozen)
      throw new Refused(
        'The cluster is frozen after a restore. "billet confirm-restore" shows what ending that will do.',
      );
  }

  async thaw(actor: string, found: DiskRef[]): Promise<void> {
    await this.look();
    if (this.era.frozen) await recordOnEra(this.store, this.era, { type: 'RestoreConfirmed', found }, actor);
    await this.look();
  }

  onModuleDestroy(): Promise<void> {
    return this.pump.stop();
  }

  async look(): Promise<void> {
    if (this.era.frozen) await this.take(await eraOf(this.store));
  }

  private async take(era: Era): Promise<void> {
    if (era.frozen || !this.era.frozen) return;
    this.era = era;
    this.log.info('the restore is confirmed');
    await Promise.all(this.listeners.map((listener) => listener()));
  }
}
