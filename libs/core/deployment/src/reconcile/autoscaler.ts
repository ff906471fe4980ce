import { type Autoscale, type Body, bug, hashOf, takeAll, type Task } from '@billet/contracts';
import { withinLimits } from './counts';
import { isHeld } from '../state/instance-intent';
import { taskOn } from '../tasks/task-scope';
import { isRolling } from '../state/rollout-state';
import { AUTOSCALER, type Deployment, type Group, isProtected } from '../state/state';
import type { ReconcileContext } from './context';
import { serves, type Vm } from '../state/vm';

/*
 * Scales groups toward a target use of CPU or memory. Readings are not stored, so a restarted conductor waits a whole
 * `shrink_after` again before it shrinks one.
 */

const REVIEW_MS = 2000;
const STALE_MS = 20_000;
/** A group grows when its load is this far over the target for GROW_AFTER_MS, so that one spike adds nothing. */
const TOLERANCE = 1.1;
const GROW_AFTER_MS = 5000;
/** A group shrinks only to a count at which it is this far under its target, so that noise cannot grow it back. */
const HEADROOM = 0.9;
const RETRY_MS = 60_000;

interface Reading {
  /** When the VM was first seen to serve. Earlier readings measure its boot, and are ignored. */
  readonly servingSince: number;
  cpu?: number;
  ram?: number;
  at: number;
}

/** A group's use of one resource: the sum of its VMs' percentages, and how many have a reading. */
interface Load {
  readonly resource: 'cpu' | 'ram';
  readonly target: number;
  total: number;
  vms: number;
}

interface Watch {
  reviewedAt: number;
  /** Since when the group has needed more instances, and the fewest that it needed in that time. */
  high: { readonly since: number; readonly needs: number } | null;
  /** The count that the group needed at each review since it last scaled, as far back as `shrink_after`. */
  recent: { readonly at: number; readonly needs: number }[];
  lastTask: Task | undefined;
}

/**
 * Whether the group may grow. In a rollout it waits for the canaries, or a new instance would get an untested launch
 * spec.
 */
function mayAdd(state: Deployment, { spec, released, canariesPassed }: Group): boolean {
  if (state.rollout.phase !== 'rolling' || (released ?? spec).launch.hash === spec.launch.hash) return true;
  return canariesPassed > 0 || spec.update.canaries.value === 0 || state.restoring !== null;
}

export class Autoscaler {
  private readonly readings = new WeakMap<Vm, Reading>();
  private readonly watches = new WeakMap<Group, Watch>();
  private readonly heard = new Set<Group>();

  take({ state, now }: ReconcileContext, { host, overMs, vms }: Body<'load'>): void {
    for (const { vm: id, cpu, ram } of vms) {
      const vm = state.vms.get(id);
      if (vm?.host !== host) continue;
      this.heard.add(vm.instance.group);
      const reading = this.readings.get(vm);
      if (!serves(vm)) this.readings.delete(vm);
      else if (!reading) this.readings.set(vm, { servingSince: now, at: now });
      else if (now - reading.servingSince >= overMs / 2) Object.assign(reading, { cpu, ram, at: now });
    }
  }

  /** Reviews the groups that have new readings. Returns whether it changed a count. */
  review(context: ReconcileContext): boolean {
    return (
      takeAll(this.heard).filter(
        (group) => group.spec.autoscale && !group.dropped && this.reviewOne(context, group, group.spec.autoscale),
      ).length > 0
    );
  }

  private measure(group: Group, resource: Load['resource'], target: number | undefined, now: number): Load | [] {
    if (target === undefined) return [];
    const load = { resource, target, total: 0, vms: 0 };
    for (const { vm } of group.instances) {
      const reading = vm && serves(vm) ? this.readings.get(vm) : undefined;
      const percent = reading?.[resource];
      if (!reading || percent === undefined || now - reading.at > STALE_MS) continue;
      load.total += percent;
      load.vms++;
    }
    return load;
  }

