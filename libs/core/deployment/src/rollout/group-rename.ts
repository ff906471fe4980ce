import { entry } from '@billet/contracts';
import type { Deployment, Group, Instance } from '../state/state';
import type { ReconcileContext } from '../reconcile/context';

interface Destination {
  readonly group: Group;
  readonly index: number;
}

/** A dropped group's instances go to the group that names it in `migrated_from`. A rollback takes them back. */
function destinationOf(
  { restoring, specRevision, groups }: Deployment,
  instance: Instance,
  renamedTo: Group | undefined,
): Destination | undefined {
  const since = instance.origins.filter((one) => one.specRevision > (restoring ?? Infinity));
  const origin = since.at(-1)?.specRevision === specRevision ? undefined : since[0];
  const home = origin && groups.get(origin.group);
  if (home && !home.dropped) return home === instance.group ? undefined : { group: home, index: origin.index };
  return renamedTo && { group: renamedTo, index: instance.index };
}

/** Hands instances, with their VMs and disks, from this group to the ones in which they now belong. */
export function renameGroup(context: ReconcileContext, source: Group): void {
  const { state } = context;
  if (!source.dropped && state.restoring === null) return;
  const named =
    source.dropped &&
    state.spec.groups.find(({ migratedFrom }) => migratedFrom.some(({ name }) => name === source.name));
  const renamedTo = named ? state.groups.get(named.name) : undefined;
  const indexes = new Map<Group, { readonly taken: Set<number>; lowest: number }>();
  for (const instance of [...source.instances].sort((a, b) => a.index - b.index)) {
    const to = destinationOf(state, instance, renamedTo);
    if (!to) continue;
    const free = entry(indexes, to.group, () => ({
      taken: new Set(Array.from(to.group.instances, ({ index }) => index)),
      lowest: 0,
    }));
    while (free.taken.has(free.lowest)) free.lowest++;
    const index = free.taken.has(to.index) ? free.lowest : to.index;
    free.taken.add(index);
    context.workQueue.forget(instance);
    context.recordOn(instance, {
      type: 'InstanceMigrated',
      instance: instance.id,
      group: to.group.name,
      index,
      keepsSettings: true,
    });
  }
}
