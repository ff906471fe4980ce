import { entry, type EventOf, type GroupSpec, type Recorded } from '@billet/contracts';
import { noteRevision } from './evolve-history';
import { clearFailures } from './evolve-instance';
import { legacyCount } from './evolve-legacy';
import { followLaunch } from './evolve-settings';
import { rolloutAfter } from './rollout-state';
import { type Deployment, type Group, groupOf, type Instance } from './state';

export function reopen(state: Deployment, group: Group): void {
  state.unassigned.add(group);
  group.instances.forEach(clearFailures);
}

const newGroup = (spec: GroupSpec): Group => ({
  name: spec.name,
  spec,
  released: null,
  count: spec.instances,
  scaled: null,
  dropped: true,
  stage: 0,
  canariesPassed: 0,
  swap: 'none',
  spilledOver: false,
  instances: new Set(),
  inUpdate: null,
  tolerated: new Set(),
  reattach: new Map(),
});

const names = ({ migratedFrom }: GroupSpec, name: string): boolean => migratedFrom.some((one) => one.name === name);

/** The group as it is before the revision: under this name, or under the other name of a rename or of its rollback. */
function formerSelf({ groups }: Deployment, spec: GroupSpec): Group | undefined {
  const same = groups.get(spec.name);
  if (same && !same.dropped) return same;
  return [...groups.values()].find((one) => !one.dropped && (names(spec, one.name) || names(one.spec, spec.name)));
}

function takeSpec(instance: Instance, { keepsSettings }: EventOf<'RevisionDeclared'>): void {
  followLaunch(instance, keepsSettings);
  if (instance.vm) instance.vm.traffic = 'live';
  if (instance.group.spec.persistentDisk === 0) instance.attach = null;
}

export function declare(state: Deployment, event: Recorded<EventOf<'RevisionDeclared'>>): void {
  const { revision, manifest, spec, restores } = event;
  noteRevision(state, event);
  if (!state.exists) state.balancers.clear();
  if (revision !== state.revision)
    Object.assign(state, { specRevision: revision, restoring: restores?.revision ?? null });
  Object.assign(state, { exists: true, revision, manifest, spec });
  state.rollout = rolloutAfter(state.rollout, manifest === null ? 'delete' : 'declare');
  for (const disk of restores?.goneDisks ?? []) state.orphans.delete(disk);
  const counts = new Map(event.counts ?? spec.groups.map((one) => [one.name, legacyCount(state, event, one)]));
  const kept = new Set<Group>();
  let stage = 0;
  spec.groups.forEach((groupSpec, position) => {
    const { name, instances, update } = groupSpec;
    if (update.serial || spec.groups[position - 1]?.update.serial) stage++;
    const former = formerSelf(state, groupSpec);
    const group = entry(state.groups, name, () => newGroup(groupSpec));
    // The released spec usually comes along with the instances. A renamed group that is empty has none to bring it.
    if (
      groupSpec.migratedFrom.every((one) => !state.groups.get(one.name)?.instances.size) &&
      names(groupSpec, former?.name ?? '')
    )
      group.released ??= former?.released ?? null;
    const count = counts.get(name) ?? instances;
    // A count from the manifest ends what `scale` set, even where the two are equal.
    const restated = !restores && former?.spec.instances !== instances;
    const scaled = former?.count === count && !restated ? former.scaled : null;
    if (!restores && state.tasks.get(event.task ?? '')?.command === 'deploy') group.spilledOver = false;
    Object.assign(group, { spec: groupSpec, count, scaled, dropped: false, stage, canariesPassed: 0 });
    for (const instance of group.instances) takeSpec(instance, event);
    kept.add(group);
  });
  for (const group of state.groups.values()) {
    if (!kept.has(group)) Object.assign(group, { dropped: true, count: 0, scaled: null, stage: 0 });
    group.inUpdate = null;
    group.swap = 'none';
    group.tolerated.clear();
    group.reattach.clear();
    reopen(state, group);
  }
  for (const { group, index, disk, az } of event.reattach ?? [])
    groupOf(state, group).reattach.set(index, { disk, az });
}
