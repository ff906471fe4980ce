import type { Bus } from '@billet/bus';
import {
  type Core,
  type Decision,
  messageOf,
  type MigrationView,
  type Recorded,
  type StreamState,
  type Task,
  type TaskView,
} from '@billet/contracts';
import { type Appended, BrokenStream, type Stream, VersionConflict } from '@billet/event-store';
import { taskView } from '@billet/narration';
import { History } from '@billet/workers';
import type { Logger } from 'pino';
import { publishFeed } from './feed';
import type { Metrics } from '../monitoring/metrics';
import { WorkLoop } from './work-loop';
import { Checkpoints } from './checkpoints';
import { causeOf, FaultBackoff, type StreamFault } from './stream-faults';

export interface OwnedCore<State, E, Input> extends Core<Input, Decision<E>> {
  readonly state: State;
  /** How many instances a task still has work on. */
  remaining?(task: Task): number;
  migrations?(task: Task): MigrationView[];
}

export interface OwnerOptions<State extends StreamState, E extends object, C> {
  readonly stream: Stream<State, E>;
  readonly deployment: string | null;
  readonly open: (state: State) => C;
  readonly onStored?: (events: readonly E[]) => void;
  /**
   * Whether to keep up with the stream while another replica leads, so as to take over at once. Otherwise the state is
   * dropped.
   */
  readonly standsBy?: boolean;
  /** Whether there is nothing to load. If another writer has begun the stream since, the first append shows it. */
  readonly isNew?: boolean;
  readonly history: History;
  readonly bus: Bus;
  readonly log: Logger;
  readonly metrics: Metrics;
}

interface Reader<State, C> {
  readonly look: (state: State, core: () => C) => void;
  readonly fail: (error: unknown) => void;
}

/** A command, and its sender, who reads the state once the command is stored. */
interface Submission<State, C, Input> extends Reader<State, C> {
  readonly input: Input;
}

/** The inputs of one decision. */
interface Batch<State, C, Input> {
  readonly notices: Input[];
  readonly commands: Submission<State, C, Input>[];
  readonly readers: Reader<State, C>[];
}

/** Past this many, notices are dropped. Their senders repeat what still matters. */
const INBOX_LIMIT = 100_000;
/**
 * How often an idle leader checks that no other writer has appended. A stale one does no harm, since its stamps are
 * old, but should not stay stale.
 */
const CHECK_MS = 2000;
const KEEP_UP_MS = 1000;
const KEEP_UNREAD_MS = 10_000;
/** A replay of more events than this is left to a worker thread, which saves checkpoints to start from. */
const LONG_REPLAY = 50_000;

