import { setTimeout } from 'node:timers/promises';
import type { Bus } from '@billet/bus';
import { type Core, type Decision, messageOf, type StreamState, type Task, type TaskView } from '@billet/contracts';
import { type Stream, VersionConflict } from '@billet/event-store';
import { taskView } from '@billet/narration';
import type { Logger } from 'pino';
import { publishFeed } from './feed';
import { Pump } from './pump';

export interface OwnedCore<State, E, Input> extends Core<Input, Decision<E>> {
  readonly state: State;
  /** How many instances a task still has work on. */
  remaining?(task: Task): number;
}

export interface OwnerOptions<State extends StreamState, E extends object, C> {
  readonly stream: Stream<State, E>;
  readonly deployment: string | null;
  readonly open: (state: State) => C;
  readonly bus: Bus;
  readonly log: Logger;
}

interface Reader<C> {
  readonly look: (core: C) => void;
  readonly fail: (error: unknown) => void;
}

/** A snapshot costs a pass over the state, so a longer stream takes them less often. */
const snapshotGap = (version: number): number => Math.min(Math.max(2000, version / 4), 200_000);
/** Past this, notices are dropped. Their senders repeat what still matters. */
const INBOX_LIMIT = 100_000;
const PAUSE_AFTER_FAULT_MS = 500;

/** The shell around one event-sourced core: drain the inbox, decide once, append once, then publish. */
export class StreamOwner<
  State extends StreamState,
  E extends object,
  Input,
  C extends OwnedCore<State, E, Input> = OwnedCore<State, E, Input>,
> {
  private core: C | null = null;
  private inbox: Input[] = [];
  private readers: Reader<C>[] = [];
  private snapshotVersion = 0;
  private snapshotting: Promise<void> = Promise.resolve();
  private readonly pump = new Pump(() => this.turn());

  constructor(private readonly options: OwnerOptions<State, E, C>) {}

  get stream(): Stream<State, E> {
    return this.options.stream;
  }

  /** Good enough to route by. It may hold events that are not stored yet, so answers use `read`. */
  get glimpse(): State | undefined {
    return this.core?.state;
  }

  give(input: Input): void {
    if (this.inbox.length < INBOX_LIMIT) this.inbox.push(input);
    this.pump.nudge();
  }

  /** Looks at the state at a moment when all of it is stored. */
  read<T>(look: (state: State, core: C) => T): Promise<T> {
    this.pump.nudge();
    return new Promise((resolve, fail) => this.readers.push({ look: (core) => resolve(look(core.state, core)), fail }));
  }

  /** Resolves once the events that the input leads to are stored. */
  async submit(input: Input): Promise<void> {
    this.inbox.push(input);
    await this.read(() => undefined);
  }

  view(task: Task): TaskView {
    return taskView(task, this.options.deployment, this.core?.remaining?.(task) ?? 0);
  }

  async close(): Promise<void> {
    await this.pump.stop();
    await this.snapshotting;
    for (const { fail } of this.readers) fail(new Error('The service is shutting down.'));
  }

  private async turn(): Promise<number> {
    const { inbox, readers } = this;
    [this.inbox, this.readers] = [[], []];
    try {
      const core = (this.core ??= await this.load());
      await this.decide(core, inbox, readers.length > 0);
      for (const { look, fail } of readers) {
        try {
          look(core);
        } catch (error) {
          fail(error);
        }
      }
      return core.wakeAt();
    } catch (error) {
      // The state in memory has events that the store may not have.
      this.core = null;
      if (error instanceof VersionConflict) {
        [this.inbox, this.readers] = [inbox.concat(this.inbox), readers.concat(this.readers)];
        return 0;
      }
      this.options.log.error(
        { err: error, stream: this.stream.model.name },
        `reloading after a fault: ${messageOf(error)}`,
      );
      for (const { fail } of readers) fail(error);
      await setTimeout(PAUSE_AFTER_FAULT_MS);
      return 0;
    }
  }

  private async load(): Promise<C> {
    const { state, snapshotVersion } = await this.stream.load();
    this.snapshotVersion = snapshotVersion;
    return this.options.open(state);
  }

  private async decide(core: C, inputs: readonly Input[], beingRead: boolean): Promise<void> {
    const { bus, deployment, stream, log } = this.options;
    const { state } = core;
    const expected = state.version;
    const { events, notices } = core.decide(inputs, Date.now());
    if (events.length > 0) publishFeed(bus, stream.model.name, deployment, await stream.append(expected, events));
    // With nothing to append, only asking shows whether another writer has made this state stale.
    else if ((beingRead || notices.length > 0) && (await stream.head()) !== expected)
      throw new VersionConflict(stream.model.name);

    for (const notice of notices) {
      try {
        bus.publish(notice);
      } catch (error) {
        log.error(`cannot send ${notice.kind}: ${messageOf(error)}`);
      }
    }
    for (const id of new Set(events.map(({ task }) => task))) {
      const task = id === null ? undefined : state.tasks.get(id);
      if (task) bus.publish({ kind: 'task', body: this.view(task) });
    }
    if (state.version - this.snapshotVersion < snapshotGap(state.version)) return;
    this.snapshotVersion = state.version;
    await this.snapshotting;
    this.snapshotting = stream
      .saveSnapshot(state)
      .catch((error: unknown) => log.warn(`cannot save a snapshot: ${messageOf(error)}`));
  }
}
