import { setImmediate } from 'node:timers/promises';
import type { Bus } from '@billet/bus';
import { type CloudConfigPlan, NotFound, type Query, type Reach, type Reply } from '@billet/contracts';
import { outlineDiff, type Revision, revisionOf } from '@billet/deployment';
import { whyInUse } from '@billet/fleet';
import { cloudConfigDiff, loadDocument, pinned, reachOf, readCloudConfig, storedDiff } from '@billet/manifest';
import { BUS } from '@billet/service';
import { Workers } from '@billet/workers';
import { Inject, Injectable } from '@nestjs/common';
import { type DeploymentOwner, Deployments } from './deployments';
import { CommandPreparer } from './command-preparer';
import { DeploymentQueries } from './deployment-queries';
import type { ConductorJobs } from './jobs/jobs';

/** Answers queries about the manifests that have been deployed. */
@Injectable()
export class Documents {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(Deployments) private readonly deployments: Deployments,
    @Inject(CommandPreparer) private readonly preparer: CommandPreparer,
    @Inject(DeploymentQueries) private readonly queries: DeploymentQueries,
    @Inject(Workers) private readonly workers: Workers<ConductorJobs>,
  ) {}

  async manifest({ deployment, revision }: Query<'manifest'>): Promise<Reply<'manifest'>> {
    const owner = await (revision === null
      ? this.deployments.existing(deployment)
      : this.deployments.known(deployment));
    const found = await this.revisionOf(owner, revision);
    const text = await this.preparer.textOf(found.manifest);
    if (text === null) throw new NotFound(`Revision ${found.revision} deletes ${deployment}, and has no manifest.`);
    const deployed = found.groups.map(({ image }) => image);
    return { text: pinned(text, deployed, (await this.bus.ask('catalog', {})).images) };
  }

  async diff({ deployment, revision, from }: Query<'diff'>): Promise<Reply<'diff'>> {
    const owner = await this.deployments.known(deployment);
    const start = from ?? revision - 1;
    const after = await this.revisionOf(owner, revision);
    const before = start > 0 ? await this.revisionOf(owner, start) : null;
    const [was, is] = await Promise.all([
      this.preparer.textOf(before?.manifest ?? null),
      this.preparer.textOf(after.manifest),
    ]);
    return [
      ...(was === is ? [] : storedDiff(was, is)),
      ...(before && from !== undefined ? outlineDiff(before, after) : []),
    ];
  }

  async planCloudConfig({ config: sources }: Query<'cloudConfigPlan'>): Promise<CloudConfigPlan> {
    const { config, warnings } = readCloudConfig(loadDocument(sources));
    const [{ cloudConfig: before }, views] = await Promise.all([
      this.bus.ask('catalog', {}),
      this.queries.gather('deployments', { deployment: null }, null),
    ]);
    const diff = cloudConfigDiff(before, config);
    const error = views.find(({ unreadable }) => unreadable)?.unreadable ?? whyInUse(config, views);
    const reaches: Reach[] = [];
    for (const { name, team } of error === null && diff.length > 0 ? views : []) {
      const { hash, spec } = await this.deployments
        .open(name)
        .read((state) => ({ hash: state.manifest, spec: state.spec }));
      const text = await this.preparer.textOf(hash);
      if (before && text !== null) reaches.push(...reachOf(text, spec, before, config, team));
      // Yields between manifests, so that the deployments which this replica leads are not held up.
      await setImmediate();
    }
    return { fits: error === null, error, diff, reaches, warnings };
  }

  /** Null means the newest. One that is no longer in memory is read from the store. */
  private async revisionOf(owner: DeploymentOwner, wanted: number | null): Promise<Revision> {
    const found = await owner.read((state) => {
      const revision = wanted ?? state.revision;
      const isOld =
        revision > 0 && revision < state.revision && state.history.every((one) => one.revision !== revision);
      return isOld ? { deployment: state.name, revision } : revisionOf(state, revision);
    });
    return 'deployment' in found ? this.workers.run('revision', found, { queue: 'history' }) : found;
  }
}
