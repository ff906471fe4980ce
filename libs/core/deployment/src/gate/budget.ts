import type { BudgetView, Setback, Why } from '@billet/contracts';
import type { Agenda } from '../reconcile/work-queue';
import type { Board } from './gate-queue';
import { isEviction } from './evictions';
import { type Floor, floorOf } from './floor';
import { countToUpdate, isBeingAdded } from '../tasks/progress';
import { isRolling } from '../state/rollout-state';
import { type Deployment, type Group, type Instance, labelOf } from '../state/state';
import { diskFor, type Wish } from '../reconcile/desired-changes';

/* Compares a group's healthy instances with its floor, for the gate and for `billet budgets`. */

type FloorFailure = Extract<Setback, { code: 'floor' }>;

const NOT_UPDATES = new Set<Why>(['scale-in', 'group-removed', 'stop']);
const SOON_SECONDS = 5;
/** The retry hint when no work is in flight, but an unhealthy instance may yet be repaired. */
const LATER_SECONDS = 30;

const wantedOf = (group: Group, board: Board): number =>
  Math.max(0, group.count - board.held.size + board.outgoing.size);

export function floorFor(state: Deployment, board: Board, group: Group, why: Why): Floor {
  // During an update, `min_in_service` also binds evictions and drains, or they would take what it keeps for the
  // update.
  const updating = isEviction(why) ? Boolean(group.inUpdate?.size) && isRolling(state) : !NOT_UPDATES.has(why);
  return floorOf(group.spec, wantedOf(group, board), updating);
}

export function whyNoSurge(state: Deployment, instance: Instance): FloorFailure['noSurge'] {
  const { vm, staticIps, group, fallback } = instance;
  if (vm?.disk || diskFor(state, instance)) return 'disk';
  if (vm?.staticIps.length || staticIps.length > 0) return 'static-ip';
  if (!group.spec.surge) return 'not-allowed';
  return fallback ? 'no-room' : null;
}

/** Whether the floor would leave no instance to take down even if all of them were healthy. */
export function isHopeless(state: Deployment, board: Board, group: Group, { kind, why }: Wish): boolean {
  const wanted = wantedOf(group, board);
  return (
    (kind === 'replace' || why === 'drain') &&
    floorFor(state, board, group, why).floor >= wanted &&
    board.serving.size <= wanted
  );
}

export function floorFailure(state: Deployment, board: Board, instance: Instance, wish: Wish): FloorFailure {
  const { group } = instance;
  const underWay = board.inFlight.size + board.busy.size > 0;
  return {
    code: 'floor',
    instance: labelOf(instance),
    // An instance that the gate has let through no longer counts as healthy, though its VM may still run.
    healthy: board.serving.size - board.promised.size + Number(board.promised.has(instance)),
    wanted: wantedOf(group, board),
    ...floorFor(state, board, group, wish.why),
    noSurge: wish.kind === 'replace' ? whyNoSurge(state, instance) : null,
    retryAfterSeconds: isHopeless(state, board, group, wish) ? null : underWay ? SOON_SECONDS : LATER_SECONDS,
  };
}

export const budgetViews = (state: Deployment, agenda: Agenda): BudgetView[] =>
  [...state.groups.values()]
    .filter(({ dropped }) => !dropped)
    .map((group) => {
      const board = agenda.board(group);
      const { surge, persistentDisk, seats } = group.spec;
      const [wanted, healthy] = [wantedOf(group, board), board.serving.size - board.promised.size];
      const { floor, setting } = floorFor(state, board, group, 'evict');
      const surges = surge && persistentDisk === 0 && seats.length === 0;
      const [allowed, never] = [Math.max(0, healthy - floor), wanted > 0 && floor >= wanted && !surges];
      const instances = [...group.instances];
      return {
        ...{ deployment: state.name, group: group.name, wanted, healthy, floor, setting, allowed, surges, never },
        instances: instances.length,
        stopped: board.held.size,
        growing: instances.filter(isBeingAdded).length,
        to_update: countToUpdate(state, instances),
      };
    });
