import type { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { z } from 'zod';
import { abortable } from '../../abortable';
import { connectIn } from '../guests/folder-socket';
import { MIGRATION_SOCKET } from '../guests/qmp';

const lineSchema = z.object({
  id: z.number().optional(),
  return: z.unknown().optional(),
  error: z.object({ desc: z.string() }).optional(),
  event: z.string().optional(),
  timestamp: z.object({ seconds: z.number(), microseconds: z.number() }).optional(),
});

/** A connection to QEMU that stays open for a migration, so that its pause has no time for connecting or polling in it. */
export class Monitor {
  /** By name, when QEMU last sent each event. */
  readonly eventTimes = new Map<string, number>();
  private readonly waiting = new Map<number, (line: z.infer<typeof lineSchema>) => void>();
  private readonly hungUp = new AbortController();
  private signal: AbortSignal;
  private commands = 0;
  private events = 0;
  private wake: () => void = () => undefined;

  private constructor(
    private readonly socket: Socket,
    signal: AbortSignal,
  ) {
    this.signal = AbortSignal.any([signal, this.hungUp.signal]);
    socket.on('close', () => this.hungUp.abort(new Error('QEMU has ended')));
    createInterface({ input: socket })
      .on('error', () => undefined)
      .on('line', (line) => this.take(line));
  }

  /** `signal` cuts short whatever the monitor waits for. */
  static async open(folder: string, signal: AbortSignal): Promise<Monitor> {
    const monitor = new Monitor(await connectIn(folder, MIGRATION_SOCKET), signal);
    await monitor.run('qmp_capabilities', { enable: ['oob'] }).catch((error: unknown) => {
      monitor.close();
      throw error;
    });
    return monitor;
  }

  /** Aborted when QEMU ends, or the work is given up. */
  get ended(): AbortSignal {
    return this.signal;
  }

  /** From now on only QEMU's own end cuts a wait short, since the work can no longer be given up. */
  outlast(): void {
    this.signal = this.hungUp.signal;
  }

  /** `exec-oob` is answered even while QEMU's main loop hangs on a dead connection. */
  async run(command: string, args: object = {}, how: 'execute' | 'exec-oob' = 'execute'): Promise<unknown> {
    this.signal.throwIfAborted();
    const id = ++this.commands;
    const reply = new Promise<z.infer<typeof lineSchema>>((resolve) => this.waiting.set(id, resolve));
    this.socket.write(JSON.stringify({ [how]: command, arguments: args, id }));
    const { error, return: result } = await abortable(reply, this.signal);
    if (error) throw new Error(`QEMU refused ${command}: ${error.desc}`);
    return result;
  }

  /** Asks `test` at each of QEMU's events, and at least every `everyMs`, until it is true. */
  async until(test: () => Promise<boolean>, everyMs = 200): Promise<void> {
    for (let seen = this.events; !(await test()); seen = this.events) {
      if (seen !== this.events) continue;
      const timer = setTimeout(() => this.wake(), everyMs);
      await abortable(new Promise<void>((resolve) => (this.wake = resolve)), this.signal).finally(() =>
        clearTimeout(timer),
      );
    }
  }

  /** Cuts QEMU's connections to the other host, so that nothing waits for them any longer. */
  async yank(): Promise<void> {
    const all = z.array(z.looseObject({ type: z.string() })).parse(await this.run('query-yank', {}, 'exec-oob'));
    for (const instance of all.filter(({ type }) => type !== 'chardev'))
      await this.run('yank', { instances: [instance] }, 'exec-oob').catch(() => undefined);
  }

  close(): void {
    this.socket.destroy();
  }

  private take(text: string): void {
    try {
      const line = lineSchema.parse(JSON.parse(text));
      const { id = 0, event, timestamp } = line;
      this.waiting.get(id)?.(line);
      this.waiting.delete(id);
      if (!event || !timestamp) return;
      this.eventTimes.set(event, timestamp.seconds * 1000 + timestamp.microseconds / 1000);
      this.events++;
      this.wake();
    } catch {
      this.close();
    }
  }
}
