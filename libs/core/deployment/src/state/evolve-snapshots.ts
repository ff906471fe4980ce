import type { EventOf, Recorded } from '@billet/contracts';
import type { Snapshots } from './snapshots';
import type { Deployment, Instance } from './state';

type SnapshotEvent = Recorded<EventOf<'SnapshotRequested' | 'SnapshotEnded' | 'DiskKept'>>;

function afterEnd(
  { snapshots, next }: Instance,
  { snapshot, error, at }: Recorded<EventOf<'SnapshotEnded'>>,
): Partial<Snapshots> {
  const { taking, failing } = snapshots;
  if (snapshot === null || !taking) return { wanted: [] };
  const { disk, specRevision, terms } = taking;
  switch (terms.reason) {
    case 'manual':
      return { taking: null };
    case 'schedule':
      return error === null
        ? { taking: null, scheduled: { disk, at: taking.at }, failing: null }
        : { taking: null, failing: { count: (failing?.count ?? 0) + 1, at, error } };
    case 'before-update':
      return {
        taking: null,
        beforeUpdate:
          error === null
            ? { outcome: 'taken', specRevision, snapshot, disk }
            : { outcome: 'failed', vm: next?.id, error },
      };
  }
}

function changeBy({ specRevision }: Deployment, instance: Instance, event: SnapshotEvent): Partial<Snapshots> {
  if (event.type === 'SnapshotEnded') return afterEnd(instance, event);
  if (event.type === 'DiskKept') return { beforeUpdate: null };
  const { snapshot: id, disk, terms, at } = event;
  const taking = { id, disk, terms, at, specRevision };
  return terms.reason === 'manual'
    ? { taking: { ...taking, tasks: instance.snapshots.wanted.map(({ task }) => task) }, wanted: [] }
    : { taking: { ...taking, tasks: [] } };
}

export function evolveSnapshots(state: Deployment, instance: Instance, event: SnapshotEvent): void {
  instance.snapshots = { ...instance.snapshots, ...changeBy(state, instance, event) };
}
