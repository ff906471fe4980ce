import { bug, type Forward, imageName, type Signal } from '@billet/contracts';
import type { JournalEntry } from './journal';
import { type Job, switchedOff, type VmPlan, type VmState } from './vm';

export const GUEST_BEHAVIOURS = ['healthy', 'signals-failure', 'silent', 'unhealthy'] as const;

export interface GuestModel {
  readonly bootMs: number;
  readonly behaviour: (typeof GUEST_BEHAVIOURS)[number];
  /** What it prints on its console, and gives as the reason if it signals failure. */
  readonly says?: string;
}

const SIGNALS: Record<GuestModel['behaviour'], Signal | null> = {
  healthy: { success: true, reason: '' },
  'signals-failure': { success: false, reason: 'its simulated image is made to fail' },
  silent: null,
  unhealthy: null,
};

const KEPT_CONSOLES = 100;

/** Set aside for documentation, so that it leads nowhere. */
const NOWHERE = '192.0.2.1';

/** Nothing listens in a simulated guest, so only what `billet endpoints` would show is given. */
const forwardsOf = ({ launch: { balancing }, addresses }: VmPlan): Forward[] =>
  balancing ? [{ guest: balancing.port, address: addresses[0]?.ip ?? NOWHERE, port: balancing.port }] : [];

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
  /** Null until its orders have come. */
  plan: VmPlan | null;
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
  private readonly consoles = new Map<string, string>();

  constructor(private readonly options: MachineOptions) {}

  /** The console of a guest that has said something, or that is not well. It outlasts the VM, as a real one does. */
  saidBy(id: string): string | undefined {
    return this.consoles.get(id);
  }

  inventory(): VmState[] {
    return Array.from(this.guests.values(), ({ state }) => state);
  }

  listDisks(): { id: string; size: number }[] {
    return Array.from(this.disks, ([id, { disk_size: size }]) => ({ id, size }));
  }

  /** Puts a VM in place with no journal entry, as one that was there before. */
  install(subject: Subject, state: VmState): void {
    this.guests.set(state.id, { subject, state, plan: null });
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
        return guest ? this.watch(guest, job.plan, now) : null;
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
    this.install(subject, state);
    return state;
  }

  private start(guest: Guest, plan: VmPlan, now: number): VmState {
    if (guest.state.status === 'running') return guest.state;
    guest.subject = subjectOf(this.options.host, plan);
    guest.plan = plan;
    this.installDisk(guest.subject);
    this.note(now, 'start', guest.subject);
    this.booting.set(guest, now + this.options.guestOf(guest.subject.image).bootMs);
    return (guest.state = {
      ...switchedOff(plan.id, plan.deployment, guest.state.boots + 1),
      status: 'running',
      forwards: forwardsOf(plan),
    });
  }

  private watch(guest: Guest, plan: VmPlan, now: number): VmState {
    const { status, guest: condition } = guest.state;
    if (!guest.plan && status === 'running' && condition === 'booting') this.booting.set(guest, now);
    guest.plan = plan;
    return (guest.state = status === 'running' ? { ...guest.state, forwards: forwardsOf(plan) } : guest.state);
  }

  private finishBooting(guest: Guest, now: number): VmState {
    this.booting.delete(guest);
    const { behaviour, says } = this.options.guestOf(guest.subject.image);
    if (says !== undefined || behaviour !== 'healthy') this.consoles.set(guest.state.id, says ?? '');
    if (this.consoles.size > KEPT_CONSOLES) this.consoles.delete(this.consoles.keys().next().value ?? '');
    const well = behaviour === 'healthy' || behaviour === 'silent';
    if (behaviour !== 'silent' || !guest.plan?.awaitsSignal)
      this.note(now, well ? 'ready' : 'unhealthy', guest.subject);
    const signal = behaviour === 'signals-failure' && says ? { success: false, reason: says } : SIGNALS[behaviour];
    // As with a real guest, only a health check or a signal can tell that it is unwell.
    guest.state =
      behaviour === 'unhealthy' && guest.plan?.launch.check
        ? { ...guest.state, detail: 'the simulated guest fails its health check' }
        : { ...guest.state, guest: 'up', signal };
    return guest.state;
  }

  private halt(guest: Guest, action: 'stop' | 'crash', now: number): void {
    const { id, deployment, boots, status } = guest.state;
    if (status === 'running') this.note(now, action, guest.subject);
    this.booting.delete(guest);
    guest.state = switchedOff(id, deployment, boots);
  }
}
