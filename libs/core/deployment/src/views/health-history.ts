import {
  countEvent,
  type DeploymentEvent,
  deploymentStream,
  entry,
  type HealthPoint,
  type HealthSeries,
  marginOf,
  type Position,
  readDeploymentEvent,
  type Recorded,
  type StreamModel,
  tally,
} from '@billet/contracts';
import { evolveDeployment } from '../state/evolve';
import { floorOf } from '../gate/floor';
import { isHeld } from '../state/instance-intent';
import { DEPLOYMENT_FORMAT } from '../state/model';
import { isBeingAdded } from '../tasks/progress';
import { isRolling } from '../state/rollout-state';
import { countsAsOutgoing, type Deployment, emptyDeployment, type Instance, isServing } from '../state/state';

const MOST_POINTS = 1000;

/**
 * Drops every second point of the older half. Of each pair it keeps the one nearer the floor, so that no dip is lost.
 */
function thin(points: HealthPoint[]): void {
  const older = points.splice(0, MOST_POINTS / 2);
  const kept = older.flatMap((point, at) => {
    const next = older[at + 1];
    return at % 2 === 1 ? [] : next && marginOf(next) < marginOf(point) ? next : point;
  });
  points.unshift(...kept);
}

/** Each group's healthy count and floor over time, with the state that they are counted from. */
interface HealthHistory extends Position {
  readonly state: Deployment;
  readonly points: Map<string, HealthPoint[]>;
  readonly counted: Map<Instance, Omit<HealthPoint, 'at' | 'floor'> & { group: string }>;
  readonly healthy: Map<string, number>;
  readonly growing: Map<string, number>;
  /** By group, what stopped and outgoing instances add to the wanted count, or take from it. */
  readonly wanted: Map<string, number>;
  /** What the events since the last point were about. */
  touched: Set<Instance> | 'all';
  /** The time of the last event. */
  decidedAt: number;
}

function count(history: HealthHistory, instance: Instance): void {
  const { state, counted } = history;
  const now = {
    group: instance.group.name,
    healthy: Number(isServing(instance)),
    wanted: Number(countsAsOutgoing(instance)) - Number(isHeld(instance)),
    growing: Number(isBeingAdded(instance)),
  };
  const stays = state.instances.has(instance.id);
  for (const [one, sign] of [[counted.get(instance), -1] as const, [stays && now, 1] as const]) {
    if (!one) continue;
    tally(history.healthy, one.group, sign * one.healthy);
    tally(history.growing, one.group, sign * one.growing);
    tally(history.wanted, one.group, sign * one.wanted);
  }
  if (stays) counted.set(instance, now);
  else counted.delete(instance);
}

function plot(history: HealthHistory): void {
  const { state, touched, counted, decidedAt: at } = history;
  for (const instance of touched === 'all' ? new Set([...counted.keys(), ...state.instances.values()]) : touched)
    count(history, instance);
  history.touched = new Set();
  const rolling = isRolling(state);
  for (const { name, count: set, spec, inUpdate } of state.groups.values()) {
    const wanted = Math.max(0, set + (history.wanted.get(name) ?? 0));
    const { floor } = floorOf(spec, wanted, rolling && Boolean(inUpdate?.size));
    const healthy = history.healthy.get(name) ?? 0;
    const growing = history.growing.get(name) ?? 0;
    const points = entry(history.points, name, () => []);
    const last = points.at(-1);
    if (last?.healthy === healthy && last.wanted === wanted && last.floor === floor && last.growing === growing)
      continue;
    if (points.push({ at, healthy, wanted, floor, growing }) > MOST_POINTS) thin(points);
  }
}

function evolveHistory(history: HealthHistory, event: Recorded<DeploymentEvent>): void {
  const { state } = history;
  // The events of one decision take effect together.
  if (event.at !== history.decidedAt) plot(history);
  history.decidedAt = event.at;
  countEvent(history, event);
  const subject = (): Instance | undefined =>
    'vm' in event
      ? state.vms.get(event.vm)?.instance
      : 'instance' in event
        ? state.instances.get(event.instance)
        : undefined;
  const before = subject();
  evolveDeployment(state, event);
  const instance = before ?? subject();
  if (!instance) history.touched = 'all';
  else if (history.touched !== 'all') history.touched.add(instance);
}

/** Raise it with any change to how a history is kept or counted. */
const HEALTH_FORMAT = 1;

export const healthModel = (name: string): StreamModel<HealthHistory, DeploymentEvent> => ({
  name: deploymentStream(name),
  empty: () => ({
    ...{ version: 0, at: 0, decidedAt: 0, state: emptyDeployment(name), touched: new Set() },
    ...{ points: new Map(), counted: new Map(), healthy: new Map(), growing: new Map(), wanted: new Map() },
  }),
  evolve: evolveHistory,
  read: readDeploymentEvent,
  checkpoints: `health-${HEALTH_FORMAT}.${DEPLOYMENT_FORMAT}`,
  sizeOf: ({ state }) => state.instances.size,
});

export function seriesOf(history: HealthHistory): HealthSeries[] {
  plot(history);
  const { state, points } = history;
  return Array.from(state.groups.keys(), (group) => ({ group, points: [...(points.get(group) ?? [])] }));
}
