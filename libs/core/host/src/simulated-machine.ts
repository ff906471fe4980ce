import { bug, imageName, type KeptPlan } from '@billet/contracts';
import type { JournalEntry } from './journal';
import { SimulatedDiskJobs } from './simulated-disk-jobs';
import { type GuestHealth, type GuestModel, SimulatedBoot } from './simulated-guest';
import type { MigrationNames } from './migration';
import { SIMULATED_HARDWARE, SimulatedLinks, SimulatedMigrations } from './simulated-migrations';
import { BARRED, type Job, keptOf, PAUSED, switchedOff, type VmPlan, type VmState } from './vm';

const KEPT_CONSOLES = 100;

/** The jobs that a simulated host can be made to take and never finish. */
export const HANGING_JOBS = ['create', 'start'] as const;
export type HangingJob = (typeof HANGING_JOBS)[number];

export interface MachineOptions {
  readonly host: string;
  /** The error with which the host refuses every create, if it does. */
  readonly failCreate: string | null;
  readonly hangsOn?: HangingJob | null;
  readonly guestOf: (image: string) => GuestModel;
  readonly journal: (entry: JournalEntry) => void;
  /** If absent, no other host can be reached. */
  readonly links?: SimulatedLinks;
}

type Subject = Omit<JournalEntry, 'time' | 'action'>;

interface Guest {
  subject: Subject;
  state: VmState;
  /** Null while the guest is not running. */
  boot: SimulatedBoot | null;
  /** Null until the VM's orders have come. */
  plan: VmPlan | null;
  /** What the journal last said about the guest's health in this boot. */
  journalHealth: 'ready' | 'unhealthy' | null;
  /** The boot that has gone on on another host. A real source keeps it too, paused. */
  passedOn?: SimulatedBoot;
}

const JOURNAL_HEALTH = { booting: null, up: 'ready', down: 'unhealthy' } as const;

export const subjectOf = (host: string, plan: VmPlan): Subject => ({
  host,
  vm: plan.id,
  deployment: plan.deployment,
  instance: `${plan.group}/${plan.instance}`,
  image: imageName(plan.launch.image),
  cpu: plan.launch.size.cpu,
  ram: plan.launch.size.ram,
  ips: plan.addresses.map(({ ip }) => ip),
  disk: plan.disk?.id ?? null,
  root_disk: plan.launch.size.disk,
  disk_size: plan.disk?.size ?? 0,
  pool: plan.disk?.pool,
  copy_of: plan.disk?.copyOf?.id,
  restored_from: plan.disk?.snapshot,
});

/**
 * A journal entry. The fields are spelt out because a plan makes several entries for each VM, and a spread is many
 * times slower.
 */
export function entryOf(time: number, action: JournalEntry['action'], subject: Subject): JournalEntry {
  const { host, vm, deployment, instance, image, cpu, ram, ips, disk, root_disk, disk_size, copy_of, restored_from } =
    subject;
  const line: JournalEntry = {
    time,
    action,
    host,
    vm,
    deployment,
    instance,
    image,
    cpu,
    ram,
    ips,
    disk,
    root_disk,
    disk_size,
  };
  if (subject.pool !== undefined) line.pool = subject.pool;
  if (action === 'start' && restored_from !== undefined) return { ...line, restored_from };
  return action === 'start' && copy_of !== undefined ? { ...line, copy_of } : line;
}

/**
 * A hypervisor that only keeps a journal. It has no clock: the simulated driver and the rehearsal each bring their own.
 */
export class SimulatedMachine {
  private readonly guests = new Map<string, Guest>();
  /** When each guest next changes by itself. */
  private readonly timers = new Map<Guest, number>();
  private readonly disks = new Map<string, Subject>();
  private readonly consoles = new Map<string, string>();

  /** The kind of job that hangs. The machine's caller holds such a job back, and does not `perform` it. */
  hangsOn: HangingJob | null;
  readonly migrations: SimulatedMigrations;
  readonly diskJobs: SimulatedDiskJobs;
  private readonly links: SimulatedLinks;

  constructor(private readonly options: MachineOptions) {
    this.links = options.links ?? new SimulatedLinks();
    this.migrations = new SimulatedMigrations(this, options.host, this.links);
    this.diskJobs = new SimulatedDiskJobs(({ disk }) => this.disksIn(disk.pool).has(disk.id), this.links.trackedSince);
    this.hangsOn = options.hangsOn ?? null;
  }

  /**
   * The console of a guest that has printed something, or that is unhealthy. It outlasts the VM, as a real one does.
   */
  saidBy(id: string): string | undefined {
    return this.consoles.get(id);
  }

  inventory(): VmState[] {
    return Array.from(this.guests.values(), ({ state }) => state);
  }

  stateOf(id: string): VmState | null {
    return this.guests.get(id)?.state ?? null;
  }

  planOf(id: string): KeptPlan | null {
    const plan = this.guests.get(id)?.plan;
    return plan ? keptOf(plan) : null;
  }

  listDisks(pool?: string): { id: string; size: number }[] {
    return [...this.disksIn(pool)].flatMap(([id, disk]) => (disk.pool === pool ? { id, size: disk.disk_size } : []));
  }

