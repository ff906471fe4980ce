import type { Bus } from '@billet/bus';
import { type Era, FLEET_STREAM, type FleetEvent, hashOf, type Image, PACE, readFleetEvent } from '@billet/contracts';
import { type EventStore, Stream } from '@billet/event-store';
import { emptyFleet, evolveFleet, type Fleet, FleetCore, type FleetInput } from '@billet/fleet';
import { BUS, Freeze, LOG, type Logger, Metrics, Replicas, STORE, StreamOwner } from '@billet/service';
import { Inject, Injectable, type OnModuleDestroy } from '@nestjs/common';

/** Images that have no bytes to upload: those of a simulated fleet. */
export const PRESET_IMAGES = Symbol('preset images');

@Injectable()
export class FleetOwner extends StreamOwner<Fleet, FleetEvent, FleetInput, FleetCore> implements OnModuleDestroy {
  constructor(
    @Inject(BUS) bus: Bus,
    @Inject(STORE) store: EventStore,
    @Inject(LOG) log: Logger,
    @Inject(Metrics) metrics: Metrics,
    @Inject(Replicas) replicas: Replicas,
    @Inject(Freeze) freeze: Freeze,
    @Inject(PRESET_IMAGES) private readonly presets: readonly Image[],
  ) {
    const stream = new Stream(store, {
      name: FLEET_STREAM,
      empty: emptyFleet,
      evolve: evolveFleet,
      read: readFleetEvent,
    });
    super({ stream, deployment: null, open: (fleet) => new FleetCore(fleet, PACE), standsBy: true, bus, log, metrics });
    const takePlace = (): Promise<void> => this.takePlace(replicas.leads && !freeze.era.frozen, freeze.era);
    replicas.onChange(takePlace);
    freeze.onThaw(takePlace);
  }

  /** One scheduler commits. The others answer queries, and stand by. */
  private async takePlace(leads: boolean, { epoch, found: disks }: Era): Promise<void> {
    this.lead(leads);
    // Each has a fixed id, and so is carried out once, however often a scheduler takes the lead.
    if (disks.length > 0)
      this.give({
        kind: 'command',
        body: { type: 'adopt-disks', id: `restore-${epoch}`, actor: 'restore', digest: hashOf(disks), disks },
      });
    for (const image of this.presets) {
      const digest = hashOf(image);
      this.give({
        kind: 'command',
        body: { type: 'register-image', id: `preset-${digest.slice(0, 8)}`, actor: 'fleet file', digest, image },
      });
    }
    await this.read(() => undefined);
  }

  /** Whether these bytes have been verified, and so must never be written over or deleted. */
  hasImage(sha256: string): Promise<boolean> {
    return this.read(({ images }) => images.some((image) => image.sha256 === sha256));
  }

  onModuleDestroy(): Promise<void> {
    return this.close();
  }
}
