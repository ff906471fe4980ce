import type { EventReader, Recorded, StreamName } from './events';

/** How one stream's events add up to a state. */
export interface StreamModel<State, E> {
  readonly name: StreamName;
  readonly empty: () => State;
  readonly evolve: (state: State, event: Recorded<E>) => void;
  readonly read: EventReader<E>;
  /** The name and format version of the state's checkpoints. Every build that gives the same one shares them. */
  readonly checkpoints: string;
  /** The state's size, in instances or their like. The larger it is, the further apart its checkpoints are. */
  readonly sizeOf?: (state: State) => number;
  /** How many simple events this one is worth in a replay. If absent, one. */
  readonly weigh?: (event: E) => number;
}
