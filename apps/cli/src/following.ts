import { userInfo } from 'node:os';
import { newTaskId } from '@billet/bus';
import type { Progress } from '@billet/client';
import { type CommandDraft, counted, type LogLine, type TaskView } from '@billet/contracts';
import { describeMigration } from '@billet/narration';
import { createLogUpdate } from 'log-update';
import { type Output, plainConsole } from './output';
import type { Session } from './session';

/** A command without the id and actor, which the CLI supplies. */
export type Order = CommandDraft extends infer Draft
  ? Draft extends unknown
    ? Omit<Draft, 'id' | 'actor'>
    : never
  : never;

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const ASIDE_MS = 5000;
const SHOWN_MIGRATIONS = 8;

export function actor(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run as a user with no name.
    return `uid ${String(process.getuid?.())}`;
  }
}

const seconds = (task: TaskView): string =>
  `${((Date.parse(task.ended_at ?? new Date().toISOString()) - Date.parse(task.started_at)) / 1000).toFixed(1)} s`;

const lineText = (out: Output, { time, text }: LogLine): string =>
  `${out.paint(new Date(time).toTimeString().slice(0, 8), 'dim')}  ${out.paint(text).replaceAll('\n', `\n${' '.repeat(10)}`)}`;

/** Prints log lines as they come. On a terminal, one more line below them says how far the task is. */
class Display {
  readonly log: LogLine[] = [];
  private readonly status: ReturnType<typeof createLogUpdate> | null;
  private readonly timer: NodeJS.Timeout | undefined;
  private frame = 0;
  private stalled: string | undefined;

  constructor(
    private readonly out: Output,
    private task: TaskView,
    private readonly session: Pick<Session, 'aside'>,
  ) {
    this.status = out.live ? createLogUpdate(out.stream, { showCursor: true }) : null;
    if (this.status) this.timer = setInterval(() => this.draw(), 100);
    else
      this.timer = setInterval(
        () => [session.aside?.() ?? [], this.migrations()].flat().forEach((line) => out.say(`          ${line}`)),
        ASIDE_MS,
      );
  }

  take({ task, log }: Progress): void {
    this.task = task;
    if (task.stalled !== undefined && task.stalled !== this.stalled) {
      this.stalled = task.stalled;
      this.status?.clear();
      this.out.complain(`Task ${task.id} is waiting. ${task.stalled}`);
    }
    for (const line of log) this.log.push(line);
    if (log.length === 0 || (this.out.json && !this.out.live)) return;
    this.status?.clear();
    this.out.stream.write(`${log.map((line) => lineText(this.out, line)).join('\n')}\n`);
  }

  close(): void {
    clearInterval(this.timer);
    this.status?.clear();
  }

  private migrations(): string[] {
    return (this.task.migrations ?? []).slice(0, SHOWN_MIGRATIONS).map(describeMigration);
  }

  private draw(): void {
    const { remaining, description } = this.task;
    const left = remaining > 0 ? `${counted(remaining, 'instance')} to go, ` : '';
    this.status?.(
      this.out.paint(
        `${SPINNER[this.frame++ % SPINNER.length] ?? ''} ${description}: ${left}${seconds(this.task)}  ${[this.session.aside?.() ?? '', ...this.migrations()].join('\n  ')}`,
        'yellow',
      ),
    );
  }
}

const CONSOLE_LINES = 15;

/** The end of the console of the guest that failed the task, while its host still has it. */
async function consoleTail(session: Session, { failure }: TaskView): Promise<string | null> {
  if (failure?.code !== 'unhealthy' || failure.vm === null) return null;
  const reply = await session.ask('console', { host: failure.host, vm: failure.vm }, 5000).catch(() => null);
  const lines = plainConsole(reply?.text ?? '')
    .split('\n')
    .filter((line) => line.trim() !== '');
  return lines.length > 0
    ? lines
        .slice(-CONSOLE_LINES)
        .map((line) => line.slice(0, 500))
        .join('\n')
    : null;
}

/** Prints the task's state, and sets the exit status by it. */
async function conclude(session: Session, task: TaskView, log: readonly LogLine[]): Promise<TaskView> {
  const { out } = session;
  const tail = await consoleTail(session, task);
  if (task.state === 'running') out.say(`Task ${task.id} is running. Follow it with: billet task ${task.id}`);
  else if (task.state === 'done') out.say(`Task ${task.id} done in ${seconds(task)}.`, 'green');
  else {
    out.complain(`Task ${task.id} failed.\n${task.error ?? ''}`);
    if (tail !== null) out.complain(`The end of the guest's console:\n${tail.replace(/^/gm, '  | ')}`);
    process.exitCode = 1;
  }
  out.result({ ...task, log, console: tail });
  return task;
}

/** Runs the work so that Ctrl-C stops only the watching, and the task goes on. */
async function detachable<T>(session: Session, id: string, tidy: () => void, work: () => Promise<T>): Promise<T> {
  const detach = (): never => {
    tidy();
    session.out.complain(`\nDetached. Task ${id} carries on. Follow it again with: billet task ${id}`);
    session.out.result({ id, state: 'detached' });
    process.exit(130);
  };
  process.once('SIGINT', detach);
  try {
    return await work();
  } finally {
    process.off('SIGINT', detach);
    tidy();
  }
}

export async function watch(session: Session, task: TaskView, log: readonly LogLine[] = []): Promise<TaskView> {
  const { out, globals } = session;
  const client = await session.client();
  const display = new Display(out, task, session);
  const ended = await detachable(
    session,
    task.id,
    () => display.close(),
    async () => {
      if (!out.json) out.say(`Task ${task.id}: ${task.description}`, 'bold');
      if (globals.wait) return client.follow(task, (progress) => display.take(progress));
      display.take({ task, log });
      return task;
    },
  );
  return conclude(session, ended, display.log);
}

/** Sends a command, and returns once its task is stored. */
export async function submit(session: Session, order: Order, patienceMs?: number): Promise<TaskView> {
  const client = await session.client();
  const command = { ...order, id: newTaskId(), actor: actor() };
  const slow = setTimeout(() => session.out.complain(`Waiting for task ${command.id} to be accepted…`), 5000);
  return detachable(
    session,
    command.id,
    () => clearTimeout(slow),
    () => client.submit(command, patienceMs),
  );
}

/** Sends a command, and follows its task unless told not to wait. */
export async function runTask(session: Session, order: Order, patienceMs?: number): Promise<TaskView> {
  return watch(session, await submit(session, order, patienceMs));
}
