import { type Bus, patiently } from '@billet/bus';
import type { Plan, Sources } from '@billet/contracts';
import { type Deployment, emptyDeployment } from '@billet/deployment';
import { blobKey, type EventStore, getBlob } from '@billet/event-store';
import { type Document, loadDocument, type Manifest, manifestDiff, readManifest } from '@billet/manifest';
import { describeFailure } from '@billet/narration';
import { type Forecast, forecast } from '@billet/rehearsal';
import { BUS, STORE } from '@billet/service';
import { Inject, Injectable } from '@nestjs/common';
import { Deployments } from './deployments';

/** Long enough for the scheduler to restart. */
const PATIENCE_MS = 10_000;

/** Reads manifests, and rehearses them on a copy of the state. It changes nothing. */
@Injectable()
export class Planner {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(STORE) private readonly store: EventStore,
    @Inject(Deployments) private readonly deployments: Deployments,
  ) {}

  async read(document: Document): Promise<Manifest> {
    return readManifest(document, await patiently(() => this.bus.ask('catalog', {}), PATIENCE_MS));
  }

  async rehearse(
    { spec, hash }: Manifest,
    force: boolean,
  ): Promise<Forecast & Pick<Deployment, 'revision' | 'manifest'>> {
    const state =
      (await this.deployments.find(spec.name)?.read((live) => structuredClone(live))) ?? emptyDeployment(spec.name);
    const { revision, manifest } = state;
    const fleet = await patiently(() => this.bus.ask('fleetCopy', {}), PATIENCE_MS);
    const head = { id: `plan-${state.version}-${hash}`, actor: 'plan', digest: hash };
    const intent = { ...head, type: 'deploy', spec, manifest: hash, ifRevision: null, force, foreseen: null } as const;
    return { ...forecast(state, fleet, intent, Date.now()), revision, manifest };
  }

  async plan(sources: Sources, force: boolean): Promise<Plan> {
    const document = loadDocument(sources);
    const manifest = await this.read(document);
    const { manifest: deployed, failure, ...outcome } = await this.rehearse(manifest, force);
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

  private async textOf(hash: string | null): Promise<string | null> {
    return hash && (await getBlob(this.store, blobKey('spec', hash))).toString();
  }
}