  /** Adds a VM with no journal entry, as if it had been there before. */
  install(subject: Subject, state: VmState): void {
    const boot = state.status === 'running' ? new SimulatedBoot(this.options.guestOf(subject.image), 0) : null;
    this.guests.set(state.id, { subject, state, boot, plan: null, journalHealth: JOURNAL_HEALTH[state.guest] });
  }

  installDisk(subject: Subject): void {
    if (subject.disk !== null) this.disksIn(subject.pool).set(subject.disk, subject);
  }

  /** Does a job at once. A job that fails throws, as with a real hypervisor. */
  perform(job: Job, now: number): VmState | null {
    const guest = this.guests.get(job.id);
    switch (job.action) {
      case 'create':
        return guest?.state ?? this.create(job.plan, now);
      case 'start':
        return this.start(guest ?? bug(`no VM ${job.id} to start`), job.plan, now);
      case 'watch':
        return guest ? this.watch(guest, job.plan, now) : null;
      case 'stop':
      case 'destroy':
        if (!guest) return null;
        this.halt(guest, 'stop', now);
        if (job.action === 'stop') return guest.state;
        this.guests.delete(job.id);
        return null;
      case 'delete-disk': {
        const subject = this.disksIn(job.pool).get(job.id);
        if (subject) this.note(now, 'delete-disk', subject);
        this.disksIn(job.pool).delete(job.id);
        return null;
      }
      case 'close-pools':
        for (const [id, one] of this.guests)
          if (one.subject.pool !== undefined && this.crash(id, now, BARRED)) this.timers.set(one, now);
        return null;
    }
  }

  crash(id: string, now: number, detail = 'the simulated guest crashed'): VmState | null {
    const guest = this.guests.get(id);
    if (guest?.state.status !== 'running') return null;
    this.halt(guest, 'crash', now);
    return (guest.state = { ...guest.state, status: 'crashed', detail });
  }

  /** Has a guest boot again by itself. Returns null if no such guest is running. */
  reboot(id: string, now: number): VmState | null {
    const guest = this.guests.get(id);
    if (!guest?.boot || !guest.plan || guest.state.paused) return null;
    guest.state = switchedOff(id, guest.state.deployment, guest.state.boots);
    guest.journalHealth = null;
    return this.start(guest, guest.plan, now);
  }

  /** Pauses or resumes every running guest, as a disk does that fills up or gets room again. Returns their states. */
  setDiskFull(full: boolean, now: number): VmState[] {
    const running = [...this.guests.values()].filter(({ boot, state }) => boot && full !== (state.paused ?? false));
    return running.map((guest) => {
      guest.state = full ? { ...guest.state, ...PAUSED } : { ...guest.state, paused: undefined, detail: null };
      if (full && guest.journalHealth === 'ready') this.note(now, (guest.journalHealth = 'unhealthy'), guest.subject);
      if (full) this.timers.delete(guest);
      return this.observe(guest, now);
    });
  }

  /** Crashes every running guest. */
  losePower(now: number): void {
    this.migrations.interrupt('its host lost power');
    this.diskJobs.interrupt('its host lost power');
    for (const id of this.guests.keys()) this.crash(id, now, 'its host lost power');
  }

  /** Forces a guest's health until its next boot. Returns null if no such guest is running. */
  setHealth(id: string, health: GuestHealth, now: number): VmState | null {
    const guest = this.guests.get(id);
    if (!guest?.boot) return null;
    guest.boot.force(health);
    return this.observe(guest, now);
  }

  wakeAt(): number {
    let soonest = Math.min(this.migrations.wakeAt(), this.diskJobs.wakeAt());
    for (const at of this.timers.values()) soonest = Math.min(soonest, at);
    return soonest;
  }

  /** The guests that have changed by themselves by now. */
  advance(now: number): VmState[] {
    this.migrations.advance(now);
    this.diskJobs.advance(now);
    return [...this.timers].filter(([, at]) => at <= now).map(([guest]) => this.observe(guest, now));
  }

  /** Throws unless the machine can take the VM over from another. */
  checkRoomFor(plan: VmPlan, now: number): void {
    const { host, failCreate } = this.options;
    if (this.guests.has(plan.id) || this.disks.has(plan.disk?.id ?? ''))
      throw new Error('it already has the VM or its disk');
    if (failCreate === null) return;
    this.note(now, 'fail', subjectOf(host, plan));
    throw new Error(failCreate);
  }

  /** How a running guest behaves, and how much a migration has to copy. */
  describeRunning(id: string): { model: GuestModel; bytes: number } {
    const guest = this.guests.get(id);
    if (!guest?.boot) throw new Error('the guest is not running');
    const { ram, root_disk: root, disk_size: disk, pool } = guest.subject;
    return { model: guest.boot.model, bytes: (ram + root + (pool === undefined ? disk : 0)) * 2 ** 20 };
  }

