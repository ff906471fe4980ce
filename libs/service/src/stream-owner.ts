import { setTimeout } from 'node:timers/promises';
import type { Bus } from '@billet/bus';
import {
  type Core,
  type Decision,
  messageOf,
  type Recorded,
  type StreamState,
  type Task,
  type TaskView,
} from '@billet/contracts';
import { type Stream, VersionConflict } from '@billet/event-store';
import { taskView } from '@billet/narration';
import type { Logger } from 'pino';
import { publishFeed } from './feed';
import type { Metrics } from './metrics';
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
  /** While another replica leads, keep up with the stream, to take over at once. Otherwise the state is let go. */
  readonly standsBy?: boolean;
  readonly bus: Bus;
  readonly log: Logger;
  readonly metrics: Metrics;
}

interface Reader<State, C> {
  readonly look: (state: State, core: () => C) => void;
  readonly fail: (error: unknown) => void;
}

/** A snapshot costs a pass over the state, so a longer stream takes them less often. */
const snapshotGap = (version: number): number => Math.min(Math.max(2000, version / 4), 100_000);
/** Fewer events than this are quicker to replay than to save, when the work is handed over. */
const WORTH_SAVING = 2000;
/** Past this, notices are dropped. Their senders repeat what still matters. */
const INBOX_LIMIT = 100_000;
const PAUSE_AFTER_FAULT_MS = 500;
const KEEP_UP_MS = 1000;
const KEEP_UNREAD_MS = 10_000;

/**
 * The shell around one event-sourced core: drain the inbox, decide once, append once, then publish. One that does not
 * lead takes no notices and has no timers. It follows the store, and so can answer any question.
 */
export class StreamOwner<
  State extends StreamState,
  E extends object,
  Input,
  C extends OwnedCore<State, E, Input> = OwnedCore<State, E, Input>,
> {
  private leads = false;
  private state: State | null = null;
  private core: C | null = null;
  private inbox: Input[] = [];
  private readers: Reader<State, C>[] = [];
  private snapshotVersion = 0;
  private snapshotting: Promise<void> = Promise.resolve();
  private readonly pump = new Pump(() => this.turn());

  constructor(private readonly options: OwnerOptions<State, E, C>) {}

  get stream(): Stream<State, E> {
    return this.options.stream;
  }

  /** Good enough to route by. It may hold events that are not stored yet, so answers use `read`. */
  get glimpse(): State | undefined {
    return this.leadingCore?.state;
  }

  get leadingCore(): C | null {
    return this.leads ? this.core : null;
  }

  lead(leads: boolean): void {
    if (leads === this.leads) return;
    this.leads = leads;
    this.pump.nudge();
  }

  give(input: Input): void {
    if (!this.leads) return;
    if (this.inbox.length < INBOX_LIMIT) this.inbox.push(input);
    this.pump.nudge();
  }

  /** Looks at the state at a moment when all of it is stored. */
  read<T>(look: (state: State, core: () => C) => T): Promise<T> {
    this.pump.nudge();
    return new Promise((resolve, fail) => this.readers.push({ look: (...seen) => resolve(look(...seen)), fail }));
  }

  /** Resolves once the events that the input leads to are stored. */
  submit<T>(input: Input, look: (state: State) => T): Promise<T> {
    this.inbox.push(input);
    return this.read(look);
  }

  view(task: Task): TaskView {
    return taskView(task, this.options.deployment, this.core?.remaining?.(task) ?? 0);
  }

  async close(): Promise<void> {
    await this.pump.stop();
    await this.retire();
    await this.snapshotting;
    for (const { fail } of this.readers) fail(new Error('The service is shutting down.'));
  }

  private async turn(): Promise<number> {
    const { inbox, readers, options } = this;
    [this.inbox, this.readers] = [[], []];
    try {
      // A command that came just before the lead moved is still carried out. The version makes that safe.
      const deciding = this.leads || inbox.length > 0;
      if (!deciding) await this.retire();
      if (!deciding && readers.length === 0 && !options.standsBy) {
        this.state = null;
        return Infinity;
      }
      const state = this.core?.state ?? (await this.catchUp());
      if (deciding) await this.decide((this.core ??= options.open(state)), inbox, readers.length > 0);
      for (const { look, fail } of readers) {
        try {
          look(state, () => this.core ?? options.open(state));
        } catch (error) {
          fail(error);
        }
      }
      if (this.leads && this.core) return this.core.wakeAt();
      return Date.now() + (options.standsBy ? KEEP_UP_MS : KEEP_UNREAD_MS);
    } catch (error) {
      // The state in memory has events that the store may not have.
      this.state = this.core = null;
      options.metrics.reloads.inc({ cause: error instanceof VersionConflict ? 'conflict' : 'fault' });
      if (error instanceof VersionConflict) {
        [this.inbox, this.readers] = [inbox.concat(this.inbox), readers.concat(this.readers)];
        return 0;
      }
      options.log.error({ err: error, stream: this.stream.model.name }, `reloading after a fault: ${messageOf(error)}`);
      for (const { fail } of readers) fail(error);
      await setTimeout(PAUSE_AFTER_FAULT_MS);
      return 0;
    }
  }

  private async catchUp(): Promise<State> {
    if (this.state) return this.stream.catchUp(this.state);
    const { state, snapshotVersion } = await this.stream.load();
    this.snapshotVersion = snapshotVersion;
    return (this.state = state);
  }

  private async retire(): Promise<void> {
    const { core } = this;
    this.core = null;
    if (core) await this.snapshot(core.state, WORTH_SAVING);
  }

  private async decide(core: C, inputs: readonly Input[], beingRead: boolean): Promise<void> {
    const { bus, deployment, stream, log, metrics } = this.options;
    const { state } = core;
    const expected = state.version;
    const { events, notices } = core.decide(inputs, Date.now());
    if (events.length > 0) {
      const timer = metrics.appendSeconds.startTimer();
      publishFeed(bus, stream.model.name, deployment, await stream.append(expected, events));
      timer();
      metrics.events.inc(events.length);
    }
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
    this.tellOfTasks(state, expected, events);
    await this.snapshot(state, snapshotGap(state.version));
  }

  private tellOfTasks({ tasks }: State, before: number, events: readonly Recorded<E>[]): void {
    const { bus, deployment, log, metrics } = this.options;
    for (const id of new Set(events.map(({ task }) => task))) {
      const task = id === null ? undefined : tasks.get(id);
      if (!task) continue;
      const view = this.view(task);
      bus.publish({ kind: 'task', body: view });
      const about = { task: id, deployment, actor: task.actor };
      if (task.firstVersion > before) log.info(about, `task accepted: ${task.description}`);
      if ((task.lastVersion ?? 0) <= before) continue;
      metrics.tasks.inc({ state: view.state });
      // The failure's code, and not its words: a guest may have written those.
      if (task.failure) log.warn({ ...about, failure: task.failure.code }, 'task failed');
      else log.info(about, 'task done');
    }
  }

  private async snapshot(state: State, gap: number): Promise<void> {
    if (state.version - this.snapshotVersion < gap) return;
    this.snapshotVersion = state.version;
    await this.snapshotting;
    this.snapshotting = this.stream
      .saveSnapshot(state)
      .catch((error: unknown) => this.options.log.warn(`cannot save a snapshot: ${messageOf(error)}`));
  }
}