  private reviewOne(
    context: ReconcileContext,
    group: Group,
    { targetCpu, targetRam, shrinkAfterMs }: Autoscale,
  ): boolean {
    const { state, now } = context;
    const watch = this.watches.get(group) ?? { reviewedAt: 0, high: null, recent: [], lastTask: undefined };
    this.watches.set(group, watch);
    if (now - watch.reviewedAt < REVIEW_MS) return false;
    const interrupted = now - watch.reviewedAt > STALE_MS;
    watch.reviewedAt = now;
    const scaling = taskOn(state, group, ({ command }) => command === 'scale') !== undefined;
    if (scaling || interrupted) Object.assign(watch, { high: null, recent: [] });
    if (scaling) return false;

    // The count follows the total load, not the mean, so that a VM which is down for an update or a drain changes
    // nothing.
    const loads = [this.measure(group, 'cpu', targetCpu, now), this.measure(group, 'ram', targetRam, now)].flat();
    // With two targets, the one that needs more instances counts.
    const load = loads.sort((a, b) => b.total / b.target - a.total / a.target)[0] ?? bug('autoscale has no target');
    const { total, target } = load;
    const held = [...group.instances].filter(isHeld).length;
    const wanted = group.count - held;
    const toGrow = withinLimits(group.spec, held + Math.ceil(total / target));
    const isHigh = total > wanted * target * TOLERANCE && toGrow > group.count;
    watch.high = isHigh
      ? { since: watch.high?.since ?? now, needs: Math.min(toGrow, watch.high?.needs ?? toGrow) }
      : null;
    // A group does not shrink while a reading is missing or a rollout is running.
    const sure = loads.every(({ vms }) => vms >= wanted) && !isRolling(state);
    watch.recent.push({
      at: now,
      needs: sure ? withinLimits(group.spec, held + Math.ceil(total / (target * HEADROOM))) : group.count,
    });
    while (now - (watch.recent[1]?.at ?? now) >= shrinkAfterMs) watch.recent.shift();

    const failedAt = watch.lastTask?.failure ? watch.lastTask.endedAt : null;
    if (failedAt !== null && now - failedAt < RETRY_MS) return false;
    let count = group.count;
    // New instances start all or none, so after a step that did not fit, the group tries to grow by just one.
    if (watch.high && now - watch.high.since >= GROW_AFTER_MS && mayAdd(state, group))
      count = failedAt === null ? watch.high.needs : count + 1;
    else if (now - (watch.recent[0]?.at ?? now) >= shrinkAfterMs && ![...group.instances].some(isProtected))
      count = Math.min(
        count,
        watch.recent.reduce((most, { needs }) => Math.max(most, needs), 0),
      );
    if (count === group.count) return false;
    Object.assign(watch, { high: null, recent: [], lastTask: scale(context, group, count, load) });
    return true;
  }
}

/** Records the change as a `scale` task, so that it has a log and a line in the history like an operator's. */
function scale(
  context: ReconcileContext,
  group: Group,
  count: number,
  { resource, target, total, vms }: Load,
): Task | undefined {
  const percent = Math.round(total / Math.max(1, vms));
  const load = { [resource]: percent, target, vms };
  const by = { id: context.newId('task'), actor: AUTOSCALER };
  const description = `scale ${group.name} to ${count}, at ${percent}% ${resource === 'cpu' ? 'CPU' : 'memory'} for a target of ${target}%`;
  context.recorder.cause = AUTOSCALER;
  context.record(
    {
      type: 'TaskAccepted',
      id: by.id,
      command: 'scale',
      digest: hashOf(by.id),
      description,
      group: group.name,
      force: false,
    },
    by,
  );
  context.record({ type: 'GroupScaled', group: group.name, count, load }, by);
  context.workQueue.touchAll();
  return context.state.tasks.get(by.id);
}