  /** Has a running guest go on on another machine. Returns its state there, or null if it is not running. */
  passGuest(
    { id: migration, vm }: MigrationNames,
    target: SimulatedMachine,
    plan: VmPlan,
    now: number,
  ): VmState | null {
    const guest = this.guests.get(vm);
    if (!guest?.boot || guest.state.paused) return null;
    const arrived = { ...guest, plan, subject: subjectOf(target.options.host, plan) };
    this.timers.delete(guest);
    Object.assign(guest, {
      passedOn: guest.boot,
      boot: null,
      state: switchedOff(vm, plan.deployment, guest.state.boots),
    });
    target.guests.set(vm, arrived);
    target.installDisk(arrived.subject);
    this.diskJobs.interrupt('its VM migrated', guest.subject.disk);
    target.options.journal({ ...entryOf(now, 'migrate', arrived.subject), from: this.options.host, migration });
    return target.observe(arrived, now);
  }

  /** Runs a guest that was handed over. If it has gone on elsewhere, it now runs twice, and the journal shows it. */
  resumeGuest(id: string, now: number): void {
    const guest = this.guests.get(id);
    if (guest?.passedOn && guest.plan) this.start(guest, guest.plan, now);
  }

  /** Removes what a migration has left on its source. The copy of the disk is kept if it is given an orphan's name. */
  discard(id: string, orphan: string | null, now: number): void {
    const guest = this.guests.get(id);
    if (!guest) return;
    const { subject } = guest;
    if (guest.boot) this.halt(guest, 'crash', now);
    this.guests.delete(id);
    if (!this.disks.delete(subject.disk ?? '')) return;
    if (orphan !== null) this.installDisk({ ...subject, disk: orphan });
    // The journal shows the loss of a disk's only copy.
    else if (!guest.passedOn) this.note(now, 'delete-disk', subject);
  }

  private disksIn(pool: string | undefined): Map<string, Subject> {
    return pool === undefined ? this.disks : this.links.pooledDisks;
  }

  private note(time: number, action: JournalEntry['action'], subject: Subject): void {
    this.options.journal(entryOf(time, action, subject));
  }

  private create(plan: VmPlan, now: number): VmState {
    const { host, failCreate } = this.options;
    const subject = subjectOf(host, plan);
    if (failCreate !== null) {
      this.note(now, 'fail', subject);
      throw new Error(failCreate);
    }
    const state = switchedOff(plan.id, plan.deployment, plan.boots);
    this.install(subject, state);
    return state;
  }

  private start(guest: Guest, plan: VmPlan, now: number): VmState {
    if (guest.state.status === 'running') return guest.state;
    guest.subject = subjectOf(this.options.host, plan);
    this.installDisk(guest.subject);
    this.diskJobs.interrupt('its VM was started', guest.subject.disk);
    this.note(now, 'start', guest.subject);
    const model = this.options.guestOf(guest.subject.image);
    guest.boot = new SimulatedBoot(model, now + model.bootMs);
    guest.boot.follow((guest.plan = plan));
    guest.state = {
      ...switchedOff(plan.id, plan.deployment, guest.state.boots + 1),
      status: 'running',
      hardware: SIMULATED_HARDWARE,
    };
    // Even a guest that boots in no time is first seen booting.
    return this.observe(guest, now - 1);
  }

  private watch(guest: Guest, plan: VmPlan, now: number): VmState {
    guest.plan = plan;
    if (guest.boot && plan.disk && plan.disk.size > guest.subject.disk_size)
      this.installDisk((guest.subject = { ...guest.subject, disk_size: plan.disk.size }));
    guest.boot?.resume(plan, guest.state);
    guest.boot?.follow(plan);
    return this.observe(guest, now);
  }

  /** Brings a running guest's state, its timer and the journal up to date. */
  private observe(guest: Guest, now: number): VmState {
    const { boot } = guest;
    if (!boot) this.timers.delete(guest);
    if (!boot || guest.state.paused) return guest.state;
    guest.state = boot.observe(guest.state, now);
    const journalHealth = boot.journalHealth(guest.state);
    if (journalHealth !== null && journalHealth !== guest.journalHealth)
      this.note(now, (guest.journalHealth = journalHealth), guest.subject);
    if (now >= boot.upAt) this.keepConsole(guest.state.id, boot.model);
    const at = boot.wakeAt(now);
    if (at === Infinity) this.timers.delete(guest);
    else this.timers.set(guest, at);
    return guest.state;
  }

  private keepConsole(id: string, { behaviour, says }: GuestModel): void {
    if (says !== undefined || behaviour !== 'healthy') this.consoles.set(id, says ?? '');
    if (this.consoles.size > KEPT_CONSOLES) this.consoles.delete(this.consoles.keys().next().value ?? '');
  }

  private halt(guest: Guest, action: 'stop' | 'crash', now: number): void {
    const { id, deployment, boots, status } = guest.state;
    if (status === 'running') {
      this.note(now, action, guest.subject);
      this.diskJobs.interrupt('its VM stopped', guest.subject.disk);
      if (action === 'crash' && guest.subject.pool === undefined)
        this.links.trackedSince.delete(guest.subject.disk ?? '');
    }
    this.timers.delete(guest);
    guest.boot = guest.journalHealth = null;
    guest.state = switchedOff(id, deployment, boots);
  }
}
