import { setTimeout } from 'node:timers/promises';
import { Bus, type BusAddress, CommandSender, retryUnanswered, Unanswered } from '@billet/bus';
import {
  BadInput,
  byName,
  COMMAND_QUEUES,
  type CommandDraft,
  type EventFilter,
  type EventView,
  type Finding,
  hashOf,
  isMissing,
  type LogLine,
  NotFound,
  Refused,
  type Reply,
  subjectFor,
  type TaskView,
  VERSION,
} from '@billet/contracts';
import { diagnose } from '@billet/narration';
import { PLAN_MS } from './plans';

/** The timeout of a query that makes a service read whole streams. */
export const REPLAY_MS = 120_000;

export interface Progress {
  readonly task: TaskView;
  /** The log lines since the previous progress report. */
  readonly log: readonly LogLine[];
}

const LONGEST_RESEND_MS = 2000;
/** How long `doctor` waits for answers: a little longer than a service gives its own checks. */
const EXAMINATION_MS = 3000;
const POLL_MS = 1000;
const TEAM_POLL_MS = 200;
/** The least time between two polls of a task, however fast it moves. */
const SHORTEST_POLL_MS = 50;

/**
 * A wake-up signal that can be awaited repeatedly, each time with a timeout. A signal that comes between waits is kept.
 */
class Wakeup {
  private rung = false;
  private wake: () => void = () => undefined;

  ring(): void {
    this.rung = true;
    this.wake();
  }

  async wait(ms: number): Promise<void> {
    if (!this.rung) {
      const timer = new AbortController();
      this.wake = () => timer.abort();
      await setTimeout(ms, null, timer).catch(() => undefined);
    }
    this.rung = false;
  }
}

/** Posts commands and follows their tasks, on the same subjects that any NATS client can use. */
export class BilletClient {
  private constructor(readonly bus: Bus) {}

  static async connect(address: BusAddress): Promise<BilletClient> {
    return new BilletClient(await Bus.connect(address, 'client', 'client'));
  }

  /** Makes a client on a connection that the caller owns and closes. */
  static over(bus: Bus): BilletClient {
    return new BilletClient(bus);
  }

  close(): Promise<void> {
    return this.bus.close();
  }

  /** Sends the command, with the same id, until its task is stored. A rejected one throws BadInput or Refused. */
  async submit(command: CommandDraft, usualPatienceMs = 120_000): Promise<TaskView> {
    const { connection } = this.bus;
    const queue = COMMAND_QUEUES['deployment' in command ? 'conductor' : 'scheduler'];
    const subject = subjectFor(queue.subject, command);
    // A confirmed command is rehearsed again before its task is stored.
    const patienceMs = 'confirmation' in command && command.confirmation ? PLAN_MS : usualPatienceMs;
    const payload = Buffer.from(JSON.stringify(command));
    const limit = connection.info?.max_payload ?? Infinity;
    if (payload.length > limit)
      throw new Refused(
        `The command is ${payload.length} bytes, and the NATS server takes ${limit}. Raise its max_payload.`,
      );

    const answers: (TaskView | Error)[] = [];
    const wakeup = new Wakeup();
    const hear = (answer: TaskView | Error): void => {
      answers.push(answer);
      wakeup.ring();
    };
    const { data: checked } = queue.body.safeParse(command);
    const digest = checked && hashOf({ ...checked, actor: null });
    const sender = new CommandSender(this.bus, { id: command.id, subject, payload, digest }, hear);
    for (
      let waitMs = 1000, giveUpAt = Date.now() + patienceMs;
      answers.length === 0 && Date.now() < giveUpAt;
      waitMs *= 2
    ) {
      sender.send();
      await wakeup.wait(Math.min(waitMs, LONGEST_RESEND_MS));
    }
    sender.close();
    const [task] = answers;
    if (task instanceof Error) throw task;
    if (!task)
      throw new Unanswered(
        subject,
        true,
        `No service has taken the command yet. One still may, for ten minutes: "billet task ${command.id}" will show it.`,
      );
    if (task.state !== 'rejected') return task;
    if (task.problems.length > 0) throw new BadInput(task.problems);
    const message = task.error ?? 'The command was rejected.';
    throw isMissing(task.failure) ? new NotFound(message) : new Refused(message);
  }

