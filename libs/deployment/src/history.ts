import { isoTime, type RevisionView } from '@billet/contracts';
import type { Deployment, Revision } from './state';

function outcomeOf(
  { tasks }: Deployment,
  { succeeded, lastTask, restores, revision, specRevision }: Revision,
): RevisionView['state'] {
  const task = tasks.get(lastTask ?? '');
  if (succeeded || !task) return 'succeeded';
  if (task.endedAt === null && (!task.failure || (restores !== null && task.sequel?.step === 'rolling-back')))
    return 'running';
  if (!task.failure) return revision === specRevision && task.command !== 'delete-deployment' ? 'failed' : 'succeeded';
  return task.failure.code === 'superseded' || task.failure.code === 'cancelled' ? task.failure.code : 'failed';
}

export function revisionViews(state: Deployment): RevisionView[] {
  const restorable = new Set(state.restorable.map(({ revision }) => revision));
  return state.history.map((one) => ({
    revision: one.revision,
    time: isoTime(one.at),
    actor: one.actor,
    task: one.task,
    description:
      one.restores === null
        ? (state.tasks.get(one.task ?? '')?.description ?? '')
        : `roll back to revision ${one.restores}`,
    state: outcomeOf(state, one),
    images: [...one.images],
    restores: one.restores,
    restorable: restorable.has(one.specRevision),
  }));
}
