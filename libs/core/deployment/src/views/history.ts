import { counted, isoTime, NotFound, type RevisionView, thousands } from '@billet/contracts';
import type { Deployment, GroupOutline, Revision } from '../state/state';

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
    images: [...new Set(one.groups.map(({ image }) => image))],
    restores: one.restores,
    restorable: restorable.has(one.specRevision),
  }));
}

export function revisionOf({ name, history }: Deployment, wanted: number): Revision {
  const found = history.find(({ revision }) => revision === wanted);
  if (!found) throw new NotFound(`${name} has no revision ${wanted}. "billet history" lists them.`);
  return found;
}

const FACTS: readonly ((group: GroupOutline) => string)[] = [
  ({ count }) => counted(count, 'instance'),
  ({ image }) => `image ${image}`,
  ({ size }) => `${size.cpu} vCPU, ${thousands(size.ram)} MiB of RAM and ${thousands(size.disk)} MiB of root disk`,
];

/**
 * The changes in count, image and size, as comment lines of a diff. `scale`, `latest` and the cloud config cause them
 * with no change to the manifest.
 */
export function outlineDiff(from: Revision, to: Revision): string[] {
  const before = new Map(from.groups.map((group) => [group.name, group]));
  return to.groups.flatMap((is) => {
    const was = before.get(is.name) ?? is;
    const changed = FACTS.filter((fact) => fact(was) !== fact(is));
    return changed.flatMap((fact) => [`- # ${is.name} has ${fact(was)}`, `+ # ${is.name} has ${fact(is)}`]);
  });
}