  /** Follows a task to its end, through restarts of the services and of the bus. */
  async follow(
    { id, deployment }: Pick<TaskView, 'id' | 'deployment'>,
    onProgress?: (progress: Progress) => void,
  ): Promise<TaskView> {
    const wakeup = new Wakeup();
    const subscription = this.hearOf(id, () => wakeup.ring());
    try {
      for (let after = 0; ; await wakeup.wait(subscription ? POLL_MS : TEAM_POLL_MS)) {
        const reply = await retryUnanswered(
          () => this.bus.ask(deployment === null ? 'fleetTask' : 'deploymentTask', { id, after, deployment }, 10_000),
          600_000,
        );
        if (!reply) throw new NotFound(`There is no task ${id}.`);
        after = reply.version;
        onProgress?.(reply);
        if (reply.task.state !== 'running') return reply.task;
        await setTimeout(SHORTEST_POLL_MS);
      }
    } finally {
      subscription?.unsubscribe();
    }
  }

  /** Waits for a task to end, without reading its log. If `stop` fires first, it returns the task as last seen. */
  async untilEnded(task: TaskView, stop?: AbortSignal): Promise<TaskView> {
    const { id, deployment } = task;
    const wakeup = new Wakeup();
    const ring = (): void => wakeup.ring();
    const subscription = this.hearOf(id, ({ state }) => state === 'running' || ring());
    stop?.addEventListener('abort', ring);
    let latest = task;
    try {
      while (latest.state === 'running' && !stop?.aborted && !this.bus.connection.isClosed()) {
        const query = { id, deployment, after: Number.MAX_SAFE_INTEGER };
        const reply = await this.bus
          .ask(deployment === null ? 'fleetTask' : 'deploymentTask', query, 5000)
          .catch(() => null);
        latest = reply?.task ?? latest;
        if (latest.state === 'running') await wakeup.wait(subscription ? POLL_MS : TEAM_POLL_MS);
      }
      return latest;
    } finally {
      subscription?.unsubscribe();
      stop?.removeEventListener('abort', ring);
    }
  }

  /**
   * Finds a task in whichever service has it, with its log after a stream version. `deployment` picks among tasks with
   * one id, which 0.2.0 allowed.
   */
  async task(id: string, after = 0, deployment: string | null = null): Promise<NonNullable<Reply<'fleetTask'>>> {
    const answers = await Promise.allSettled([
      this.bus.ask('deploymentTask', { id, after, deployment }),
      deployment === null ? this.bus.ask('fleetTask', { id, after }) : null,
    ]);
    const errors = answers.flatMap((answer) => (answer.status === 'rejected' ? (answer.reason as Error) : []));
    const refusal = errors.find((error) => error instanceof Refused);
    if (refusal) throw refusal;
    for (const answer of answers) if (answer.status === 'fulfilled' && answer.value) return answer.value;
    throw errors[0] ?? new NotFound(`There is no task ${id}. "billet tasks" lists them.`);
  }

  /** Asks every process to check itself, and compares their versions and clocks with this process's. */
  async diagnose(): Promise<Finding[]> {
    const [answers, hosts] = await Promise.all([
      this.bus.rollCall(true, EXAMINATION_MS),
      this.bus.ask('hosts', {}, EXAMINATION_MS).catch(() => []),
    ]);
    return diagnose(answers, hosts, VERSION);
  }

  /**
   * The newest events that match, oldest first: one deployment's, or else those of all deployments and of the fleet.
   */
  async events(deployment: string | null, limit: number, filter: EventFilter = {}): Promise<EventView[]> {
    const query = { ...filter, limit };
    const ofFleet = deployment === null && this.bus.team === null ? (['fleetEvents', 'restoreEvents'] as const) : [];
    const found = await this.bus.ask('deploymentEvents', { ...query, deployment, newest: true }, REPLAY_MS);
    // One event of the fleet can hold thousands of claims, so those that are too old for the list are not asked for.
    const times = found.map(({ time }) => Date.parse(time));
    const since = found.length < limit ? filter.since : times.reduce((a, b) => Math.min(a, b));
    const others = await Promise.all(ofFleet.map((name) => this.bus.ask(name, { ...query, since }, REPLAY_MS)));
    return found
      .concat(...others)
      .sort((a, b) => byName(a.time, b.time))
      .slice(-limit);
  }

  /** The newest tasks, newest first. */
  async tasks(deployment: string | null, limit: number): Promise<TaskView[]> {
    const lists = await Promise.all([
      this.bus.ask('deploymentTasks', { deployment, limit, newest: true }),
      deployment === null ? this.bus.ask('fleetTasks', { limit }) : [],
    ]);
    return lists
      .flat()
      .sort((a, b) => byName(a.started_at, b.started_at))
      .reverse()
      .slice(0, limit);
  }

  /** Null for a team's credentials, which may not hear the updates of tasks. */
  private hearOf(id: string, take: (task: TaskView) => void): { unsubscribe(): void } | null {
    return this.bus.team === null || this.bus.sender?.by === 'service'
      ? this.bus.subscribe('task', { id }, take)
      : null;
  }
}
