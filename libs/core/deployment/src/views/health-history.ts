import {
  type DeploymentEvent,
  entry,
  type HealthPoint,
  type HealthSeries,
  marginOf,
  type Recorded,
  tally,
} from '@billet/contracts';
import { evolveDeployment } from '../state/evolve';
import { floorOf } from '../gate/floor';
import { isHeld } from '../state/instance-intent';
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

/** Each group's healthy count and floor over time. It replays a deployment's events into a state of its own. */
export class HealthHistory {
  readonly state: Deployment;
  private readonly points = new Map<string, HealthPoint[]>();
  private readonly counted = new Map<Instance, Omit<HealthPoint, 'at' | 'floor'> & { group: string }>();
  private readonly healthy = new Map<string, number>();
  private readonly growing = new Map<string, number>();
  /** By group, what stopped and outgoing instances add to the wanted count, or take from it. */
  private readonly wanted = new Map<string, number>();
  private readonly touched = new Set<Instance>();
  private allTouched = false;
  private at = 0;

  constructor(name: string) {
    this.state = emptyDeployment(name);
  }

  take(event: Recorded<DeploymentEvent>): void {
    // The events of one decision take effect together.
    if (event.at !== this.at) this.plot();
    this.at = event.at;
    const subject = (): Instance | undefined =>
      'vm' in event
        ? this.state.vms.get(event.vm)?.instance
        : 'instance' in event
          ? this.state.instances.get(event.instance)
          : undefined;
    const before = subject();
    evolveDeployment(this.state, event);
    const instance = before ?? subject();
    if (instance) this.touched.add(instance);
    else this.allTouched = true;
  }

  series(): HealthSeries[] {
    this.plot();
    return Array.from(this.state.groups.keys(), (group) => ({ group, points: [...(this.points.get(group) ?? [])] }));
  }

  private count(instance: Instance): void {
    const { group, id } = instance;
    const wanted = Number(countsAsOutgoing(instance)) - Number(isHeld(instance));
    const now = {
      group: group.name,
      healthy: Number(isServing(instance)),
      wanted,
      growing: Number(isBeingAdded(instance)),
    };
    const stays = this.state.instances.has(id);
    for (const [one, sign] of [[this.counted.get(instance), -1] as const, [stays && now, 1] as const]) {
      if (!one) continue;
      tally(this.healthy, one.group, sign * one.healthy);
      tally(this.growing, one.group, sign * one.growing);
      tally(this.wanted, one.group, sign * one.wanted);
    }
    if (stays) this.counted.set(instance, now);
    else this.counted.delete(instance);
  }

  private plot(): void {
    const { state, at } = this;
    for (const instance of this.touched) this.count(instance);
    if (this.allTouched) for (const instance of state.instances.values()) this.count(instance);
    this.touched.clear();
    this.allTouched = false;
    const rolling = isRolling(state);
    for (const { name, count, spec, inUpdate } of state.groups.values()) {
      const wanted = Math.max(0, count + (this.wanted.get(name) ?? 0));
      const { floor } = floorOf(spec, wanted, rolling && Boolean(inUpdate?.size));
      const healthy = this.healthy.get(name) ?? 0;
      const growing = this.growing.get(name) ?? 0;
      const points = entry(this.points, name, () => []);
      const last = points.at(-1);
      if (last?.healthy === healthy && last.wanted === wanted && last.floor === floor && last.growing === growing)
        continue;
      if (points.push({ at, healthy, wanted, floor, growing }) > MOST_POINTS) thin(points);
    }
  }
}
