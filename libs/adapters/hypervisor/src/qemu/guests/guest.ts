import { randomBytes } from 'node:crypto';
import { chmod, mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Forward, inPool, messageOf, type Signal } from '@billet/contracts';
import { keptOf, PAUSED, type StopOptions, switchedOff, type VmPlan, type VmState } from '@billet/host';
import { namesIn, writeJson } from '../../files';
import { WritePause } from '../disks/full-disk';
import { callDrainHook } from '../health/drain-hook';
import { GuestChecks } from '../health/guest-checks';
import { SignalServer } from '../health/signal-server';
import type { HostJournal } from '../host/host-journal';
import { lockOf, signalSocketOf } from '../network/private-link';
import { PoolPause } from '../pools/pool-pause';
import { ROOT_FILE } from './command-line';
import { BOOTING, type GuestRecord, newRecord, readRecord, RECORD_FILE } from './guest-record';
import { type CommandLine, QemuProcess } from './qemu-process';
import { followEvents, type Monitor, qmp } from './qmp';

const ASK_AGAIN_MS = 2000;
/** One reboot can be two resets, since the firmware resets the machine again. */
const SAME_REBOOT_MS = 1000;
/** How long a guest that says that it is shutting down is not checked. systemd gives a service as long to stop. */
const SHUTDOWN_MS = 90_000;
/** The stop timeout of a guest whose own is not known. */
const DEFAULT_STOP_MS = 60_000;

const newToken = (): string => randomBytes(16).toString('hex');

/** The signal's relay runs as the VM's user, who can make no file in the VM's folder. */
export async function makeSignalLock(folder: string, signalSocket: string): Promise<void> {
  await writeFile(join(folder, lockOf(signalSocket)), '');
  await chmod(join(folder, lockOf(signalSocket)), 0o644);
}

/** What a guest needs from its host. `changed` is called when the guest changes by itself. */
export interface GuestHost {
  readonly journal: HostJournal;
  readonly changed: (state: VmState) => void;
}

/** One VM's folder, and the QEMU process that may be running in it. */
export class Guest {
  readonly qemu: QemuProcess;
  /** Null until the VM's orders have come. */
  plan: VmPlan | null = null;
  /** The ports by which the agent reaches the guest. Null while it is not being watched. */
  private probes: readonly Forward[] | null = null;
  private readonly checks: GuestChecks;
  private readonly writes: WritePause;
  private poolPause = new PoolPause();
  /** The connection that waits for events. Readings use it too, so that they keep no command from the main monitor. */
  events: Monitor | null = null;
  private resetAt = 0;
  private hasUntoldCrash = false;
  /** Whether the guest has migrated here, and its health check has not begun. */
  migratedIn = false;
  private checkAgain: NodeJS.Timeout | undefined;
  private noting: Promise<void> = Promise.resolve();
  private signalServer: SignalServer | null = null;

  private constructor(
    readonly id: string,
    readonly folder: string,
    private readonly host: GuestHost,
    public record: GuestRecord,
    /** Why the VM's record cannot be read. `record` is then a stand-in, which is never written over the file. */
    readonly damage: string | null = null,
  ) {
    this.writes = new WritePause(folder);
    this.qemu = new QemuProcess(id, folder, () => {
      this.hasUntoldCrash = this.record.phase === 'running';
      this.unwatch();
      this.keepJournal();
    });
    this.checks = new GuestChecks(folder, (result) => {
      const take = (): void => {
        if (result) this.noteSoon({ condition: { ...this.record.condition, ...result } });
        this.announce();
      };
      const isHeld = result?.guest === 'down' && this.record.pool !== undefined;
      if (result) this.poolPause.hold(isHeld ? take : null);
      if (!isHeld) take();
    });
  }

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

  private static basicsOf(plan: VmPlan): Pick<GuestRecord, 'deployment' | 'boots' | 'disk' | 'pool' | 'stopTimeoutMs'> {
    const { deployment, boots, disk, launch } = plan;
    return { deployment, boots, disk: disk?.id ?? null, ...inPool(disk?.pool), stopTimeoutMs: launch.stopTimeoutMs };
  }

