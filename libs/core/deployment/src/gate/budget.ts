import type { BudgetView, Setback, Why } from '@billet/contracts';
import type { Agenda } from '../reconcile/work-queue';
import type { Board } from './gate-queue';
import { isEviction } from './evictions';
import { type Floor, floorOf } from './floor';
import { countToUpdate, isBeingAdded } from '../tasks/progress';
import { isRolling } from '../state/rollout-state';
import { type Deployment, type Group, type Instance, labelOf } from '../state/state';
import { diskFor, type Wish } from '../reconcile/desired-changes';

/* How a group stands against its floor. */

type FloorFailure = Extract<Setback, { code: 'floor' }>;

const NOT_UPDATES = new Set<Why>(['scale-in', 'group-removed', 'stop']);
const SOON_SECONDS = 5;
/** Nothing is under way that would help, but something is unwell, and may be repaired. */
const LATER_SECONDS = 30;

const wantedOf = (group: Group, board: Board): number =>
  Math.max(0, group.count - board.held.size + board.outgoing.size);

export function floorFor(state: Deployment, board: Board, group: Group, why: Why): Floor {
  // A drain is no update, but it must not take from one what `min_in_service` keeps.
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

/** With every instance healthy, the floor would still leave none to take down. */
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
    // One that has been let through no longer counts, though it may still be running.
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
