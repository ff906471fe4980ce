import { type Bus, patiently } from '@billet/bus';
import { type Accepted, BadInput, type DeploymentCommand, type Query, Refused, type Reply } from '@billet/contracts';
import type { Intent } from '@billet/deployment';
import { blobKey, type EventStore, putBlob } from '@billet/event-store';
import { loadDocument, type Manifest } from '@billet/manifest';
import { BUS, Freeze, OnCommand, OnQuery, Replicas, STORE, takeCommand } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import { Deployments } from './deployments';
import { Planner } from './planner';

/** A large deploy is rehearsed before its task is stored. */
const LONGEST_MS = 600_000;
const HANDOVER_MS = 20_000;

@Controller()
export class CommandsController {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(STORE) private readonly store: EventStore,
    @Inject(Deployments) private readonly deployments: Deployments,
    @Inject(Planner) private readonly planner: Planner,
    @Inject(Replicas) private readonly replicas: Replicas,
    @Inject(Freeze) private readonly freeze: Freeze,
  ) {}

  /** While partitions move it is tried again here, so that no later command overtakes it. */
  @OnCommand('conductor')
  take(command: DeploymentCommand): Promise<unknown> {
    const { replicas, bus } = this;
    return patiently(() => {
      const replica = replicas.ownerOf(command.deployment) ?? replicas.id;
      if (replica === replicas.id) return this.carryOut({ command });
      return replicas.whileHere(replica, bus.ask('replicaCommand', { replica, command }, LONGEST_MS));
    }, HANDOVER_MS);
  }

  @OnQuery('replicaCommand')
  async carryOut({ command }: Pick<Query<'replicaCommand'>, 'command'>): Promise<Reply<'replicaCommand'>> {
    const { deployments } = this;
    const known = await deployments.lookUp(command.deployment);
    await takeCommand(this.bus, command, known, async (accepted) => {
      await this.freeze.requireThawed();
      if (command.type !== 'deploy') await deployments.existing(command.deployment);
      const intent = await this.intentOf(command, accepted);
      return { intent, owner: known ?? deployments.open(command.deployment, true) };
    });
    return {};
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
    await Promise.all(
      Array.from(texts, ([name, text]) => putBlob(this.store, blobKey('spec', name), Buffer.from(text))),
    );
  }
}