/**
 * The shell around one event-sourced core: drain the inbox, decide once, append once, then publish.
 *
 * An owner that does not lead takes no notices and has no timers. It follows the store, and so can answer any query.
 * After a fault an owner pauses: notices and timers wait, commands are still tried, and readers get the stored state.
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
  private inbox: Batch<State, C, Input> = { notices: [], commands: [], readers: [] };
  private readonly faults = new FaultBackoff();
  private checkedAt = 0;
  private readonly checkpoints: Checkpoints<State>;
  private readonly loop = new WorkLoop(() => this.step());

  constructor(private readonly options: OwnerOptions<State, E, C>) {
    this.state = options.isNew ? options.stream.model.empty() : null;
    this.checkpoints = new Checkpoints(options.stream, options.log);
  }

  get stream(): Stream<State, E> {
    return this.options.stream;
  }

  get history(): History {
    return this.options.history;
  }

  /** The leader's state, good enough to route by. It may hold events that are not stored yet, so answers use `read`. */
  get currentState(): State | undefined {
    return this.leadingCore?.state;
  }

  get leadingCore(): C | null {
    return this.leads ? this.core : null;
  }

  /** The fault that keeps this owner from its work, if it leads. */
  get fault(): StreamFault | null {
    return this.leads ? this.faults.current : null;
  }

  lead(leads: boolean): void {
    if (leads === this.leads) return;
    this.leads = leads;
    this.loop.nudge();
  }

  give(input: Input): void {
    if (!this.leads) return;
    if (this.inbox.notices.length < INBOX_LIMIT) this.inbox.notices.push(input);
    this.loop.nudge();
  }

  /** Looks at the state at a moment when all of it is stored. */
  read<T>(look: (state: State, core: () => C) => T): Promise<T> {
    this.loop.nudge();
    return new Promise((resolve, fail) => this.inbox.readers.push({ look: (...seen) => resolve(look(...seen)), fail }));
  }

  /** Resolves once the events that the input leads to are stored. */
  submit<T>(input: Input, look: (state: State) => T): Promise<T> {
    this.loop.nudge();
    return new Promise((resolve, fail) =>
      this.inbox.commands.push({ input, look: (state) => resolve(look(state)), fail }),
    );
  }

  view(task: Task): TaskView {
    const view = taskView(task, this.options.deployment, this.core?.remaining?.(task) ?? 0);
    const fault = task.endedAt === null ? this.fault : null;
    const migrations = (task.endedAt === null && this.core?.migrations?.(task)) || [];
    return {
      ...view,
      ...(migrations.length > 0 && { migrations }),
      digest: task.digest,
      ...(fault && { stalled: causeOf(fault) }),
    };
  }

  async close(): Promise<void> {
    await this.loop.stop();
    await this.retire();
    await this.checkpoints.saved;
    for (const { fail } of [...this.inbox.commands, ...this.inbox.readers])
      fail(new Error('The service is shutting down.'));
  }

  private async step(): Promise<number> {
    const { options, faults } = this;
    const pause = faults.pausedBy(Date.now());
    const batch = { ...this.inbox, notices: pause ? [] : this.inbox.notices };
    this.inbox = { notices: pause ? this.inbox.notices : [], commands: [], readers: [] };
    const readers = [...batch.commands, ...batch.readers];
    if (pause && (readers.length === 0 || (pause.during === 'load' && pause.error instanceof BrokenStream))) {
      for (const { fail } of readers) fail(pause.error);
      return pause.retryAt;
    }

    const inputs = batch.notices.concat(batch.commands.map(({ input }) => input));
    // A command that came just before the lead moved is still carried out. The stream's version makes that safe.
    const deciding = (this.leads && !pause) || inputs.length > 0;
    let during: StreamFault['during'] = 'load';
    try {
      if (!deciding) await this.retire();
      if (!deciding && readers.length === 0 && !options.standsBy) {
        this.state = null;
        return Infinity;
      }
      const untouched = inputs.length > 0 && this.state?.version === 0 ? this.state : null;
      const state = this.core?.state ?? untouched ?? (await this.catchUp());
      during = 'decide';
      if (deciding) await this.decide((this.core ??= this.open(state)), inputs, readers.length > 0);
      if (deciding || !pause) faults.clear();
      for (const { look, fail } of readers) {
        try {
          look(state, () => this.core ?? this.open(state));
        } catch (error) {
          fail(error);
        }
      }
      if (pause) return deciding ? 0 : pause.retryAt;
      if (this.leads && this.core) return Math.min(this.core.wakeAt(), await this.checkpoints.consider(state));
      return Date.now() + (options.standsBy ? KEEP_UP_MS : KEEP_UNREAD_MS);
    } catch (error) {
      // The state in memory has events that the store may not have.
      this.state = this.core = null;
      options.metrics.reloads.inc({ cause: error instanceof VersionConflict ? 'conflict' : 'fault' });
      if (error instanceof VersionConflict) this.putBack(batch);
      else this.takeFault(error, during, batch);
      return 0;
    }
  }

  private putBack({ notices, commands, readers }: Batch<State, C, Input>): void {
    const { inbox } = this;
    this.inbox = {
      notices: notices.concat(inbox.notices),
      commands: commands.concat(inbox.commands),
      readers: readers.concat(inbox.readers),
    };
  }

  /** The batch's notices are dropped. Their senders repeat what still matters. */
  private takeFault(error: unknown, during: StreamFault['during'], batch: Batch<State, C, Input>): void {
    const stream = this.stream.model.name;
    this.options.log.error({ err: error, stream }, `reloading after a fault: ${messageOf(error)}`);
    this.faults.record({ stream, during, error }, Date.now());
    const { notices, commands, readers } = batch;
    // In a batch, any input may have made the core throw. So the commands get a plain error, and are retried, not
    // refused.
    const blameless = during === 'decide' && error instanceof BrokenStream && notices.length + commands.length > 1;
    for (const { fail } of commands) fail(blameless ? new Error(error.message) : error);
    if (during === 'decide') this.putBack({ notices: [], commands: [], readers });
    else for (const { fail } of readers) fail(error);
  }

  private open(state: State): C {
    return this.runCore(() => this.options.open(state));
  }

  /** A core does no I/O, so what it throws is a fault of this stream and not of the store. */
  private runCore<T>(step: () => T): T {
    try {
      return step();
    } catch (error) {
      throw BrokenStream.crashed(this.stream.model.name, error);
    }
  }

  private async catchUp(): Promise<State> {
    const state = this.state ?? (await this.newestCheckpoint());
    this.checkpoints.behind += await this.stream.catchUp(state);
    return (this.state = state);
  }

  private async newestCheckpoint(): Promise<State> {
    const { stream, history } = this.options;
    this.checkpoints.behind = 0;
    const [found, head] = await Promise.all([stream.checkpointAt(Infinity), stream.head()]);
    const state = found ?? stream.model.empty();
    if (head - state.version <= LONG_REPLAY + stream.spacingFor(state).overdue) return state;
    // If the thread fails, the replay here meets the same fault, or gets past it.
    await history.checkpoint(stream.model.name).catch(() => undefined);
    return (await stream.checkpointAt(Infinity, state.version)) ?? state;
  }

  private async retire(): Promise<void> {
    const { core } = this;
    this.core = null;
    if (core) await this.checkpoints.saveIfWorthIt(core.state);
  }

  private async decide(core: C, inputs: readonly Input[], beingRead: boolean): Promise<void> {
    const { bus, deployment, stream, log, metrics } = this.options;
    const { state } = core;
    const expected = state.version;
    const { events, notices } = this.runCore(() => core.decide(inputs, Date.now()));
    let appended: Appended | undefined;
    if (events.length > 0) {
      const timer = metrics.appendSeconds.startTimer();
      appended = await stream.append(expected, events);
      timer();
      metrics.events.inc(events.length);
      for (const event of events) this.checkpoints.behind += stream.weigh(event);
      this.options.onStored?.(events);
      this.checkedAt = Date.now();
    } else if (beingRead || (notices.length > 0 && Date.now() - this.checkedAt > CHECK_MS)) {
      // With nothing to append, only reading the head shows whether another writer has made this state stale.
      if ((await stream.head()) !== expected) throw new VersionConflict(stream.model.name);
      this.checkedAt = Date.now();
    }

    for (const notice of notices) {
      try {
        bus.publish(notice);
      } catch (error) {
        log.error(`cannot send ${notice.kind}: ${messageOf(error)}`);
      }
    }
    // The feed is published after the notices, which other services are waiting for.
    if (appended) publishFeed(bus, stream.model.name, deployment, appended);
    this.tellOfTasks(state, expected, events);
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
      // Only the failure's code is logged, since a guest may have written its words.
      if (task.failure) log.warn({ ...about, failure: task.failure.code }, 'task failed');
      else log.info(about, 'task done');
    }
  }
}
