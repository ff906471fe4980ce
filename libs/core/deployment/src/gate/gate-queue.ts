import { byName, entry } from '@billet/contracts';
import TinyQueue from 'tinyqueue';
import type { Instance } from '../state/state';
import type { DesiredChange } from '../reconcile/desired-changes';

/** The gate's queues, in order of priority. Within a lane, an instance that has to wait holds up those behind it. */
export const LANES = ['free', 'unhealthy', 'removal', 'migration', 'drain', 'move', 'update', 'restart'] as const;
export type Lane = (typeof LANES)[number];

export interface QueueEntry {
  readonly instance: Instance;
  readonly desired: DesiredChange;
  readonly lane: Lane;
  readonly az: string;
  readonly index: number;
}

const sameChange = (a: DesiredChange, b: DesiredChange): boolean => a.kind === b.kind && a.why === b.why;

const inOrder = (a: QueueEntry, b: QueueEntry): number => byName(a.az, b.az) || a.index - b.index;

/** One group's instances that wait for the gate. */
export class GateQueue {
  /** By zone, the instances that the current rollout has had to change. */
  readonly changed = new Map<string, Set<Instance>>();
  /** The zone that updates are rolling through. */
  zone: string | null = null;

  private readonly entries = new Map<Instance, QueueEntry>();
  private readonly lanes = new Map<Lane, TinyQueue<QueueEntry>>();

  enqueue(instance: Instance, desired: DesiredChange, lane: Lane): void {
    const { az, index } = instance;
    const known = this.entries.get(instance);
    if (lane === 'move' || lane === 'update') entry(this.changed, az, () => new Set()).add(instance);
    if (known?.lane === lane && sameChange(known.desired, desired) && known.az === az) return;
    const queued = { instance, desired, lane, az, index };
    this.entries.set(instance, queued);
    entry(this.lanes, lane, () => new TinyQueue([], inOrder)).push(queued);
  }

  laneOf(instance: Instance): Lane | undefined {
    return this.entries.get(instance)?.lane;
  }

  dequeue(instance: Instance): void {
    this.entries.delete(instance);
  }

  head(lane: Lane): QueueEntry | undefined {
    const queue = this.lanes.get(lane);
    for (let top = queue?.peek(); top; top = queue?.peek()) {
      if (this.entries.get(top.instance) === top) return top;
      queue?.pop();
    }
    return undefined;
  }
}
