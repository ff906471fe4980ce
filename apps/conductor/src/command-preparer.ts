import { type Bus, retryUnanswered } from '@billet/bus';
import {
  type Accepted,
  BadInput,
  type Catalog,
  type DeploymentCommand,
  NotFound,
  type Reply,
  type Sources,
} from '@billet/contracts';
import { type PreparedCommand, rollbackTarget } from '@billet/deployment';
import { batched, type EventStore } from '@billet/event-store';
import { loadDocument, type Manifest, readManifest, resized } from '@billet/manifest';
import { BUS, STORE } from '@billet/service';
import { Workers } from '@billet/workers';
import { Inject, Injectable } from '@nestjs/common';
import { Deployments } from './deployments';
import type { ConductorJobs } from './jobs/jobs';
import { specText } from './spec-text';
import { TeamChecks } from './team-checks';

/** How long to wait for the scheduler: long enough for it to restart. */
const PATIENCE_MS = 10_000;
/** A scheduler that hangs must not hold up a deploy for long. */
const CATALOG_MS = 4000;

/** Larger files take long enough to parse that a worker thread does it. */
const SMALL_FILES_BYTES = 64 * 1024;

type CommandOf<Type> = Extract<DeploymentCommand, { type: Type }>;

export interface Preparation {
  readonly prepared: PreparedCommand;
  /** The manifest that the command brings. Its texts are not stored yet. */
  readonly manifest?: Manifest;
}

/** Reads a command's files and looks up what it names, in the same way for its plan as for its task. */
@Injectable()
export class CommandPreparer {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(STORE) private readonly store: EventStore,
    @Inject(Deployments) private readonly deployments: Deployments,
    @Inject(TeamChecks) private readonly teams: TeamChecks,
    @Inject(Workers) private readonly workers: Workers<ConductorJobs>,
  ) {}

  private readonly catalog = batched(async (askers: null[]): Promise<Reply<'catalog'>[]> => {
    const catalog = await retryUnanswered(() => this.bus.ask('catalog', {}, CATALOG_MS), PATIENCE_MS);
    return askers.map(() => catalog);
  });

  async prepare(command: DeploymentCommand, accepted: Accepted): Promise<Preparation> {
    if (command.type === 'deploy') return this.deployNamed(command, accepted);
    if (command.type === 'set-team') return this.setTeam(command, accepted);
    const owner = await this.deployments.existing(command.deployment);
    switch (command.type) {
      case 'resize':
        return this.resize(command, accepted);
      case 'rollback': {
        const [{ cloudConfig, images }, disks] = await Promise.all([this.catalog(null), this.bus.ask('disks', {})]);
        // An earlier revision may be from before the team had the deployment.
        const target = accepted.proof?.team && (await owner.read((state) => rollbackTarget(state, command.revision)));
        if (target && 'spec' in target) await this.teams.check({ spec: target.spec }, cloudConfig, accepted);
        return { prepared: { ...command, ...accepted, disks, images } };
      }
      case 'recreate':
        return {
          prepared: { ...command, ...accepted, disks: command.freshDisk ? await this.bus.ask('disks', {}) : [] },
        };
      case 'attach-disk':
        return this.attachDisk(command, accepted);
      case 'restore-disk':
        return this.restoreDisk(command, accepted);
      default:
        return { prepared: { ...command, ...accepted } };
    }
  }

  async deploy(
    sources: Sources,
    { force, ifRevision, reattach, team }: Pick<CommandOf<'deploy'>, 'force' | 'ifRevision' | 'reattach' | 'team'>,
    accepted: Accepted,
  ): Promise<Required<Preparation>> {
    const catalog = await this.catalog(null);
    const manifest = await this.read(sources, catalog);
    const { spec, hash } = manifest;
    const handOver = await this.teams.check(manifest, catalog.cloudConfig, accepted, team);
    const disks = reattach ? await this.bus.ask('disks', {}) : undefined;
    return {
      manifest,
      prepared: { ...accepted, ...handOver, type: 'deploy', spec, manifest: hash, ifRevision, force, reattach: disks },
    };
  }

  textOf(hash: string | null): Promise<string | null> {
    return specText(this.store, hash);
  }

  private async read(sources: Sources, catalog: Catalog): Promise<Manifest> {
    if (JSON.stringify(sources).length <= SMALL_FILES_BYTES) return readManifest(loadDocument(sources), catalog);
    return this.workers.run('readManifest', { sources, catalog }, { queue: 'command' });
  }

  private async deployNamed(command: CommandOf<'deploy'>, accepted: Accepted): Promise<Preparation> {
    const prepared = await this.deploy(command.manifest, command, accepted);
    const { name } = prepared.manifest.spec;
    if (name === command.deployment) return prepared;
    const message = `it is the manifest of ${name}, not of ${command.deployment}`;
    throw new BadInput([{ file: command.manifest.file.name, line: null, message }]);
  }

  private async resize(command: CommandOf<'resize'>, accepted: Accepted): Promise<Preparation> {
    const { deployment, group, vmType } = command;
    const { hash, spec, basis } = await this.deployments
      .open(deployment)
      .read((state) => ({ hash: state.manifest, spec: state.spec, basis: state.specRevision }));
    const catalog = await this.catalog(null);
    const manifest = resized((await this.textOf(hash)) ?? '', spec, group, vmType, catalog);
    await this.teams.check({ spec: manifest.spec }, catalog.cloudConfig, accepted);
    return { manifest, prepared: { ...command, ...accepted, spec: manifest.spec, manifest: manifest.hash, basis } };
  }

  private async setTeam(command: CommandOf<'set-team'>, accepted: Accepted): Promise<Preparation> {
    const spec = await (await this.deployments.known(command.deployment)).read((state) => state.spec);
    await this.teams.check({ spec }, (await this.catalog(null)).cloudConfig, accepted, command.team);
    return { prepared: { ...command, ...accepted, handsTo: command.team } };
  }

  private async restoreDisk(command: CommandOf<'restore-disk'>, accepted: Accepted): Promise<Preparation> {
    const [snapshots, hosts] = await Promise.all([this.bus.ask('snapshots', {}), this.bus.ask('hosts', {})]);
    const snapshot = snapshots.find(({ id }) => id === command.snapshot);
    if (!snapshot) throw new NotFound(`There is no snapshot ${command.snapshot}. "billet snapshots" lists them.`);
    return { prepared: { ...command, ...accepted, snapshot, silent: hosts.filter(({ state }) => state === 'silent') } };
  }

  private async attachDisk(command: CommandOf<'attach-disk'>, accepted: Accepted): Promise<Preparation> {
    const disk = (await this.bus.ask('disks', {})).find(({ id }) => id === command.disk);
    if (disk) return { prepared: { ...command, ...accepted, disk } };
    throw new NotFound(`There is no disk ${command.disk}. "billet disks --orphaned" lists those that can be attached.`);
  }
}
