import { spawn } from 'node:child_process';
import { open, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { abortable } from '../../abortable';
import { QEMU_LOG } from '../access/console-log';
import { CHILD_ENV, lastWords } from '../host/programs';
import { findProcess, hasArgumentWith } from './processes';
import { qmp } from './qmp';

export const PID_FILE = 'qemu.pid';
const QUIT_MS = 5000;

export const processName = (id: string): string => `guest=${id}`;

export type CommandLine = readonly [program: string, ...args: string[]];

/** The QEMU process of one VM, if there is one. It has a session of its own, and so outlives the agent. */
export class QemuProcess {
  private pid: number | null = null;

  constructor(
    private readonly id: string,
    private readonly folder: string,
    /** Called once when the process is found to have ended. */
    private readonly ended: () => void,
  ) {}

  get running(): boolean {
    return this.pid !== null;
  }

  /** Finds the process by its pid file. */
  async find(): Promise<void> {
    const pid = Number(await readFile(join(this.folder, PID_FILE), 'utf8').catch(() => '0'));
    this.pid = await findProcess(pid, processName(this.id));
  }

  /** Starts QEMU, and returns once it answers. If it ends before that, the error is its own words. */
  async start([program, ...args]: CommandLine, abandon?: AbortSignal): Promise<void> {
    abandon?.throwIfAborted();
    const log = await open(join(this.folder, QEMU_LOG), 'a');
    const earlierBytes = (await log.stat()).size;
    // QEMU's own -daemonize would leave the folder, which the VM's user could not enter again.
    const child = spawn(program, args, {
      cwd: this.folder,
      env: CHILD_ENV,
      detached: true,
      stdio: ['ignore', log.fd, log.fd],
    });
    const faults: string[] = [];
    child.on('error', ({ message }) => faults.push(message)).unref();
    child.on('exit', (status, signal) => faults.push(`${program} ended with ${signal ?? `status ${String(status)}`}`));
    await log.close();
    try {
      while (faults.length === 0 && !(await abortable(this.answers(), abandon))) await setTimeout(10);
    } catch (error) {
      child.kill('SIGKILL');
      await this.find();
      await this.kill();
      throw error;
    }
    // A killed agent may have left a QEMU starting. That one holds the pid file, so this one fails, and that one is found.
    await this.find();
    if (this.running) return;
    const said = (await readFile(join(this.folder, QEMU_LOG))).subarray(earlierBytes).toString();
    throw new Error(lastWords(said) || (faults[0] ?? 'QEMU ended at once'));
  }

  /** Whether QEMU has the file open. Its arguments are read, since the VM's record may be damaged. */
  async hasOpen(path: string): Promise<boolean> {
    return this.pid !== null && hasArgumentWith(this.pid, JSON.stringify(path));
  }

  async cpuMs(): Promise<number | null> {
    if (this.pid === null) return null;
    const fields = (await readFile(`/proc/${this.pid}/stat`, 'utf8')).replace(/^.*\) /s, '').split(' ');
    // User time, which includes the guest's, and system time. Linux gives both in hundredths of a second.
    return (Number(fields[11]) + Number(fields[12])) * 10;
  }

  /** Whether the process has just been found to be gone. */
  async exited(): Promise<boolean> {
    const { pid } = this;
    if (pid === null || (await findProcess(pid, processName(this.id))) !== null || this.pid !== pid) return false;
    this.pid = null;
    this.ended();
    return true;
  }

  /** Ends QEMU without asking the guest. `quit` comes first, because it lets QEMU write out its disks' metadata. */
  async end(): Promise<void> {
    await qmp(this.folder, 'quit').catch(() => undefined);
    await this.waitForExit(QUIT_MS);
    await this.kill();
  }

  async waitForExit(forMs: number): Promise<void> {
    for (const until = Date.now() + forMs; this.running && !(await this.exited()) && Date.now() < until;)
      await setTimeout(25);
  }

  async kill(): Promise<void> {
    await this.exited();
    if (this.pid !== null) process.kill(this.pid, 'SIGKILL');
    await this.waitForExit(QUIT_MS);
    if (this.running) throw new Error(`the QEMU process of ${this.id} does not end`);
  }

  private answers(): Promise<boolean> {
    return qmp(this.folder, 'query-status').then(
      () => true,
      () => false,
    );
  }
}