  get running(): boolean {
    return this.qemu.running;
  }

  get state(): VmState {
    const { hardware, diskSize } = this.record;
    const poolFault = this.poolPause.fault;
    const off = { ...switchedOff(this.id, this.record.deployment, this.record.boots), signal: this.signal };
    if (this.running)
      return {
        ...off,
        status: 'running',
        ...this.record.condition,
        trial: this.checks.trial,
        ...(hardware?.portable && { hardware: { machine: hardware.machine, cpuModel: hardware.cpuModel }, diskSize }),
        ...(this.writes.paused && PAUSED),
        ...(poolFault !== null && { ...PAUSED, detail: `it waits for the pool of its disk: ${poolFault}` }),
      };
    return this.record.phase === 'running' ? { ...off, status: 'crashed', detail: 'its QEMU process is gone' } : off;
  }

  private get signal(): Signal | null {
    return this.record.signalBoot === this.record.boots ? this.record.signal : null;
  }

  /** Fills a damaged record in from the VM's orders, which say enough to go on checking the guest, and to stop it. */
  identify(plan: VmPlan): void {
    this.noteSoon(Guest.basicsOf(plan));
  }

  async note(change: Partial<GuestRecord>): Promise<void> {
    this.record = { ...this.record, ...change };
    if (this.damage === null) await writeJson(join(this.folder, RECORD_FILE), this.record);
  }

  async launch(plan: VmPlan, commandFor: (signalSocket: string) => CommandLine, abandon?: AbortSignal): Promise<void> {
    await this.close();
    const { boots, signalSocket: lastSocket } = this.record;
    const signalSocket = signalSocketOf(boots + 1);
    for (const name of [lastSocket, lockOf(lastSocket)]) await rm(join(this.folder, name), { force: true });
    await makeSignalLock(this.folder, signalSocket);
    await this.note({
      phase: 'starting',
      startedAt: Date.now(),
      condition: BOOTING,
      signal: null,
      signalSocket,
      diskSize: plan.disk?.size,
      plan: keptOf(plan),
    });
    await this.qemu.start(commandFor(signalSocket), abandon);
    this.plan = plan;
    this.writes.paused = false;
    this.poolPause = new PoolPause();
    await this.note({ phase: 'running', boots: boots + 1 }).finally(() => this.keepJournal());
  }

  /** `connect` gives the `forwards` by which others reach the guest, and the `probes` by which its agent does. */
  async watch(plan: VmPlan, connect: () => Promise<{ forwards: Forward[]; probes: Forward[] }>): Promise<void> {
    this.plan = plan;
    this.checks.stopOutdated(plan);
    await this.listen();
    const { forwards, probes } = await connect();
    if (!this.running) return;
    this.probes = probes;
    this.noteSoon({
      condition: { ...this.record.condition, forwards },
      stopTimeoutMs: plan.launch.stopTimeoutMs,
      plan: keptOf(plan),
    });
    this.check();
  }

  /** Stops watching the guest. If it runs, it keeps running. */
  async close(): Promise<void> {
    const { signalServer, events } = this;
    this.signalServer = this.events = null;
    this.unwatch();
    events?.destroy();
    await signalServer?.close();
    await this.noting;
  }

  /** Notices a guest that a full disk has paused, and resumes it once there is room. */
  async followDisk(full: boolean): Promise<void> {
    if (this.running && (await this.writes.update(full))) this.proveAgain(null);
  }

  /** Notices a guest that waits for its storage pool. It has to pass its health check anew once the pool answers. */
  async followPool(faultOf: (pool: string) => Promise<string | null>): Promise<void> {
    const { pool, condition, startedAt } = this.record;
    if (pool === undefined || !this.running) return;
    const changed = await this.poolPause.update(condition.guest === 'booting' ? startedAt : null, () => faultOf(pool));
    if (changed && this.qemu.running) this.proveAgain(null);
  }

