import type { EventReader, Recorded, StreamState } from '@billet/contracts';

const MOST_EVENTS = 20_000;

/**
 * A real store takes a decision whole or not at all. This one also cuts it short, to test that any event can be the last.
 * But a deployment's command is never stored without its effect, since nothing else records what it asked for.
 */
function storedBeforeCrash(events: readonly { type: string }[], most: number) {
  const last = events.slice(0, most).findLastIndex(({ type }) => type !== 'TaskEnded');
  return most < events.length && events[last]?.type === 'TaskAccepted' ? last : most;
}

/** A stream as a store keeps it: through JSON, and only from a writer that has seen all of it. */
export class SimulatedStream<E extends { type: string }> {
  readonly events: Recorded<E>[] = [];
  private eventsToLive = Infinity;

  constructor(
    private readonly name: string,
    private readonly read: EventReader<E>,
  ) {}

  /** `after` is the writer's state, with the events in it. False: it has lost a race or crashed, and has to reload. */
  append(after: StreamState, events: readonly Recorded<E>[]) {
    if (after.version - events.length !== this.events.length) return false;
    const stored = this.name === 'fleet' ? this.eventsToLive : storedBeforeCrash(events, this.eventsToLive);
    for (const event of events.slice(0, stored)) this.events.push(this.copyOf(event));
    if (this.events.length > MOST_EVENTS) {
      const last = this.events.slice(-12).map(({ type }) => type);
      throw new Error(`${this.name} is going in circles: ${last.join(' ')}`);
    }
    const lives = (this.eventsToLive -= events.length) > 0;
    if (!lives) this.eventsToLive = Infinity;
    return lives;
  }

  /** Its writer dies once so many more events are stored, before it can publish. Returns how many were left. */
  crashAfter(events: number) {
    const left = this.eventsToLive;
    this.eventsToLive = events;
    return left;
  }

  replay<State>(state: State, evolve: (state: State, event: Recorded<E>) => void) {
    // They were read when they were stored, so a plain copy is enough.
    for (const event of JSON.parse(JSON.stringify(this.events)) as Recorded<E>[]) evolve(state, event);
    return state;
  }

  private copyOf(event: object) {
    return this.read(JSON.parse(JSON.stringify(event)));
  }
}
