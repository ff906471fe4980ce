import type { Position, StreamModel } from '@billet/contracts';
import { type ReplayStore, StreamReader } from '@billet/event-store';
import { LRUCache } from 'lru-cache';

/** In instances or their like, as models measure a state. */
const MOST_KEPT = 25_000;

/** The states that a worker thread has just read, so that the next job reads only what has happened since. */
export class RecentStates {
  private readonly states = new LRUCache<string, Position>({ max: 2000, maxSize: MOST_KEPT });

  constructor(private readonly store: ReplayStore) {}

  /** The state as it is now. The caller must not change it. */
  async current<State extends Position, E extends object>(model: StreamModel<State, E>): Promise<State> {
    const key = `${model.checkpoints} ${model.name}`;
    const known = this.states.get(key) as State | undefined;
    // A replay that fails leaves its state half changed.
    this.states.delete(key);
    const state = await new StreamReader(this.store, model).loadAt(Infinity, known);
    this.states.set(key, state, { size: 1 + Math.ceil(model.sizeOf?.(state) ?? 0) });
    return state;
  }
}
