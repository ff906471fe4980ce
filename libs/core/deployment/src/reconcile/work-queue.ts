import { takeAll, entry } from '@billet/contracts';
import TinyQueue from 'tinyqueue';
import { AddressQueue } from '../gate/address-queue';
import { Backends } from '../traffic/backends';
import { GroupIndex } from './group-index';
import { isRollout } from '../state/rollout-state';
import { type Deployment, type Group, type Instance, hasAffinity, isSwapping } from '../state/state';

/**
 * How far the deployment as a whole has come. Instances that are removed for good go first, and free their room. Then
 * every new instance claims its room, so that a deploy which cannot fit starts nothing. Then the groups are updated,
 * stage by stage.
 */
interface Phase {
  readonly cleared: boolean;
  readonly claimed: boolean;
  /**
   * Members of an affinity group retry on another host together. Otherwise the last to fail would tie the rest to the
   * bad host.
   */
  readonly regrouped: boolean;
  readonly stage: number;
}

const CLOSED: Phase = { cleared: false, claimed: false, regrouped: false, stage: 0 };

/**
 * The instances and groups that need reconciling, now or later. It is not stored: reconciling every instance once
 * rebuilds it.
 */
export class WorkQueue {
  phase = CLOSED;
  private readonly sets: Set<Instance>[] = [];
  readonly dirty = this.set();
  readonly dirtyGroups = new Set<Group>();
  /** The instances that hold up each phase, and those that wait for the next. */
  readonly clearing = this.set();
  readonly claiming = this.set();
  readonly regrouping = this.set();
  readonly waitingForPhase = this.set();
  readonly waitingForRoom = this.set();
  /** Instances that were waiting for room when the scheduler said that some may have appeared. */
  readonly offeredRoom = this.set();
  /** For each instance, how many retries in a row such news of room has brought forward, and when the last one was. */
  readonly earlyTries = new WeakMap<Instance, { readonly count: number; readonly at: number }>();
  readonly waitingForBalancers = this.set();
  readonly displaced = this.set();
  readonly addressQueue = new AddressQueue();
  readonly backends: Backends;

  private readonly groupIndexes = new Map<Group, GroupIndex>();
  private readonly timers = new TinyQueue<{ at: number; instance: Instance }>([], (a, b) => a.at - b.at);
  private readonly timerAt = new Map<Instance, number>();

  constructor(private readonly state: Deployment) {
    this.backends = new Backends(state);
    this.touchAll();
  }

  groupIndex(group: Group): GroupIndex {
    return entry(this.groupIndexes, group, () => new GroupIndex());
  }

  touch(instance: Instance): void {
    this.groupIndex(instance.group).count(instance);
    this.backends.count(instance);
    this.dirty.add(instance);
  }

  /** Queues every instance. A task that begins or fails can change what any of them should do. */
  touchAll(): void {
    this.phase = CLOSED;
    for (const group of this.state.groups.values()) this.dirtyGroups.add(group);
    for (const instance of this.state.instances.values()) this.touch(instance);
  }

  forget(instance: Instance): void {
    this.groupIndex(instance.group).forget(instance);
    this.dirtyGroups.add(instance.group);
    for (const set of this.sets) set.delete(instance);
    this.timerAt.delete(instance);
    this.addressQueue.leave(instance);
  }

  forgetGroup(group: Group): void {
    this.groupIndexes.delete(group);
    this.dirtyGroups.delete(group);
  }

  offerRoom(): void {
    for (const instance of takeAll(this.waitingForRoom)) {
      this.offeredRoom.add(instance);
      this.dirty.add(instance);
    }
  }

  /** Whether an instance that is new, or in a blue/green update's new set, may ask for room. */
  mayClaim(instance: Instance): boolean {
    return this.phase.cleared && (this.phase.regrouped || instance.attempts.length === 0 || !hasAffinity(instance));
  }

  mayRoll(group: Group): boolean {
    return this.phase.cleared && this.mayStart(group);
  }

  mayStart(group: Group): boolean {
    return this.phase.claimed && group.stage <= this.phase.stage;
  }

  /**
   * Moves to the next phase, and queues what was waiting for it. Call it when no instance is dirty. Returns whether the
   * phase changed.
   */
  advancePhase(): boolean {
    let stage = Infinity;
    if ([...this.state.openTasks].some(isRollout)) {
      for (const [group, groupIndex] of this.groupIndexes) {
        const underWay = groupIndex.unsettled.size > 0 || isSwapping(this.state, group);
        if (underWay && !group.dropped) stage = Math.min(stage, group.stage);
      }
    }
    const before = this.phase;
    const [cleared, claimed, regrouped] = [!this.clearing.size, !this.claiming.size, !this.regrouping.size];
    const same = before.cleared === cleared && before.claimed === claimed && before.regrouped === regrouped;
    if (same && before.stage === stage) return false;
    this.phase = { cleared, claimed, regrouped, stage };
    for (const instance of takeAll(this.waitingForPhase)) this.dirty.add(instance);
    for (const group of this.state.groups.values()) this.dirtyGroups.add(group);
    return true;
  }

  /**
   * Queues the instance at a later time. Only its earliest timer is kept, since reconciling it sets the others again.
   */
  setTimer(instance: Instance, at: number): void {
    if (at >= (this.timerAt.get(instance) ?? Infinity)) return;
    this.timerAt.set(instance, at);
    this.timers.push({ at, instance });
  }

  nextTimer(): number {
    return this.timers.peek()?.at ?? Infinity;
  }

  fireTimers(now: number): void {
    for (let timer = this.timers.peek(); timer && timer.at <= now; timer = this.timers.peek()) {
      this.timers.pop();
      if (this.timerAt.get(timer.instance) !== timer.at) continue;
      this.timerAt.delete(timer.instance);
      this.dirty.add(timer.instance);
    }
  }

  /** A new set from which `forget` also removes an instance. */
  private set(): Set<Instance> {
    const set = new Set<Instance>();
    this.sets.push(set);
    return set;
  }
}
