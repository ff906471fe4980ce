import { type EventOf, imageName, LIMITS, type Recorded } from '@billet/contracts';
import { legacyCount } from './evolve-legacy';
import type { Deployment, GroupOutline, Revision } from './state';

export const currentSpec = ({ history, specRevision }: Deployment): Revision | undefined =>
  history.findLast(({ revision }) => revision === specRevision);

function outlinesAfter(state: Deployment, event: EventOf<'RevisionDeclared' | 'GroupScaled'>): GroupOutline[] {
  if (event.type === 'GroupScaled') {
    const before = state.history.at(-1)?.groups ?? [];
    return before.map((one) => (one.name === event.group ? { ...one, count: event.count } : one));
  }
  const counts = new Map(event.counts);
  return event.spec.groups.map((spec) => ({
    name: spec.name,
    count: counts.get(spec.name) ?? legacyCount(state, event, spec),
    image: imageName(spec.launch.image),
    size: spec.launch.size,
  }));
}

/** Adds a line to the history. Call it before the event changes the state. */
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
    groups: outlinesAfter(state, event),
    restores: declared?.restores?.revision ?? null,
    succeeded: false,
  });
  const { history, keeps, specRevision } = state;
  if (history.length > keeps) history.splice(history[0]?.revision === specRevision ? 1 : 0, 1);
  if (!declared) return;
  const outgoing = state.restorable.at(-1);
  if (outgoing?.revision === state.specRevision) {
    outgoing.counts = new Map(Array.from(state.groups, ([name, { count }]) => [name, count]));
    outgoing.until = state.revision;
  }
  if (declared.manifest !== null) return;
  state.restorable.length = 0;
  state.orphans.clear();
}

/** Makes the revision of a successful rollout available to roll back to. */
export function noteSuccess(state: Deployment): void {
  const { specRevision: revision, manifest, spec, restorable, orphans } = state;
  const current = currentSpec(state);
  if (!current || current.succeeded || manifest === null) return;
  current.succeeded = true;
  restorable.push({ revision, manifest, spec, counts: new Map(), until: null });
  if (restorable.length > LIMITS.keptRevisions) restorable.shift();
  for (const [disk, { specRevision }] of orphans)
    if (specRevision <= (restorable[0]?.revision ?? 0)) orphans.delete(disk);
}
