import { Worker } from 'node:worker_threads';
import { bug, LIMITS, Refused, thousands } from '@billet/contracts';
import { REPLAY_METHODS, type ReplayStore } from '@billet/event-store';
import type { BirpcReturn } from 'birpc';
import pLimit from 'p-limit';
import { channelOver } from './channel';
import type { Jobs, ThreadCalls } from './serve';

/**
 * How many jobs of each kind run at once. Each kind has its own queue, so that no preview holds up a command, and no
 * reader of history holds up either.
 */
const THREADS = { command: 2, preview: 3, history: 2, upkeep: 1 };
type Queue = keyof typeof THREADS;

const SHUTTING_DOWN = 'The service is shutting down.';
const IDLE_MS = 60_000;
/** A thread whose heap has grown past this is ended, which gives the memory back at once. */
const KEPT_HEAP_BYTES = 256 * 2 ** 20;
/** A job that runs this long has a spare thread started, so that the next one need not wait for that. */
const LONG_JOB_MS = 500;

const MEMORY_LOOK_MS = 50;
/** V8's own limit lies this far past Billet's, since a thread that reaches it may end the whole process. */
const HEADROOM_MIB = 512;

export interface JobOptions {
  readonly queue: Queue;
  /** Gives the job up, as when its caller has left. */
  readonly signal?: AbortSignal;
}

export interface WorkerLimits {
  readonly workerMs: number;
  readonly workerHeapMib: number;
}

export interface JobRunner<Own extends Jobs<Own>> {
  run<Name extends keyof Own & string>(
    name: Name,
    input: Parameters<Own[Name]>[0],
    options: JobOptions,
  ): Promise<Awaited<ReturnType<Own[Name]>>>;
}

class Thread {
  readonly calls: BirpcReturn<ThreadCalls, ReplayStore>;
  idling?: NodeJS.Timeout;
  private readonly worker: Worker;

  constructor(script: URL, store: ReplayStore, heapMib: number) {
    this.worker = new Worker(script, { resourceLimits: { maxOldGenerationSizeMb: heapMib + HEADROOM_MIB } });
    const methods = Object.fromEntries(REPLAY_METHODS.map((name) => [name, store[name].bind(store)]));
    this.calls = channelOver<ThreadCalls, ReplayStore>(this.worker, methods as ReplayStore);
    this.worker.on('error', (error) => this.calls.$close(error));
  }

  async end(why: Error): Promise<void> {
    clearTimeout(this.idling);
    this.calls.$close(why);
    await this.worker.terminate();
  }
}

/** Runs rehearsals, replays and checksums on worker threads, so that the thread which decides never waits for one. */
export class Workers<Own extends Jobs<Own>> implements JobRunner<Own> {
  private readonly queues = new Map(Object.entries(THREADS).map(([queue, most]) => [queue, pLimit(most)]));
  private readonly threads = new Set<Thread>();
  /** The threads that have a job, the longest at work first. */
  private readonly busy = new Set<Thread>();
  /** The last to come is the first to go, since it still has the states that it has just read. */
  private idle: Thread[] = [];
  private closed = false;

  constructor(
    private readonly script: URL,
    private readonly store: ReplayStore,
    private readonly limits: WorkerLimits = LIMITS,
  ) {}

  async run<Name extends keyof Own & string>(
    name: Name,
    input: Parameters<Own[Name]>[0],
    options: JobOptions,
  ): Promise<Awaited<ReturnType<Own[Name]>>> {
    const queue = this.queues.get(options.queue) ?? bug(`there is no queue ${options.queue}`);
    if (options.queue === 'preview' && queue.pendingCount >= LIMITS.waitingRehearsals)
      throw new Refused(`${LIMITS.waitingRehearsals} plans and looks at the past are waiting, which is the limit.`);
    return (await queue(() => this.runNow(name, input, options))) as Awaited<ReturnType<Own[Name]>>;
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all(Array.from(this.threads, (thread) => this.end(thread)));
  }

  private async runNow(name: string, input: unknown, { queue, signal }: JobOptions): Promise<unknown> {
    signal?.throwIfAborted();
    if (this.closed) throw new Error(SHUTTING_DOWN);
    const thread = this.take();
    this.busy.add(thread);
    const { workerMs } = this.limits;
    const giveUp = (): void => void this.end(thread, signal?.reason as Error);
    const tooSlow = (): void =>
      void this.end(
        thread,
        new Refused(`That takes more than ${workerMs / 1000} seconds to work out, which is the limit.`),
      );
    const timers = [
      this.watchMemory(thread),
      setTimeout(() => this.idle.length > 0 || this.closed || this.rest(this.start()), LONG_JOB_MS),
      // Upkeep has no caller who waits, and takes as long as the history or the image is large.
      ...(queue === 'upkeep' ? [] : [setTimeout(tooSlow, workerMs)]),
    ];
    signal?.addEventListener('abort', giveUp);
    let heapBytes = 0;
    try {
      const done = await thread.calls.run(name, input);
      heapBytes = done.heapBytes;
      return done.result;
    } finally {
      timers.forEach(clearTimeout);
      this.busy.delete(thread);
      signal?.removeEventListener('abort', giveUp);
      if (thread.calls.$closed || heapBytes > KEPT_HEAP_BYTES) void this.end(thread);
      else this.rest(thread);
    }
  }

  /** Node 20 cannot measure another thread's heap, so the jobs share the limit, and the oldest gives way. */
  private watchMemory(thread: Thread): NodeJS.Timeout {
    const { workerHeapMib } = this.limits;
    const before = process.memoryUsage.rss();
    return setInterval(() => {
      const [oldest] = this.busy;
      const grownMib = (process.memoryUsage.rss() - before) / 2 ** 20;
      if (thread === oldest && grownMib > workerHeapMib)
        void this.end(
          thread,
          new Refused(`That takes more than ${thousands(workerHeapMib)} MiB to work out, which is the limit.`),
        );
    }, MEMORY_LOOK_MS);
  }

  private take(): Thread {
    this.idle = this.idle.filter(({ calls }) => !calls.$closed);
    const thread = this.idle.pop() ?? this.start();
    clearTimeout(thread.idling);
    return thread;
  }

  private start(): Thread {
    const thread = new Thread(this.script, this.store, this.limits.workerHeapMib);
    this.threads.add(thread);
    return thread;
  }

  private rest(thread: Thread): void {
    this.idle.push(thread);
    thread.idling = setTimeout(() => void this.end(thread), IDLE_MS);
  }

  private async end(thread: Thread, why = new Error(SHUTTING_DOWN)): Promise<void> {
    await thread.end(why);
    this.threads.delete(thread);
  }
}
