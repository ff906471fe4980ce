import { mkdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { type Forward, type HealthCheck, signalSchema, vmSightingSchema } from '@billet/contracts';
import { type Parting, switchedOff, type VmState } from '@billet/host';
import { z } from 'zod';
import { orIfAbsent, writeJson } from '../files';
import { PID_FILE, processName } from './command-line';
import { callDrainHook } from './drain-hook';
import { keepChecking } from './health-check';
import { findProcess } from './processes';
import { QEMU, run } from './programs';
import { qmp } from './qmp';
import { SignalDesk } from './signal-desk';

const RECORD_FILE = 'vm.json';

type Condition = Pick<VmState, 'guest' | 'detail' | 'forwards'>;
const BOOTING: Condition = { guest: 'booting', detail: null, forwards: [] };

/** Written before each step, so that an agent that was killed can tell a crash from a stop. */
const recordSchema = z.object({
  format: z.literal(1),
  deployment: z.string(),
  phase: z.enum(['creating', 'off', 'starting', 'running', 'stopping']),
  boots: z.number(),
  disk: z.string().nullable(),
  stopTimeoutMs: z.number(),
  /** Null for a VM that was made with no link to its agent. */
  token: z.string().nullable().default(null),
  signal: signalSchema.nullable().default(null),
  startedAt: z.number().default(0),
  keepConsole: z.boolean().default(false),
  /** So that an agent that restarts does not take a healthy guest out of its load balancer. */
  condition: vmSightingSchema.pick({ guest: true, detail: true, forwards: true }).default(BOOTING),
  taps: z
    .array(
      z.object({
        name: z.string(),
        mac: z.string(),
        ip: z.string(),
        to: z.union([z.object({ bridge: z.string() }), z.object({ resolver: z.string() })]),
      }),
    )
    .default([]),
});
type GuestRecord = z.infer<typeof recordSchema>;

const ASK_AGAIN_MS = 2000;
const QUIT_MS = 5000;

/** One VM's folder, and the QEMU process that may be running in it. */
export class Guest {
  private pid: number | null = null;
  private checking = new AbortController();
  private noting: Promise<void> = Promise.resolve();
  private desk: SignalDesk | null = null;

  private constructor(
    readonly id: string,
    readonly folder: string,
    public record: GuestRecord,
  ) {}

  static async begin(
    id: string,
    folder: string,
    record: Pick<GuestRecord, 'deployment' | 'boots' | 'disk' | 'stopTimeoutMs' | 'token' | 'taps'>,
  ): Promise<Guest> {
    const guest = new Guest(id, folder, recordSchema.parse({ format: 1, phase: 'creating', ...record }));
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await guest.note({});
    return guest;
  }

  /** Null for a folder that was never finished, which is cleared away. */
  static async adopt(id: string, folder: string): Promise<Guest | null> {
    const text = await orIfAbsent(readFile(join(folder, RECORD_FILE), 'utf8'), null);
    const record = text === null ? null : recordSchema.parse(JSON.parse(text));
    if (!record || record.phase === 'creating') {
      if (record) await rm(folder, { recursive: true });
      return null;
    }
    const guest = new Guest(id, folder, record);
    await guest.findProcess();
    if (record.phase === 'starting' && guest.running) await guest.note({ phase: 'running', boots: record.boots + 1 });
    return guest;
  }

  get running(): boolean {
    return this.pid !== null;
  }

  get state(): VmState {
    const off = { ...switchedOff(this.id, this.record.deployment, this.record.boots), signal: this.record.signal };
    if (this.running) return { ...off, status: 'running', ...this.record.condition };
    return this.record.phase === 'running' ? { ...off, status: 'crashed', detail: 'its QEMU process is gone' } : off;
  }

  async note(change: Partial<GuestRecord>): Promise<void> {
    this.record = { ...this.record, ...change };
    await writeJson(join(this.folder, RECORD_FILE), this.record);
  }

  async launch(args: readonly string[]): Promise<void> {
    await this.note({ phase: 'starting', startedAt: Date.now(), condition: BOOTING });
    // An agent that was killed may have left a QEMU starting. It holds the pid file, so this one fails, and that one counts.
    const failure = await run(QEMU, args, this.folder).then(
      () => null,
      (error: unknown) => error,
    );
    await this.findProcess();
    if (failure instanceof Error && !this.running) throw failure;
    await this.note({ phase: 'running', boots: this.record.boots + 1 });
  }

  /** `forwards` are how others reach the guest, and `probes` how its agent does. */
  watch(check: HealthCheck | null, forwards: Forward[], probes: readonly Forward[], changed: () => void): void {
    this.unwatch();
    const forward = probes.find(({ guest }) => guest === check?.port);
    this.noteCondition(check ? { ...this.record.condition, forwards } : { guest: 'up', detail: null, forwards });
    if (!check || !forward) return;
    void keepChecking(
      check,
      { forward, folder: this.folder, guest: this.record.condition.guest, startedAt: this.record.startedAt },
      this.checking.signal,
      (condition) => {
        this.noteCondition({ ...condition, forwards });
        changed();
      },
    );
  }

  /** Takes the guest's signal, and keeps it on disk before the guest is answered. */
  async listen(changed: () => void): Promise<void> {
    const { token } = this.record;
    if (token === null) return;
    this.desk ??= await SignalDesk.open(this.folder, token, async (signal) => {
      if (this.record.signal) return false;
      await this.note({ signal }).finally(changed);
      return true;
    });
  }

  /** Lets go of it. If it runs, it runs on. */
  async close(): Promise<void> {
    const { desk } = this;
    this.desk = null;
    this.unwatch();
    await Promise.all([desk?.close(), this.noting]);
  }

  /** It holds at once, whether or not it can be stored. */
  private noteCondition(condition: Condition): void {
    this.noting = this.note({ condition }).catch(() => undefined);
  }

  private unwatch(): void {
    this.checking.abort();
    this.checking = new AbortController();
  }

  async cpuMs(): Promise<number | null> {
    if (this.pid === null) return null;
    const fields = (await readFile(`/proc/${this.pid}/stat`, 'utf8')).replace(/^.*\) /s, '').split(' ');
    // User time, which includes the guest's, and system time. Linux gives both in hundredths of a second.
    return (Number(fields[11]) + Number(fields[12])) * 10;
  }

  /** Whether its process has just been found gone. */
  async exited(): Promise<boolean> {
    const { pid } = this;
    if (pid === null || (await findProcess(pid, processName(this.id))) !== null || this.pid !== pid) return false;
    this.pid = null;
    this.unwatch();
    return true;
  }

  async shutDown(parting?: Parting): Promise<void> {
    this.unwatch();
    const keepConsole = this.record.keepConsole || parting?.keepConsole === true;
    // An agent that was restarted does not ask a guest again that has already been told to shut down.
    if (parting?.hook && this.record.phase === 'running')
      await callDrainHook(this.folder, parting.hook, () => this.running);
    // A full or read-only disk must not keep a guest from being stopped.
    await this.note({ phase: 'stopping', keepConsole }).catch(() => undefined);
    // A guest that is still booting misses the button, so it is pressed again.
    for (const deadline = Date.now() + this.record.stopTimeoutMs; this.running && Date.now() < deadline;) {
      await qmp(this.folder, 'system_powerdown').catch(() => undefined);
      await this.waitForExit(Math.min(ASK_AGAIN_MS, deadline - Date.now()));
    }
    await this.end();
    await this.note({ phase: 'off' }).catch(() => undefined);
  }

  /** Ends QEMU without asking the guest. `quit` comes first, because it lets QEMU write out its disks' metadata. */
  async end(): Promise<void> {
    if (this.running) await qmp(this.folder, 'quit').catch(() => undefined);
    await this.waitForExit(QUIT_MS);
    if (this.pid !== null) process.kill(this.pid, 'SIGKILL');
    await this.waitForExit(QUIT_MS);
    if (this.running) throw new Error(`the QEMU process of ${this.id} does not end`);
  }

  private async waitForExit(forMs: number): Promise<void> {
    for (const until = Date.now() + forMs; this.running && !(await this.exited()) && Date.now() < until;)
      await setTimeout(25);
  }

  private async findProcess(): Promise<void> {
    const pid = Number(await orIfAbsent(readFile(join(this.folder, PID_FILE), 'utf8'), '0'));
    this.pid = await findProcess(pid, processName(this.id));
  }
}
