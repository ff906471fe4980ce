import { bug, imageName } from '@billet/contracts';
import type { JournalEntry } from './journal';
import { type Job, switchedOff, type VmPlan, type VmState } from './vm';

export const GUEST_BEHAVIOURS = ['healthy', 'signals-failure', 'silent', 'unhealthy'] as const;

export interface GuestModel {
  readonly bootMs: number;
  readonly behaviour: (typeof GUEST_BEHAVIOURS)[number];
}

export interface MachineOptions {
  readonly host: string;
  /** The error with which it refuses every create. */
  readonly failCreate: string | null;
  readonly guestOf: (image: string) => GuestModel;
  readonly journal: (entry: JournalEntry) => void;
}

type Subject = Omit<JournalEntry, 'time' | 'action'>;

interface Guest {
  subject: Subject;
  state: VmState;
  checked: boolean;
}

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
});

/** Spelt out, because a plan makes several for each VM, and a spread costs many times as much. */
export function entryOf(time: number, action: JournalEntry['action'], subject: Subject): JournalEntry {
  const { host, vm, deployment, instance, image, cpu, ram, ips, disk, root_disk, disk_size } = subject;
  return { time, action, host, vm, deployment, instance, image, cpu, ram, ips, disk, root_disk, disk_size };
}

/** A hypervisor that only keeps a journal. It has no clock: the simulated driver and the rehearsal each bring theirs. */
export class SimulatedMachine {
  private readonly guests = new Map<string, Guest>();
  /** When each guest that is still booting will be done. */
  private readonly booting = new Map<Guest, number>();
  private readonly disks = new Map<string, Subject>();

  constructor(private readonly options: MachineOptions) {}

  inventory(): VmState[] {
    return Array.from(this.guests.values(), ({ state }) => state);
  }

  /** Puts a VM in place with no journal entry, as one that was there before. */
  install(subject: Subject, state: VmState, now: number): void {
    const guest = { subject, state, checked: true };
    this.guests.set(state.id, guest);
    if (state.status === 'running' && state.guest === 'booting') this.booting.set(guest, now);
  }

  installDisk(subject: Subject): void {
    if (subject.disk !== null) this.disks.set(subject.disk, subject);
  }

  /** Throws the host's error, as a real hypervisor would. */
  perform(job: Job, now: number): VmState | null {
    const guest = this.guests.get(job.id);
    switch (job.action) {
      case 'create':
        return guest?.state ?? this.create(job.plan, now);
      case 'start':
        return this.start(guest ?? bug(`no VM ${job.id} to start`), job.plan, now);
      case 'watch':
        if (guest) guest.checked = job.plan.launch.check !== null;
        return guest?.state ?? null;
      case 'stop':
      case 'destroy':
        if (!guest) return null;
        this.halt(guest, 'stop', now);
        if (job.action === 'stop') return guest.state;
        this.guests.delete(job.id);
        return null;
      case 'delete-disk': {
        const subject = this.disks.get(job.id);
        if (subject) this.note(now, 'delete-disk', subject);
        this.disks.delete(job.id);
        return null;
      }
    }
  }

  crash(id: string, now: number): VmState | null {
    const guest = this.guests.get(id);
    if (guest?.state.status !== 'running') return null;
    this.halt(guest, 'crash', now);
    return (guest.state = { ...guest.state, status: 'crashed', detail: 'the simulated guest crashed' });
  }

  wakeAt(): number {
    let soonest = Infinity;
    for (const at of this.booting.values()) soonest = Math.min(soonest, at);
    return soonest;
  }

  /** The guests that have finished booting by now. */
  advance(now: number): VmState[] {
    return [...this.booting].filter(([, at]) => at <= now).map(([guest]) => this.finishBooting(guest, now));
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
    this.install(subject, state, now);
    return state;
  }

  private start(guest: Guest, plan: VmPlan, now: number): VmState {
    if (guest.state.status === 'running') return guest.state;
    guest.subject = subjectOf(this.options.host, plan);
    guest.checked = plan.launch.check !== null;
    this.installDisk(guest.subject);
    this.note(now, 'start', guest.subject);
    this.booting.set(guest, now + this.options.guestOf(guest.subject.image).bootMs);
    return (guest.state = { ...switchedOff(plan.id, plan.deployment, guest.state.boots + 1), status: 'running' });
  }

  private finishBooting(guest: Guest, now: number): VmState {
    this.booting.delete(guest);
    const { behaviour } = this.options.guestOf(guest.subject.image);
    const well = behaviour === 'healthy' || behaviour === 'silent';
    this.note(now, well ? 'ready' : 'unhealthy', guest.subject);
    if (behaviour === 'signals-failure')
      guest.state = { ...guest.state, guest: 'down', detail: 'the guest signalled failure' };
    // As with a real guest, only a health check can tell that it is unwell.
    else if (well || !guest.checked) guest.state = { ...guest.state, guest: 'up' };
    else guest.state = { ...guest.state, detail: 'the simulated guest fails its health check' };
    return guest.state;
  }

  private halt(guest: Guest, action: 'stop' | 'crash', now: number): void {
    const { id, deployment, boots, status } = guest.state;
    if (status === 'running') this.note(now, action, guest.subject);
    this.booting.delete(guest);
    guest.state = switchedOff(id, deployment, boots);
  }
}
