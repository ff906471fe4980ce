import type { Bus } from '@billet/bus';
import { describeCommand, type FleetEvent, hashOf, type Image, PACE, type RestoreState } from '@billet/contracts';
import { type EventStore, Stream } from '@billet/event-store';
import { type Fleet, FLEET_MODEL, FleetCore, type FleetInput, type PreparedFleetCommand } from '@billet/fleet';
import { BUS, Freeze, LOG, type Logger, Metrics, WorkLoop, Replicas, STORE, StreamOwner } from '@billet/service';
import { History } from '@billet/workers';
import { Inject, Injectable, type OnModuleDestroy } from '@nestjs/common';

/** Images that have no bytes to upload: those of a simulated fleet. */
export const PRESET_IMAGES = Symbol('preset images');

const RETRY_MS = 5000;

@Injectable()
export class FleetOwner extends StreamOwner<Fleet, FleetEvent, FleetInput, FleetCore> implements OnModuleDestroy {
  /** The leader's own commands. Each has a fixed id, and so is carried out once, however often the lead moves. */
  private owed: readonly PreparedFleetCommand[] = [];
  private readonly submitting = new WorkLoop(() => this.submitOwed());

  constructor(
    @Inject(BUS) bus: Bus,
    @Inject(STORE) store: EventStore,
    @Inject(LOG) log: Logger,
    @Inject(Metrics) metrics: Metrics,
    @Inject(Replicas) replicas: Replicas,
    @Inject(Freeze) freeze: Freeze,
    @Inject(History) history: History,
    @Inject(PRESET_IMAGES) private readonly presets: readonly Image[],
  ) {
    const stream = new Stream(store, FLEET_MODEL);
    const open = (fleet: Fleet): FleetCore => new FleetCore(fleet, PACE, freeze.restoreState.epoch);
    super({ stream, deployment: null, open, standsBy: true, history, bus, log, metrics });
    const takePlace = async (): Promise<void> => {
      const led = this.currentState !== undefined;
      await this.takePlace(replicas.leads && !freeze.restoreState.frozen, freeze.restoreState);
      if (this.currentState && !led) bus.publish({ kind: 'resendWanted', body: {} });
    };
    replicas.onChange(takePlace);
    freeze.onThaw(takePlace);
  }

  /** One scheduler commits. The others answer queries, and stand by. */
  private async takePlace(leads: boolean, { epoch, found: disks }: RestoreState): Promise<void> {
    this.lead(leads);
    const adoption: PreparedFleetCommand = {
      type: 'adopt-disks',
      id: `restore-${epoch}`,
      actor: 'restore',
      digest: hashOf(disks),
      description: 'list the disks that the backup did not have',
      disks,
    };
    const uploads = this.presets.map((image): PreparedFleetCommand => {
      const digest = hashOf(image);
      const command = { type: 'register-image', id: `preset-${digest.slice(0, 8)}`, actor: 'fleet file' } as const;
      return { ...command, digest, description: describeCommand({ ...command, ...image }), image };
    });
    this.owed = leads ? [...(disks.length > 0 ? [adoption] : []), ...uploads] : [];
    await Promise.all([this.submitting.runNow(), this.read(() => undefined)]);
  }

  /** Submits the leader's own commands. No sender repeats these, so it retries until they are stored. */
  private async submitOwed(): Promise<number> {
    const stored = Promise.all(this.owed.map((body) => this.submit({ kind: 'command', body }, () => undefined)));
    return stored.then(
      () => Infinity,
      () => Date.now() + RETRY_MS,
    );
  }

  /** Whether these bytes have been verified, and so must never be written over or deleted. */
  hasImage(sha256: string): Promise<boolean> {
    return this.read(({ images }) => images.some((image) => image.sha256 === sha256));
  }

  async onModuleDestroy(): Promise<void> {
    await this.submitting.stop();
    await this.close();
  }
}
