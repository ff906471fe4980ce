import type { BudgetView, InstanceFailure, Why } from '@billet/contracts';
import type { WorkQueue } from '../reconcile/work-queue';
import type { GroupIndex } from '../reconcile/group-index';
import { isEviction } from './evictions';
import { type Floor, floorOf } from './floor';
import { countToUpdate, isBeingAdded } from '../tasks/progress';
import { isRolling } from '../state/rollout-state';
import { type Deployment, type Group, type Instance, labelOf } from '../state/state';
import { diskFor, type DesiredChange } from '../reconcile/desired-changes';

/* Compares a group's healthy instances with its floor, for the gate and for `billet budgets`. */

type FloorFailure = Extract<InstanceFailure, { code: 'floor' }>;

const NOT_UPDATES = new Set<Why>(['scale-in', 'group-removed', 'stop']);
const SOON_SECONDS = 5;
/** The retry hint when no work is in flight, but an unhealthy instance may yet be repaired. */
const LATER_SECONDS = 30;

const wantedOf = (group: Group, groupIndex: GroupIndex): number =>
  Math.max(0, group.count - groupIndex.held.size + groupIndex.outgoing.size);

export function floorFor(state: Deployment, groupIndex: GroupIndex, group: Group, why: Why): Floor {
  // During an update, `min_in_service` also binds evictions, drains and restarts, or they would take what it keeps for the
  // update.
  const updating =
    isEviction(why) || why === 'restart' ? Boolean(group.inUpdate?.size) && isRolling(state) : !NOT_UPDATES.has(why);
  return floorOf(group.spec, wantedOf(group, groupIndex), updating);
}

export function whyNoSurge(state: Deployment, instance: Instance): FloorFailure['noSurge'] {
  const { vm, staticIps, group, fallback } = instance;
  if (vm?.disk || diskFor(state, instance)) return 'disk';
  if (vm?.staticIps.length || staticIps.length > 0) return 'static-ip';
  if (!group.spec.surge) return 'not-allowed';
  return fallback ? 'no-room' : null;
}

/** Whether the floor would leave no instance to take down even if all of them were healthy. */
export function floorLeavesNoSpare(
  state: Deployment,
  groupIndex: GroupIndex,
  group: Group,
  { kind, why }: DesiredChange,
): boolean {
  const wanted = wantedOf(group, groupIndex);
  return (
    (kind === 'replace' || why === 'drain' || why === 'restart') &&
    floorFor(state, groupIndex, group, why).floor >= wanted &&
    groupIndex.serving.size <= wanted
  );
}

export function floorFailure(
  state: Deployment,
  groupIndex: GroupIndex,
  instance: Instance,
  desired: DesiredChange,
): FloorFailure {
  const { group } = instance;
  const underWay = groupIndex.inFlight.size + groupIndex.busy.size > 0;
  return {
    code: 'floor',
    instance: labelOf(instance),
    // An instance that the gate has let through no longer counts as healthy, though its VM may still run.
    healthy: groupIndex.serving.size - groupIndex.stoppingFirst.size + Number(groupIndex.stoppingFirst.has(instance)),
    wanted: wantedOf(group, groupIndex),
    ...floorFor(state, groupIndex, group, desired.why),
    noSurge: desired.kind === 'replace' ? whyNoSurge(state, instance) : null,
    retryAfterSeconds: floorLeavesNoSpare(state, groupIndex, group, desired)
      ? null
      : underWay
        ? SOON_SECONDS
        : LATER_SECONDS,
  };
}

export const budgetViews = (state: Deployment, workQueue: WorkQueue): BudgetView[] =>
  [...state.groups.values()]
    .filter(({ dropped }) => !dropped)
    .map((group) => {
      const groupIndex = workQueue.groupIndex(group);
      const { surge, persistentDisk, seats } = group.spec;
      const [wanted, healthy] = [wantedOf(group, groupIndex), groupIndex.serving.size - groupIndex.stoppingFirst.size];
      const { floor, setting } = floorFor(state, groupIndex, group, 'evict');
      const surges = surge && persistentDisk === 0 && seats.length === 0;
      const [allowed, never] = [Math.max(0, healthy - floor), wanted > 0 && floor >= wanted && !surges];
      const instances = [...group.instances];
      return {
        ...{ deployment: state.name, group: group.name, wanted, healthy, floor, setting, allowed, surges, never },
        instances: instances.length,
        stopped: groupIndex.held.size,
        growing: instances.filter(isBeingAdded).length,
        to_update: countToUpdate(state, instances),
      };
    });
