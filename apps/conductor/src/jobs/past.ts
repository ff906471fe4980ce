import type { DeploymentEvent, HealthSeries, Reply, RevisionView } from '@billet/contracts';
import {
  type Deployment,
  deploymentModel,
  emptyDeployment,
  healthModel,
  instanceViews,
  placementsOf,
  type Revision,
  revisionOf,
  revisionViews,
  searchDeployment,
  seriesOf,
} from '@billet/deployment';
import { type ReplayStore, StreamReader } from '@billet/event-store';
import type { RecentStates } from '@billet/workers';

/** The queries that can ask about a time. `text` is what a search is for. */
export const LOOKS_AT = {
  instances: (state: Deployment): Reply<'instances'> => instanceViews(state),
  placements: (state: Deployment): Reply<'placements'> => [placementsOf(state)],
  search: (state: Deployment, text: string): Reply<'search'> => searchDeployment(state, text),
};

export interface PastJobs {
  lookAt(input: { look: keyof typeof LOOKS_AT; deployment: string; at: number; text: string }): Promise<unknown[]>;
  healthSeries(deployment: string): Promise<HealthSeries[]>;
  history(deployment: string): Promise<RevisionView[]>;
  revision(input: { deployment: string; revision: number }): Promise<Revision>;
}

export function pastJobs(store: ReplayStore, recent: RecentStates): PastJobs {
  const readerOf = (name: string): StreamReader<Deployment, DeploymentEvent> =>
    new StreamReader(store, deploymentModel(name));
  const outlineOf = (name: string): Promise<Deployment> => readerOf(name).outlineInto(emptyDeployment(name, Infinity));
  return {
    lookAt: async ({ look, deployment, at, text }) => LOOKS_AT[look](await readerOf(deployment).loadAt(at), text),
    healthSeries: async (deployment) => seriesOf(await recent.current(healthModel(deployment))),
    history: async (deployment) => revisionViews(await outlineOf(deployment)),
    revision: async ({ deployment, revision }) => revisionOf(await outlineOf(deployment), revision),
  };
}
