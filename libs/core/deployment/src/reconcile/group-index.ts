import { toggle } from '@billet/contracts';
import { GateQueue } from '../gate/gate-queue';
import { isHeld, isRestarting, isRetiring } from '../state/instance-intent';
import { countsAsOutgoing, type Instance, isServing } from '../state/state';
import { isStalled } from '../state/migration';
import { isGrowing, isOrderedOn, isStopping, serves } from '../state/vm';

/**
 * One group's instances, indexed by their condition. It is updated as they change, so that no event costs a pass over
 * the group.
 */
export class GroupIndex {
  readonly serving = new Set<Instance>();
  readonly held = new Set<Instance>();
  /** Instances that still serve, but whose VM the gate has agreed to stop before the successor starts. */
  readonly stoppingFirst = new Set<Instance>();
  readonly inFlight = new Set<Instance>();
  /** Instances whose VM migrates, or has its disk grown. They go on serving, and have `max_in_flight` slots of their own. */
  readonly migrating = new Set<Instance>();
  readonly canaries = new Set<Instance>();
  /** Instances with a step in progress that will end by itself, such as a boot. */
  readonly busy = new Set<Instance>();
  /** Instances that are busy, or that wait for the gate or for other groups. */
  readonly unsettled = new Set<Instance>();
  /** Instances whose new VM a blue/green swap is waiting for. */
  readonly greenAwaited = new Set<Instance>();
  /** Instances that a deploy will remove later, and that count toward the floor until then. */
  readonly outgoing = new Set<Instance>();
  readonly queue = new GateQueue();

  count(instance: Instance): void {
    const { inFlight, vm, movesTo } = instance;
    const departing = instance.leaving.some(isStopping);
    const relieved = movesTo?.vm != null && !instance.failure && (vm !== null || departing);
    // A restart holds its slot only while its VM is on the way down or up. A VM that stays off waits for other work.
    const rebooting = isRestarting(instance) && vm !== null && !serves(vm) && (isStopping(vm) || isOrderedOn(vm));
    toggle(this.serving, instance, isServing(instance));
    toggle(this.held, instance, isHeld(instance));
    toggle(this.stoppingFirst, instance, inFlight?.oldFirst === true && serves(vm));
    toggle(this.inFlight, instance, inFlight !== null || rebooting || (isRetiring(instance) ? relieved : departing));
    toggle(this.migrating, instance, isGrowing(vm) || !instance.migrations.every(isStalled));
    toggle(this.canaries, instance, inFlight?.canary === true);
    toggle(this.outgoing, instance, countsAsOutgoing(instance));
  }

  forget(instance: Instance): void {
    const { serving, held, stoppingFirst, inFlight, canaries, busy, unsettled, greenAwaited, outgoing } = this;
    for (const set of [serving, held, stoppingFirst, inFlight, canaries, busy, unsettled, greenAwaited, outgoing])
      set.delete(instance);
    this.migrating.delete(instance);
    this.queue.dequeue(instance);
  }
}
