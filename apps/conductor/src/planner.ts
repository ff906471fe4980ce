import { randomUUID } from 'node:crypto';
import { type Bus, patiently } from '@billet/bus';
import {
  type Accepted,
  type DeploymentCommand,
  type DrainPlan,
  hashOf,
  type Plan,
  type Query,
  type QueryDraft,
  Refused,
  type Reply,
  type Sources,
} from '@billet/contracts';
import { type Deployment, emptyDeployment, type IntentOf } from '@billet/deployment';
import { blobKey, convoy, type EventStore, getBlob } from '@billet/event-store';
import {
  type Document,
  loadDocument,
  type Manifest,
  manifestDiff,
  readManifest,
  resized,
  storedDiff,
} from '@billet/manifest';
import { describeFailure } from '@billet/narration';
import { type Forecast, forecast, forecastDrain } from '@billet/rehearsal';
import { BUS, STORE } from '@billet/service';
import { Inject, Injectable } from '@nestjs/common';
import { Deployments } from './deployments';

/** Long enough for the scheduler to restart. */
const PATIENCE_MS = 10_000;

const headOfPlan = (): Accepted => ({ id: `plan-${randomUUID()}`, actor: 'plan', digest: hashOf('plan') });

/** Reads manifests, and rehearses them on a copy of the state. It changes nothing. */
@Injectable()
export class Planner {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(STORE) private readonly store: EventStore,
    @Inject(Deployments) private readonly deployments: Deployments,
  ) {}

  private readonly catalog = convoy(async (askers: null[]) => {
    const catalog = await this.ask('catalog');
    return askers.map(() => catalog);
  });

  async read(document: Document): Promise<Manifest> {
    return readManifest(document, await this.catalog(null));
  }

  rehearse({ spec, hash }: Manifest, force: boolean): ReturnType<Planner['foresee']> {
    return this.foresee({
      ...headOfPlan(),
      type: 'deploy',
      spec,
      manifest: hash,
      ifRevision: null,
      force,
      foreseen: null,
    });
  }

  async foresee(
    intent: Parameters<typeof forecast>[2],
  ): Promise<Forecast & Pick<Deployment, 'revision' | 'manifest'> & { after: string | null }> {
    const name = 'spec' in intent ? intent.spec.name : intent.deployment;
    const owner = await this.deployments.lookUp(name);
    const state = (await owner?.read((live) => structuredClone(live))) ?? emptyDeployment(name);
    const { revision, manifest } = state;
    return {
      ...forecast(state, await this.ask('fleetCopy'), intent, Date.now()),
      revision,
      manifest,
      after: state.manifest,
    };
  }

  async resize({
    deployment,
    group,
    vmType,
  }: Extract<DeploymentCommand, { type: 'resize' }>): Promise<{ manifest: Manifest; basis: number }> {
    const { hash, spec, basis } = await this.deployments
      .open(deployment)
      .read((state) => ({ hash: state.manifest, spec: state.spec, basis: state.specRevision }));
    return {
      manifest: resized((await this.textOf(hash)) ?? '', spec, group, vmType, await this.ask('catalog')),
      basis,
    };
  }

  async planDrain(request: Query<'drainPlan'>): Promise<DrainPlan> {
    const fleet = await this.ask('fleetCopy');
    const named = new Set(request.hosts);
    const drained = fleet.hosts.flatMap(({ facts: { name, az } }) =>
      named.has(name) || az === request.zone ? name : [],
    );
    const states = await Promise.all(
      (await this.deployments.names()).map((name) =>
        this.deployments
          .open(name)
          .read((live) => (drained.some((host) => live.hosts.has(host)) ? [structuredClone(live)] : [])),
      ),
    );
    return forecastDrain(states.flat(), fleet, request, Date.now());
  }

  async plan(sources: Sources, force: boolean): Promise<Plan> {
    const document = loadDocument(sources);
    const manifest = await this.read(document);
    const { manifest: deployed, after, failure, ...outcome } = await this.rehearse(manifest, force);
    return {
      deployment: manifest.spec.name,
      ...outcome,
      fits: failure === null,
      error: failure && describeFailure(failure),
      failure,
      diff: deployed === manifest.hash ? [] : manifestDiff(await this.textOf(deployed), document),
      notes: manifest.notes,
      warnings: manifest.warnings,
    };
  }

  async planScale(query: Query<'scalePlan'>): Promise<Plan> {
    return this.planOf({ ...query, ...headOfPlan(), type: 'scale' });
  }

  async planRollback(query: Query<'rollbackPlan'>): Promise<Plan> {
    const [{ images }, disks] = await Promise.all([this.catalog(null), this.bus.ask('disks', {})]);
    return this.planOf({ ...query, ...headOfPlan(), type: 'rollback', images, disks });
  }

  async diff({ deployment, revision }: Query<'diff'>): Promise<string[]> {
    const [before, after] = await (
      await this.deployments.known(deployment)
    ).read(({ history }) =>
      [revision - 1, revision].map((wanted) => history.find((one) => one.revision === wanted)?.manifest),
    );
    if (after === undefined) throw new Refused(`${deployment} has no revision ${revision}.`);
    return this.diffOf(before ?? null, after);
  }

  private async planOf(intent: IntentOf<'scale' | 'rollback'>): Promise<Plan> {
    const { deployment } = intent;
    await this.deployments.existing(deployment);
    const { manifest, after, failure, ...outcome } = await this.foresee(intent);
    const error = failure && describeFailure(failure);
    return {
      deployment,
      ...outcome,
      fits: !failure,
      error,
      failure,
      diff: await this.diffOf(manifest, after),
      notes: [],
      warnings: [],
    };
  }

  private async diffOf(before: string | null, after: string | null): Promise<string[]> {
    return before === after ? [] : storedDiff(await this.textOf(before), await this.textOf(after));
  }

  private ask<Name extends 'catalog' | 'fleetCopy'>(name: Name): Promise<Reply<Name>> {
    // A scheduler that hangs must not hold up a deploy for long. A copy of a large fleet does take its time.
    const answerMs = name === 'catalog' ? 4000 : undefined;
    return patiently(() => this.bus.ask(name, {} as QueryDraft<Name>, answerMs), PATIENCE_MS);
  }

  private async textOf(hash: string | null): Promise<string | null> {
    return hash && (await getBlob(this.store, blobKey('spec', hash))).toString();
  }
}
