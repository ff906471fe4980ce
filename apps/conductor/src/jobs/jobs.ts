import { DEPLOYMENT_STREAMS } from '@billet/contracts';
import { deploymentModel } from '@billet/deployment';
import { type ReplayStore, StreamReader } from '@billet/event-store';
import { historyJobs, RecentStates, type ReplayJobs } from '@billet/workers';
import { lossJobs, type LossJobs } from './losses';
import { type PastJobs, pastJobs } from './past';
import { type RehearsalJobs, rehearsalJobs } from './rehearsals';

export type ConductorJobs = ReplayJobs & RehearsalJobs & LossJobs & PastJobs;

export function conductorJobs(store: ReplayStore): ConductorJobs {
  const recent = new RecentStates(store);
  return {
    ...historyJobs(store),
    ...rehearsalJobs(store, recent),
    ...lossJobs(recent),
    ...pastJobs(store, recent),
    checkpoint: async (stream) =>
      void (await new StreamReader(store, deploymentModel(stream.slice(DEPLOYMENT_STREAMS.length))).loadAt(Infinity)),
  };
}
