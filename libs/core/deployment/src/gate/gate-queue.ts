import { byName, entry, toggle } from '@billet/contracts';
import TinyQueue from 'tinyqueue';
import { isHeld, isRetiring } from '../state/instance-intent';
import { countsAsOutgoing, type Instance, isServing } from '../state/state';
import { isStopping, serves } from '../state/vm';
import type { Wish } from '../reconcile/desired-changes';

/** The gate's queues, in order of priority. Within a lane, an instance that has to wait holds up those behind it. */
export const LANES = ['free', 'ailing', 'removal', 'drain', 'move', 'update'] as const;
export type Lane = (typeof LANES)[number];

export interface Ticket {
  readonly instance: Instance;
  readonly wish: Wish;
  readonly lane: Lane;
  readonly az: string;
  readonly index: number;
}

const sameWish = (a: Wish, b: Wish): boolean => a.kind === b.kind && a.why === b.why;

const inOrder = (a: Ticket, b: Ticket): number => byName(a.az, b.az) || a.index - b.index;

/**
 * One group's instances, indexed by their condition. It is updated as they change, so that no event costs a pass over
 * the group.
 */
export class Board {
  readonly serving = new Set<Instance>();
  readonly held = new Set<Instance>();
  /** Instances that still serve, but whose VM the gate has agreed to stop before the successor starts. */
  readonly promised = new Set<Instance>();
  readonly inFlight = new Set<Instance>();
  readonly canaries = new Set<Instance>();
  /** Instances with a step in progress that will end by itself, such as a boot. */
  readonly busy = new Set<Instance>();
  /** Instances that are busy, or that wait for the gate or for other groups. */
  readonly unsettled = new Set<Instance>();
  /** Instances whose new VM a blue/green swap is waiting for. */
  readonly greenAwaited = new Set<Instance>();
  /** Instances that a deploy will remove later, and that count toward the floor until then. */
  readonly outgoing = new Set<Instance>();
  /** By zone, the instances that the current rollout has had to change. */
  readonly changed = new Map<string, Set<Instance>>();
  /** The zone that updates are rolling through. */
  zone: string | null = null;

  private readonly tickets = new Map<Instance, Ticket>();
  private readonly lanes = new Map<Lane, TinyQueue<Ticket>>();

  count(instance: Instance): void {
    const { turn, vm, heir } = instance;
    const departing = instance.leaving.some(isStopping);
    const relieved = heir?.vm != null && !instance.failure && (vm !== null || departing);
    toggle(this.serving, instance, isServing(instance));
    toggle(this.held, instance, isHeld(instance));
    toggle(this.promised, instance, turn?.oldFirst === true && serves(vm));
    toggle(this.inFlight, instance, turn !== null || (isRetiring(instance) ? relieved : departing));
    toggle(this.canaries, instance, turn?.canary === true);
    toggle(this.outgoing, instance, countsAsOutgoing(instance));
  }

  forget(instance: Instance): void {
    const { serving, held, promised, inFlight, canaries, busy, unsettled, greenAwaited, outgoing, tickets } = this;
    for (const set of [serving, held, promised, inFlight, canaries, busy, unsettled, greenAwaited, outgoing, tickets])
      set.delete(instance);
  }

  enqueue(instance: Instance, wish: Wish, lane: Lane): void {
    const { az, index } = instance;
    const known = this.tickets.get(instance);
    if (lane === 'move' || lane === 'update') entry(this.changed, az, () => new Set()).add(instance);
    if (known?.lane === lane && sameWish(known.wish, wish) && known.az === az) return;
    const ticket = { instance, wish, lane, az, index };
    this.tickets.set(instance, ticket);
    entry(this.lanes, lane, () => new TinyQueue([], inOrder)).push(ticket);
  }

  laneOf(instance: Instance): Lane | undefined {
    return this.tickets.get(instance)?.lane;
  }

  dequeue(instance: Instance): void {
    this.tickets.delete(instance);
  }

  head(lane: Lane): Ticket | undefined {
    const queue = this.lanes.get(lane);
    for (let top = queue?.peek(); top; top = queue?.peek()) {
      if (this.tickets.get(top.instance) === top) return top;
      queue?.pop();
    }
    return undefined;
  }
}
