import type { Bus } from '@billet/bus';
import { type Accepted, BadInput, type DeploymentCommand, Refused } from '@billet/contracts';
import type { Intent } from '@billet/deployment';
import { blobKey, type EventStore, putBlob } from '@billet/event-store';
import { loadDocument, type Manifest } from '@billet/manifest';
import { BUS, OnCommand, STORE, takeCommand } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import { Deployments } from './deployments';
import { Planner } from './planner';

@Controller()
export class CommandsController {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(STORE) private readonly store: EventStore,
    @Inject(Deployments) private readonly deployments: Deployments,
    @Inject(Planner) private readonly planner: Planner,
  ) {}

  @OnCommand('conductor')
  take(command: DeploymentCommand): Promise<void> {
    const { deployments } = this;
    return takeCommand(this.bus, command, deployments.find(command.deployment), async (accepted) => {
      if (command.type !== 'deploy') await deployments.existing(command.deployment);
      const intent = await this.intentOf(command, accepted);
      return { intent, owner: deployments.open(command.deployment) };
    });
  }

  private async intentOf(command: DeploymentCommand, accepted: Accepted): Promise<Intent> {
    if (command.type === 'deploy') return this.deployIntent(command, accepted);
    if (command.type === 'resize') return this.resizeIntent(command, accepted);
    if (command.type === 'rollback' || command.type === 'recreate') {
      const images = command.type === 'rollback' ? (await this.bus.ask('catalog', {})).images : undefined;
      const asks = command.type === 'rollback' || command.freshDisk;
      return { ...command, ...accepted, disks: asks ? await this.bus.ask('disks', {}) : [], images };
    }
    if (command.type !== 'attach-disk') return { ...command, ...accepted };
    const disk = (await this.bus.ask('disks', {})).find(({ id }) => id === command.disk);
    if (!disk)
      throw new Refused(
        `There is no disk ${command.disk}. "billet disks --orphaned" lists those that can be attached.`,
      );
    return { ...command, ...accepted, disk };
  }

  private async deployIntent(
    command: Extract<DeploymentCommand, { type: 'deploy' }>,
    accepted: Accepted,
  ): Promise<Intent> {
    const { type, deployment, ifRevision, force, rehearse } = command;
    const manifest = await this.planner.read(loadDocument(command.manifest));
    const { spec, hash } = manifest;
    if (spec.name !== deployment) {
      throw new BadInput([
        {
          file: command.manifest.file.name,
          line: null,
          message: `it is the manifest of ${spec.name}, not of ${deployment}`,
        },
      ]);
    }
    const foreseen = rehearse ? (await this.planner.rehearse(manifest, force)).failure : null;
    if (!foreseen) await this.keepTexts(manifest);
    return { ...accepted, type, spec, manifest: hash, ifRevision, force, foreseen };
  }

  private async resizeIntent(
    command: Extract<DeploymentCommand, { type: 'resize' }>,
    accepted: Accepted,
  ): Promise<Intent> {
    const { manifest, basis } = await this.planner.resize(command);
    const intent = { ...command, ...accepted, spec: manifest.spec, manifest: manifest.hash, basis, foreseen: null };
    const { failure } = await this.planner.foresee(intent);
    if (!failure) await this.keepTexts(manifest);
    return { ...intent, foreseen: failure };
  }

  /** Before the event that names them, so that no event ever points at nothing. */
  private async keepTexts({ texts }: Manifest): Promise<void> {
    for (const [name, text] of texts) await putBlob(this.store, blobKey('spec', name), Buffer.from(text));
  }
}
