import type { Bus } from '@billet/bus';
import { type Accepted, BadInput, type FleetCommand, type Image, imageName, inspectImage } from '@billet/contracts';
import { blobKey, type EventStore } from '@billet/event-store';
import type { PreparedFleetCommand } from '@billet/fleet';
import { loadDocument, readCloudConfig } from '@billet/manifest';
import { AuditLog, BUS, type Delivery, Freeze, OnCommand, STORE, takeCommand } from '@billet/service';
import { Workers } from '@billet/workers';
import { Controller, Inject } from '@nestjs/common';
import { Ctx, Payload } from '@nestjs/microservices';
import { allDeployments } from './all-deployments';
import { dependsOn } from './command-order';
import { FleetOwner } from './fleet-owner';
import type { SchedulerJobs } from './jobs/jobs';

@Controller()
export class CommandsController {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(STORE) private readonly store: EventStore,
    @Inject(FleetOwner) private readonly fleet: FleetOwner,
    @Inject(AuditLog) private readonly audit: AuditLog,
    @Inject(Freeze) private readonly freeze: Freeze,
    @Inject(Workers) private readonly workers: Workers<SchedulerJobs>,
  ) {}

  @OnCommand('scheduler', dependsOn)
  async take(@Payload() command: FleetCommand, @Ctx() { sender }: Delivery): Promise<void> {
    await takeCommand({ bus: this.bus, audit: this.audit }, { command, sender }, this.fleet, async (accepted) => {
      await this.freeze.requireThawed();
      return { owner: this.fleet, prepared: await this.prepare(command, accepted) };
    });
    // A deleted image's bytes go after the event, and before the command is acknowledged, so that a crash in between
    // loses neither step.
    const sum = await this.fleet.read(({ deletedImages }) => deletedImages.get(command.id));
    if (sum !== undefined && !(await this.fleet.hasImage(sum))) await this.store.deleteChunks(blobKey('image', sum));
  }

  private async prepare(command: FleetCommand, accepted: Accepted): Promise<PreparedFleetCommand> {
    switch (command.type) {
      case 'update-cloud-config': {
        const { config } = readCloudConfig(loadDocument(command.config));
        return { ...accepted, type: command.type, config, deployments: await allDeployments(this.bus) };
      }
      case 'register-image':
        return { ...accepted, type: command.type, image: await this.verify(command) };
      case 'delete-image':
        return { ...command, ...accepted, deployments: await allDeployments(this.bus) };
      default:
        return { ...command, ...accepted };
    }
  }

  /** Verifies an uploaded image. The CLI has checked it too, but any NATS client can upload. */
  private async verify(command: Extract<FleetCommand, { type: 'register-image' }>): Promise<Image> {
    const { os, version, sha256, bytes, architecture, hypervisor } = command;
    const key = blobKey('image', sha256);
    // Writing a chunk again keeps the upload from being collected while it is verified.
    const first = await this.store.getChunk(key, 0);
    if (first) await this.store.putChunk(key, 0, first);
    const { head, bytes: stored, sha256: sum } = await this.workers.run('sumImage', sha256, { queue: 'upkeep' });
    const whole = stored === bytes && sum === sha256;
    const found =
      head && whole
        ? inspectImage(head, bytes)
        : `the ${stored} bytes that were uploaded do not match its size and checksum`;
    if (typeof found !== 'string') return { os, version, sha256, bytes, architecture, hypervisor, ...found };
    if (!(await this.fleet.hasImage(sha256))) await this.store.deleteChunks(key);
    throw new BadInput([{ file: `image ${imageName(command)}`, line: null, message: found }]);
  }
}
