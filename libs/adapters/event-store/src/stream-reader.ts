import { OUTLINE_EVENTS, type Position, type Recorded, type StreamModel } from '@billet/contracts';
import { StoredCheckpoints } from './checkpoints';
import type { ReplayStore } from './event-store';
import { BrokenStream, StoreDamaged } from './faults';
import { commitsOf, decoderOf } from './pages';

/** Fewer events than this are quicker to replay than to checkpoint. */
const FEWEST_EVENTS = 2000;
/** About how many events it takes to deploy an instance. */
const EVENTS_PER_INSTANCE = 5;

const isOutline = (stored: unknown): boolean => OUTLINE_EVENTS.includes((stored as { type: string }).type);

/** Reads one stream of typed events, and adds them up to a state. */
export class StreamReader<State extends Position, E extends object> {
  private readonly checkpoints: StoredCheckpoints<State>;

  constructor(
    private readonly source: ReplayStore,
    readonly model: StreamModel<State, E>,
  ) {
    this.checkpoints = new StoredCheckpoints(source, model);
  }

  head(): Promise<number> {
    return this.source.head(this.model.name);
  }

  weigh(event: E): number {
    return this.model.weigh?.(event) ?? 1;
  }

  /**
   * The weight of events at which a checkpoint of this state pays off, and that at which it is overdue. No replay is
   * then longer than that of a new fleet of the same size.
   */
  spacingFor(state: State): { readonly worthwhile: number; readonly overdue: number } {
    const size = this.model.sizeOf?.(state) ?? 0;
    return {
      worthwhile: Math.max(FEWEST_EVENTS, size / 2),
      overdue: Math.max(2 * FEWEST_EVENTS, EVENTS_PER_INSTANCE * size),
    };
  }

  /**
   * Calls `visit` for each event after a version, until it returns false. With `outline`, it gets only the
   * OUTLINE_EVENTS. Throws BrokenStream if an event is missing or bad.
   */
  async each(after: number, visit: (event: Recorded<E>, version: number) => unknown, outline = false): Promise<void> {
    const { name, read } = this.model;
    let next = after + 1;
    try {
      for await (const commit of commitsOf(this.source, name, after, outline)) {
        try {
          if (outline) next = Math.max(next, commit.version);
          if (commit.version > next) throw new Error(`the next one that is stored is ${commit.version}`);
          for (const decode = decoderOf(commit); next <= commit.last; next++) {
            const stored = decode(next - commit.version);
            if ((!outline || isOutline(stored)) && visit(read(stored), next) === false) return;
          }
        } catch (error) {
          throw BrokenStream.unreadable(name, next, error);
        }
      }
    } catch (error) {
      throw error instanceof StoreDamaged ? BrokenStream.unreadable(name, next, error) : error;
    }
  }

  /** Whether a state is of this stream, and not of one that had its name before the store was emptied. */
  async holds({ version, at }: Position): Promise<boolean> {
    let held = version === 0;
    const check = (event: Recorded<E>): boolean => {
      held = event.at <= at;
      return false;
    };
    if (!held) await this.each(version - 1, check);
    return held;
  }

  /** The newest checkpoint that has no event later than `time`, if it has more than `after` events. */
  async checkpointAt(time: number, after = 0): Promise<State | null> {
    for await (const state of this.checkpoints.until(time, after)) if (await this.holds(state)) return state;
    return null;
  }

  /** The state is serialized before this returns its promise, so the caller may go on changing it. */
  saveCheckpoint(state: State): Promise<void> {
    return this.checkpoints.save(state);
  }

  /** Brings a state up to date, and returns the weight of the events that this took. */
  async catchUp(state: State): Promise<number> {
    let weight = 0;
    await this.each(state.version, (event) => {
      this.model.evolve(state, event);
      weight += this.weigh(event);
    });
    return weight;
  }

  /**
   * The state as it was at a time. It saves the checkpoints that are missing on the way, so that no stretch of history
   * is slow twice. `known` is an earlier state to go on from, which is changed.
   */
  async loadAt(time: number, known?: State): Promise<State> {
    const start = known && known.at <= time && (await this.holds(known)) ? known : null;
    const state = (await this.checkpointAt(time, start?.version)) ?? start ?? this.model.empty();
    const saves: Promise<unknown>[] = [];
    let weight = 0;
    await this.each(state.version, (event) => {
      if (event.at > time) return false;
      this.model.evolve(state, event);
      weight += this.weigh(event);
      if (weight <= FEWEST_EVENTS || weight <= this.spacingFor(state).overdue) return true;
      weight = 0;
      // A checkpoint is only a cache, so a store that is full fails no look.
      return saves.push(this.saveCheckpoint(state).catch(() => undefined));
    });
    await Promise.all(saves);
    return state;
  }

  /** Applies only the OUTLINE_EVENTS to an empty state, which then has all tasks and revisions, and no instances. */
  async outlineInto(state: State): Promise<State> {
    const apply = (event: Recorded<E>, version: number): void => {
      state.version = version - 1;
      this.model.evolve(state, event);
    };
    await this.each(0, apply, true);
    return state;
  }
}
