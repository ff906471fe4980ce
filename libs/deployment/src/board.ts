import { byName, entry, toggle } from '@billet/contracts';
import TinyQueue from 'tinyqueue';
import { isHeld, isRetiring } from './instance-intent';
import { type Instance, isServing } from './state';
import { isStopping, serves } from './vm';
import type { Wish } from './wishes';

/** The gate serves its lanes in this order. Within a lane, one that has to wait holds up those behind it. */
export const LANES = ['free', 'ailing', 'removal', 'drain', 'move', 'update'] as const;
export type Lane = (typeof LANES)[number];

export interface Ticket {
  readonly instance: Instance;
  readonly wish: Wish;
  readonly lane: Lane;
  readonly az: string;
  readonly index: number;
}

const sameWish = (a: Wish, b: Wish): boolean => a.kind === b.kind && a.why === b.why && a.green === b.green;

const inOrder = (a: Ticket, b: Ticket): number => byName(a.az, b.az) || a.index - b.index;

/** One group's running counts and queues. It is derived from the state, so that no event costs a pass over the group. */
export class Board {
  readonly serving = new Set<Instance>();
  readonly held = new Set<Instance>();
  /** Still serving, but already let through to go first. */
  readonly promised = new Set<Instance>();
  readonly inFlight = new Set<Instance>();
  readonly canaries = new Set<Instance>();
  /** Something is under way that will end by itself. */
  readonly busy = new Set<Instance>();
  /** Busy, or waiting for the gate or for other groups. */
  readonly unsettled = new Set<Instance>();
  /** Blue/green: serving on an older launch spec; with a successor that is ready for the swap; and without one yet. */
  readonly blue = new Set<Instance>();
  readonly greenReady = new Set<Instance>();
  readonly greenAwaited = new Set<Instance>();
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
    const { launch, update } = instance.group.spec;
    const outdated = update.strategy === 'blue-green' && vm?.launch.hash !== launch.hash && vm?.traffic === 'live';
    toggle(this.blue, instance, outdated && serves(vm));
  }

  forget(instance: Instance): void {
    const { serving, held, promised, inFlight, canaries, busy, unsettled, blue, greenReady, greenAwaited, tickets } =
      this;
    for (const set of [
      serving,
      held,
      promised,
      inFlight,
      canaries,
      busy,
      unsettled,
      blue,
      greenReady,
      greenAwaited,
      tickets,
    ])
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
