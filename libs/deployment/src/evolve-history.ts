import { type EventOf, imageName, LIMITS, type Recorded } from '@billet/contracts';
import type { Deployment, Revision } from './state';

export const currentSpec = ({ history, specRevision }: Deployment): Revision | undefined =>
  history.findLast(({ revision }) => revision === specRevision);

/** Call it before the event takes effect. */
export function noteRevision(state: Deployment, event: Recorded<EventOf<'RevisionDeclared' | 'GroupScaled'>>): void {
  const { at, actor, task } = event;
  const declared = event.type === 'RevisionDeclared' ? event : null;
  if (declared?.revision === state.revision) return void Object.assign(currentSpec(state) ?? {}, { lastTask: task });
  const revision = state.revision + 1;
  state.history.push({
    revision,
    specRevision: declared ? revision : state.specRevision,
    manifest: (declared ?? state).manifest,
    at,
    actor,
    task,
    lastTask: task,
    images: [...new Set((declared ?? state).spec.groups.map(({ launch }) => imageName(launch.image)))],
    restores: declared?.restores?.revision ?? null,
    succeeded: false,
  });
  if (!declared) return;
  const outgoing = state.restorable.at(-1);
  if (outgoing?.revision === state.specRevision)
    outgoing.counts = new Map(Array.from(state.groups, ([name, { count }]) => [name, count]));
  if (declared.manifest !== null) return;
  state.restorable.length = 0;
  state.orphans.clear();
}

/** A rollout that ends well makes its revision one to return to. */
export function noteSuccess(state: Deployment): void {
  const { specRevision: revision, manifest, spec, restorable, orphans } = state;
  const current = currentSpec(state);
  if (!current || current.succeeded || manifest === null) return;
  current.succeeded = true;
  restorable.push({ revision, manifest, spec, counts: new Map() });
  if (restorable.length > LIMITS.keptRevisions) restorable.shift();
  for (const [disk, { specRevision }] of orphans)
    if (specRevision <= (restorable[0]?.revision ?? 0)) orphans.delete(disk);
}
