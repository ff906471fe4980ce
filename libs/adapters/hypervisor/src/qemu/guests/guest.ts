import { randomBytes } from 'node:crypto';
import { mkdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { type Forward, hashOf, type HealthCheck, messageOf, type Signal, type Trial } from '@billet/contracts';
import { type StopOptions, switchedOff, type VmPlan, type VmState } from '@billet/host';
import { namesIn, writeJson } from '../../files';
import { CheckRunner } from '../health/check-runner';
import { PID_FILE, processName, ROOT_FILE } from './command-line';
import { callDrainHook } from '../health/drain-hook';
import { BOOTING, type Condition, type GuestRecord, newRecord, readRecord, RECORD_FILE } from './guest-record';
import type { HostJournal } from '../host/host-journal';
import { lockOf, signalSocketOf } from '../network/private-link';
import { findProcess, hasArgumentWith } from './processes';
import { QEMU, run } from '../host/programs';
import { qmp } from './qmp';
import { SignalServer } from '../health/signal-server';

const ASK_AGAIN_MS = 2000;
const QUIT_MS = 5000;
/** The stop timeout of a guest whose own is not known. */
const DEFAULT_STOP_MS = 60_000;

const newToken = (): string => randomBytes(16).toString('hex');

/** What a guest needs from its host. `changed` is called when the guest changes by itself. */
export interface GuestHost {
  readonly journal: HostJournal;
  readonly changed: (state: VmState) => void;
}

/** One VM's folder, and the QEMU process that may be running in it. */
export class Guest {
  private pid: number | null = null;
  /** Null until the VM's orders have come. */
  private plan: VmPlan | null = null;
  private readonly check = new CheckRunner();
  private readonly trialCheck = new CheckRunner();
  private trial: Trial | undefined;
  private noting: Promise<void> = Promise.resolve();
  private signalServer: SignalServer | null = null;

  private constructor(
    readonly id: string,
    readonly folder: string,
    private readonly host: GuestHost,
    public record: GuestRecord,
    /** Why the VM's record cannot be read. `record` is then a stand-in, which is never written over the file. */
    readonly damage: string | null = null,
  ) {}

  static async begin(plan: VmPlan, folder: string, host: GuestHost, taps: GuestRecord['taps']): Promise<Guest> {
    const record = newRecord({ phase: 'creating', token: newToken(), taps, ...Guest.basicsOf(plan) });
    const guest = new Guest(plan.id, folder, host, record);
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await guest.note({});
    return guest;
  }

  /**
   * Takes over a VM that an earlier agent made. Returns null for one whose create never finished, and removes its
   * folder.
   */
  static async adopt(id: string, folder: string, host: GuestHost): Promise<Guest | null> {
    let record: GuestRecord | null;
    try {
      record = await readRecord(folder);
      if (!record && (await namesIn(folder)).includes(ROOT_FILE)) throw new Error('it is missing');
    } catch (error) {
      const unknown = { deployment: '', boots: 0, disk: null, stopTimeoutMs: DEFAULT_STOP_MS };
      const standIn = newRecord({ phase: 'running', token: newToken(), ...unknown });
      return new Guest(id, folder, host, standIn, messageOf(error)).withProcess();
    }
    if (!record || record.phase === 'creating') {
      if (record) await rm(folder, { recursive: true }).catch(() => undefined);
      return null;
    }
    const guest = await new Guest(id, folder, host, record).withProcess();
    if (record.phase === 'starting' && guest.running) guest.noteSoon({ phase: 'running', boots: record.boots + 1 });
    guest.keepJournal();
    await guest.noting;
    return guest;
  }

  private static basicsOf(plan: VmPlan): Pick<GuestRecord, 'deployment' | 'boots' | 'disk' | 'stopTimeoutMs'> {
    const { deployment, boots, disk, launch } = plan;
    return { deployment, boots, disk: disk?.id ?? null, stopTimeoutMs: launch.stopTimeoutMs };
  }

  get running(): boolean {
    return this.pid !== null;
  }

  get state(): VmState {
    const off = { ...switchedOff(this.id, this.record.deployment, this.record.boots), signal: this.signal };
    if (this.running) return { ...off, status: 'running', ...this.record.condition, trial: this.trial };
    return this.record.phase === 'running' ? { ...off, status: 'crashed', detail: 'its QEMU process is gone' } : off;
  }

  private get signal(): Signal | null {
    return this.record.signalBoot === this.record.boots ? this.record.signal : null;
  }

  /** Fills a damaged record in from the VM's orders, which say enough to go on checking the guest, and to stop it. */
  identify(plan: VmPlan): void {
    this.noteSoon(Guest.basicsOf(plan));
  }

  /** Whether QEMU has the file open. Its arguments are read, since the record may be a stand-in. */
  async hasOpen(path: string): Promise<boolean> {
    return this.pid !== null && hasArgumentWith(this.pid, JSON.stringify(path));
  }

  async note(change: Partial<GuestRecord>): Promise<void> {
    this.record = { ...this.record, ...change };
    if (this.damage === null) await writeJson(join(this.folder, RECORD_FILE), this.record);
  }

  async launch(plan: VmPlan, argumentsFor: (signalSocket: string) => string[], abandon?: AbortSignal): Promise<void> {
    await this.close();
    const { boots, signalSocket: lastSocket } = this.record;
    const signalSocket = signalSocketOf(boots + 1);
    for (const name of [lastSocket, lockOf(lastSocket)]) await rm(join(this.folder, name), { force: true });
    await this.note({ phase: 'starting', startedAt: Date.now(), condition: BOOTING, signal: null, signalSocket });
    // A killed agent may have left a QEMU starting. That one holds the pid file, so this launch fails, and that one is
    // adopted.
    const failure = await run(QEMU, argumentsFor(signalSocket), this.folder, abandon).then(
      () => null,
      (error: unknown) => error,
    );
    await this.withProcess();
    if (failure !== null && abandon?.aborted) await this.kill();
    if (failure instanceof Error && !this.running) throw failure;
    this.plan = plan;
    await this.note({ phase: 'running', boots: boots + 1 }).finally(() => this.keepJournal());
  }

  /** `connect` gives the `forwards` by which others reach the guest, and the `probes` by which its agent does. */
  async watch(plan: VmPlan, connect: () => Promise<{ forwards: Forward[]; probes: Forward[] }>): Promise<void> {
    const { check, stopTimeoutMs } = plan.launch;
    const { trialCheck } = plan;
    this.plan = plan;
    // Old checks stop first, because they would miss once their ports are no longer forwarded.
    this.check.stopUnless(check);
    this.trialCheck.stopUnless(trialCheck);
    if (!trialCheck || this.trial?.check !== hashOf(trialCheck)) this.trial = undefined;
    await this.listen();
    const { forwards, probes } = await connect();
    if (!this.running) return;
    const condition: Condition = check
      ? { ...this.record.condition, forwards }
      : { guest: 'up', detail: null, forwards };
    this.noteSoon({ condition, stopTimeoutMs });
    this.keepJournal();
    if (check)
      this.runCheck(this.check, check, probes, condition.guest, (result) =>
        this.noteSoon({ condition: { ...this.record.condition, ...result } }),
      );
    if (trialCheck)
      this.runCheck(this.trialCheck, trialCheck, probes, 'down', ({ guest, detail }) => {
        this.trial = { check: hashOf(trialCheck), passed: guest === 'up', detail };
      });
  }

  /** Stops watching the guest. If it runs, it keeps running. */
  async close(): Promise<void> {
    const { signalServer } = this;
    this.signalServer = null;
    this.unwatch();
    await signalServer?.close();
    await this.noting;
  }

  private runCheck(
    runner: CheckRunner,
    check: HealthCheck,
    probes: readonly Forward[],
    guest: VmState['guest'],
    take: (result: Pick<VmState, 'guest' | 'detail'>) => void,
  ): void {
    const forward = probes.find((one) => one.guest === check.port);
    if (!forward) return;
    runner.run(check, { forward, folder: this.folder, guest, startedAt: this.record.startedAt }, (result) => {
      take(result);
      this.announce();
    });
  }

  /** Listens for this boot's signal, and stores it on disk before the guest is answered. */
  private async listen(): Promise<void> {
    const { token, signalSocket, boots } = this.record;
    if (token === null || this.damage !== null) return;
    this.signalServer ??= await SignalServer.open(this.folder, signalSocket, token, async (signal) => {
      if (this.signal) return false;
      await this.note({ signal, signalBoot: boots }).finally(() => this.announce());
      return true;
    });
  }

  /** Changes the record in memory at once, and on disk if that is possible. */
  private noteSoon(change: Partial<GuestRecord>): void {
    this.noting = this.note(change).catch(() => undefined);
  }

  private keepJournal(): void {
    const journalled = this.host.journal.catchUp(this.record.journalled, this.state, this.plan);
    if (journalled !== this.record.journalled) this.noteSoon({ journalled });
  }

  announce(): void {
    this.keepJournal();
    this.host.changed(this.state);
  }

  private unwatch(): void {
    this.check.stop();
    this.trialCheck.stop();
    this.trial = undefined;
  }

  async cpuMs(): Promise<number | null> {
    if (this.pid === null) return null;
    const fields = (await readFile(`/proc/${this.pid}/stat`, 'utf8')).replace(/^.*\) /s, '').split(' ');
    // User time, which includes the guest's, and system time. Linux gives both in hundredths of a second.
    return (Number(fields[11]) + Number(fields[12])) * 10;
  }

  /** Whether the QEMU process has just been found to be gone. */
  async exited(): Promise<boolean> {
    const { pid } = this;
    if (pid === null || (await findProcess(pid, processName(this.id))) !== null || this.pid !== pid) return false;
    this.pid = null;
    this.unwatch();
    this.keepJournal();
    return true;
  }

  async shutDown(stopOptions?: StopOptions): Promise<void> {
    this.unwatch();
    const keepConsole = this.record.keepConsole || stopOptions?.keepConsole === true;
    // A restarted agent does not call the hook again for a guest that has already been told to shut down.
    if (stopOptions?.hook && this.record.phase === 'running')
      await callDrainHook(this.folder, stopOptions.hook, () => this.running);
    // A full or read-only disk must not keep a guest from being stopped.
    await this.note({ phase: 'stopping', keepConsole }).catch(() => undefined);
    // A guest that is still booting misses the power button, so it is pressed again.
    for (const deadline = Date.now() + this.record.stopTimeoutMs; this.running && Date.now() < deadline;) {
      await qmp(this.folder, 'system_powerdown').catch(() => undefined);
      await this.waitForExit(Math.min(ASK_AGAIN_MS, deadline - Date.now()));
    }
    await this.end();
    await this.note({ phase: 'off' }).catch(() => undefined);
  }

  /** Ends QEMU without asking the guest. `quit` comes first, because it lets QEMU write out its disks' metadata. */
  async end(): Promise<void> {
    if (!this.running) return;
    this.noteSoon({ phase: 'stopping' });
    await qmp(this.folder, 'quit').catch(() => undefined);
    await this.waitForExit(QUIT_MS);
    await this.kill();
  }

  private async kill(): Promise<void> {
    await this.exited();
    if (this.pid !== null) process.kill(this.pid, 'SIGKILL');
    await this.waitForExit(QUIT_MS);
    if (this.running) throw new Error(`the QEMU process of ${this.id} does not end`);
  }

  private async waitForExit(forMs: number): Promise<void> {
    for (const until = Date.now() + forMs; this.running && !(await this.exited()) && Date.now() < until;)
      await setTimeout(25);
  }

  private async withProcess(): Promise<this> {
    const pid = Number(await readFile(join(this.folder, PID_FILE), 'utf8').catch(() => '0'));
    this.pid = await findProcess(pid, processName(this.id));
    return this;
  }
}