  private check(): void {
    const { plan, probes } = this;
    if (!plan || !probes || this.writes.paused || this.poolPause.fault !== null || this.checkAgain) return;
    if (!plan.launch.check) this.noteSoon({ condition: { ...this.record.condition, guest: 'up', detail: null } });
    this.keepJournal();
    this.checks.run(plan, probes, this.migratedIn ? 'migrated' : this.record.condition.guest, this.record.startedAt);
    this.migratedIn = false;
  }

  /** Has the guest pass its health check as if it had just been started, so that misses until then do not fail it. */
  private proveAgain(detail: string | null, afterMs = 0): void {
    this.checks.stop();
    clearTimeout(this.checkAgain);
    this.checkAgain = afterMs > 0 ? setTimeout(() => this.proveAgain(null), afterMs) : undefined;
    this.noteSoon({ condition: { ...this.record.condition, guest: 'booting', detail }, startedAt: Date.now() });
    this.check();
    this.announce();
  }

  private takeEvent(event: string): void {
    if (event === 'STOP') this.writes.suspected = true;
    if (event !== 'RESET' || this.record.phase !== 'running' || Date.now() < this.resetAt + SAME_REBOOT_MS) return;
    this.resetAt = Date.now();
    this.noteSoon({ boots: this.record.boots + 1, journalled: null });
    this.proveAgain(null);
  }

  /** Listens for QEMU's events and for the guest's signals. A signal is stored on disk before the guest is answered. */
  private async listen(): Promise<void> {
    const { token, signalSocket } = this.record;
    this.events ??= await followEvents(this.folder, (event) => this.takeEvent(event));
    if (token === null || this.damage !== null) return;
    this.signalServer ??= await SignalServer.open(this.folder, signalSocket, token, {
      signal: async (signal) => {
        if (this.signal) return false;
        await this.note({ signal, signalBoot: this.record.boots }).finally(() => this.announce());
        return true;
      },
      shutdown: (late) => {
        if (this.record.phase === 'running') this.proveAgain('the guest is shutting down', late ? 0 : SHUTDOWN_MS);
      },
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

  /** Whether QEMU has ended, and the agent has yet to hear. A snapshot that fails may be the first to find it gone. */
  async hasJustEnded(): Promise<boolean> {
    return (await this.qemu.exited()) || (this.hasUntoldCrash && !this.running);
  }

  announce(): void {
    this.hasUntoldCrash = false;
    this.keepJournal();
    this.host.changed(this.state);
  }

  private unwatch(): void {
    this.poolPause.hold(null);
    this.checks.stop();
    clearTimeout(this.checkAgain);
    this.checkAgain = undefined;
    this.probes = null;
  }

  async shutDown(stopOptions?: StopOptions): Promise<void> {
    this.unwatch();
    const keepConsole = this.record.keepConsole || stopOptions?.keepConsole === true;
    const hard = stopOptions?.hard === true;
    // A restarted agent does not call the hook again for a guest that has already been told to shut down.
    if (!hard && stopOptions?.hook && this.record.phase === 'running')
      await callDrainHook(this.folder, stopOptions.hook, () => this.running);
    // A full or read-only disk must not keep a guest from being stopped.
    await this.note({ phase: 'stopping', keepConsole }).catch(() => undefined);
    // A guest that is still booting misses the power button, so it is pressed again.
    for (const deadline = Date.now() + (hard ? 0 : this.record.stopTimeoutMs); this.running && Date.now() < deadline;) {
      await qmp(this.folder, 'system_powerdown').catch(() => undefined);
      await this.qemu.waitForExit(Math.min(ASK_AGAIN_MS, deadline - Date.now()));
    }
    await this.end();
    await this.note({ phase: 'off' }).catch(() => undefined);
  }

  /** Ends QEMU without asking the guest. */
  async end(): Promise<void> {
    if (!this.running) return;
    this.noteSoon({ phase: 'stopping' });
    await this.qemu.end();
  }

  /** Ends the QEMU of a guest that has migrated away. The journal says nothing, since the guest runs on. */
  async endUnnoted(): Promise<void> {
    await this.close();
    this.plan = null;
    this.noteSoon({ phase: 'stopping', journalled: null, keepConsole: false });
    await this.qemu.kill();
  }

  private async withProcess(): Promise<this> {
    await this.qemu.find();
    return this;
  }
}
