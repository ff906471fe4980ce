import { type Bus, retryUnanswered } from '@billet/bus';
import { type Accepted, type DeploymentCommand, type Query, type Reply } from '@billet/contracts';
import type { PreparedCommand } from '@billet/deployment';
import { blobKey, type EventStore, putBlob } from '@billet/event-store';
import type { Manifest } from '@billet/manifest';
import {
  AuditLog,
  BUS,
  type Delivery,
  Freeze,
  OnCommand,
  OnQuery,
  Replicas,
  STORE,
  takeCommand,
} from '@billet/service';
import { Workers } from '@billet/workers';
import { Controller, Inject } from '@nestjs/common';
import { Ctx, Payload } from '@nestjs/microservices';
import { Deployments } from './deployments';
import { CommandPreparer } from './command-preparer';
import type { ConductorJobs } from './jobs/jobs';
import { TeamChecks } from './team-checks';

/** The longest wait for another replica to accept a command. A large deploy is rehearsed before its task is stored. */
const LONGEST_MS = 600_000;
const HANDOVER_MS = 20_000;

@Controller()
export class CommandsController {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(STORE) private readonly store: EventStore,
    @Inject(Deployments) private readonly deployments: Deployments,
    @Inject(CommandPreparer) private readonly preparer: CommandPreparer,
    @Inject(Workers) private readonly workers: Workers<ConductorJobs>,
    @Inject(Replicas) private readonly replicas: Replicas,
    @Inject(AuditLog) private readonly audit: AuditLog,
    @Inject(TeamChecks) private readonly teams: TeamChecks,
    @Inject(Freeze) private readonly freeze: Freeze,
  ) {}

  /**
   * Passes a command to the replica that owns its deployment. While partitions move it is retried here, so that no
   * later command overtakes it.
   */
  @OnCommand('conductor')
  take(@Payload() command: DeploymentCommand, @Ctx() { sender }: Delivery): Promise<unknown> {
    const { replicas, bus } = this;
    return retryUnanswered(() => {
      const replica = replicas.ownerOf(command.deployment) ?? replicas.id;
      if (replica === replicas.id) return this.carryOut({ command, sender });
      return replicas.whileHere(replica, bus.ask('replicaCommand', { replica, command, sender }, LONGEST_MS));
    }, HANDOVER_MS);
  }

  @OnQuery('replicaCommand')
  async carryOut({ command, sender }: Omit<Query<'replicaCommand'>, 'replica'>): Promise<Reply<'replicaCommand'>> {
    const { bus, audit, deployments } = this;
    const known = await deployments.lookUp(command.deployment);
    await takeCommand({ bus, audit }, { command, sender }, known, async (accepted) => {
      await this.freeze.requireThawed();
      const prepared = await this.prepare(command, accepted, !known);
      return { prepared, owner: deployments.open(command.deployment, !known) };
    });
    return {};
  }

  private async prepare(command: DeploymentCommand, accepted: Accepted, isNew: boolean): Promise<PreparedCommand> {
    const { prepared, manifest } = await this.preparer.prepare(command, accepted);
    const checked = { ...prepared, ...(await this.preconditionsOf(command, prepared, isNew)) };
    if (manifest && !checked.foreseen) await this.keepTexts(manifest);
    // A refused deploy hands nothing over. A first one does, or its sender could not see the task.
    if (checked.handsTo === undefined || (checked.foreseen && !isNew)) return { ...checked, handsTo: undefined };
    await this.teams.assign(command.deployment, checked.handsTo, accepted);
    return checked;
  }

  /** Rehearses the command if it was confirmed, or is to be refused unless it fits. */
  private async preconditionsOf(
    command: DeploymentCommand,
    prepared: PreparedCommand,
    isNew: boolean,
  ): Promise<Pick<PreparedCommand, 'foreseen' | 'ifRevision'>> {
    const confirmation = 'confirmation' in command ? command.confirmation : undefined;
    const mustFit =
      command.type === 'resize' ||
      (command.type === 'deploy' && (command.rehearse || (prepared.handsTo !== undefined && !isNew)));
    if (confirmation === undefined && !mustFit) return {};
    const made = await this.workers.run('foresee', { prepared, confirmation }, { queue: 'command' });
    const failure = mustFit || made.outcome === 'refused' ? made.failure : null;
    if (confirmation === undefined) return { foreseen: failure };
    // The core checks the revision, so that no other change slips in between this rehearsal and its decision.
    return { foreseen: made.stale ?? failure, ifRevision: prepared.ifRevision ?? made.revision };
  }

  /** Stores the manifest's texts before the event that names them, so that no event ever points at nothing. */
  private async keepTexts({ texts }: Manifest): Promise<void> {
    await Promise.all(
      Array.from(texts, ([name, text]) => putBlob(this.store, blobKey('spec', name), Buffer.from(text))),
    );
  }
}
