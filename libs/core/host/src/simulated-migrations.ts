import { type Hardware, type MigrationFacts, type ObservedMigration, orphanOfMigration } from '@billet/contracts';
import type { JournalEntry } from './journal';
import type { MigrationJob, MigrationNames, MigrationState } from './migration';
import type { SimulatedMachine } from './simulated-machine';
import type { VmPlan } from './vm';

export const SIMULATED_HARDWARE: Hardware = { machine: 'simulated', cpuModel: 'host' };

export const simulatedMigrationFacts = (cpuFeatures: readonly string[] = []): MigrationFacts => ({
  machines: SIMULATED_HARDWARE.machine,
  cpuModels: '',
  cpuFeatures: cpuFeatures.join(' '),
});

const COPY_MS = 200;
const PAUSE_MS = 20;
const PROGRESS_MS = 1000;
/** Nothing listens on a simulated host. The address is reserved for documentation. */
const TICKET = { address: '192.0.2.1', port: 0, key: '0'.repeat(64) };

/** The network between simulated hosts, and the storage pools on it. */
export class SimulatedLinks {
  /** By migration, the host that waits for it. */
  readonly targets = new Map<string, SimulatedMigrations>();
  /** The hosts that can reach no other. */
  readonly cut = new Set<string>();
  readonly pooledDisks = new Map<string, Omit<JournalEntry, 'time' | 'action'>>();
  /** By disk, the snapshot since which its changes are on record. */
  readonly trackedSince = new Map<string, string>();
}

interface Copy {
  readonly beganAt: number;
  readonly endsAt: number;
  readonly totalBytes: number;
  /** When the source next has something to do. */
  dueAt: number;
}

interface Side extends MigrationNames {
  observed: ObservedMigration;
  /** The target's plan for the VM, and the source's copy for as long as it works on it. */
  plan?: VmPlan;
  copy?: Copy;
}

/** A simulated machine's live migrations, in the phases of real ones. Its records outlast its agent, as files do. */
export class SimulatedMigrations {
  changed: (state: MigrationState) => void = () => undefined;
  private readonly sides = new Map<string, Side>();

  constructor(
    private readonly machine: SimulatedMachine,
    private readonly host: string,
    readonly links: SimulatedLinks,
  ) {}

  list(): MigrationState[] {
    return Array.from(this.sides.values(), (side) => this.stateOf(side, side.observed));
  }

  /** Adds a record, as if it had been there before. */
  install(names: MigrationNames, observed: ObservedMigration): void {
    this.sides.set(names.id, { ...names, observed });
  }

  perform(job: MigrationJob, now: number): void {
    const side = this.sides.get(job.id);
    if (job.action === 'receive') return this.receive(job, job.plan, now);
    if (job.action === 'send') return this.send(job, now);
    if (!side) return;
    if (job.action === 'abandon') return this.giveUp(side, 'it was called off');
    if (job.action === 'resume') return this.resume(side, null, now);
    if (job.action !== 'forget')
      this.machine.discard(side.vm, job.action === 'orphan' ? orphanOfMigration(side.id) : null, now);
    this.sides.delete(side.id);
    this.changed(this.stateOf(side, null));
  }

  /** Ends what is under way, as the end of the agent or a power cut does. A hand-over stays one. */
  interrupt(error: string): void {
    for (const side of this.sides.values()) {
      if (side.copy) this.links.targets.get(side.id)?.lose(side.id);
      side.copy = undefined;
      this.giveUp(side, error);
    }
  }

  wakeAt(): number {
    let soonest = Infinity;
    for (const { copy } of this.sides.values()) soonest = Math.min(soonest, copy?.dueAt ?? Infinity);
    return soonest;
  }

  advance(now: number): void {
    for (const side of this.sides.values()) {
      if (!side.copy || side.copy.dueAt > now) continue;
      if (side.observed.phase === 'sending') this.copy(side, side.copy, now);
      else this.deliver(side, now);
    }
  }

  private stateOf({ id, vm, deployment }: MigrationNames, observed: ObservedMigration | null): MigrationState {
    return { id, vm, deployment, observed, guest: this.machine.stateOf(vm) };
  }

  private set(side: Side, observed: ObservedMigration): void {
    side.observed = observed;
    this.sides.set(side.id, side);
    this.changed(this.stateOf(side, observed));
  }

  private receive({ id, vm, deployment }: MigrationNames, plan: VmPlan, now: number): void {
    this.machine.checkRoomFor(plan, now);
    const observed = { id, phase: 'waiting', ticket: TICKET } as const;
    this.links.targets.set(id, this);
    this.set({ id, vm, deployment, observed, plan }, observed);
  }

  private send({ id, vm, deployment }: MigrationNames, now: number): void {
    const { model, bytes } = this.machine.describeRunning(vm);
    const copy = { beganAt: now, endsAt: now + (model.migrateMs ?? COPY_MS), totalBytes: bytes, dueAt: now };
    const progress = { copiedBytes: 0, totalBytes: bytes, bytesPerSecond: 0 };
    this.copy({ id, vm, deployment, observed: { id, phase: 'sending', progress }, copy }, copy, now);
  }

  private targetOf(id: string): SimulatedMigrations | undefined {
    const target = this.links.targets.get(id);
    return target && !this.links.cut.has(target.host) && !this.links.cut.has(this.host) ? target : undefined;
  }

  private copy(side: Side, copy: Copy, now: number): void {
    const { id, vm } = side;
    const { beganAt, endsAt, totalBytes } = copy;
    const guest = this.machine.stateOf(vm);
    if (guest?.status !== 'running' || guest.paused) return this.giveUp(side, 'the guest has stopped running');
    if (!this.targetOf(id)) return this.giveUp(side, 'the connection to the target was lost');
    if (now >= endsAt) {
      copy.dueAt = now + PAUSE_MS;
      return this.set(side, { id, phase: 'handed-over' });
    }
    copy.dueAt = Math.min(endsAt, now + PROGRESS_MS);
    const bytesPerSecond = Math.round((totalBytes * 1000) / (endsAt - beganAt));
    const copiedBytes = Math.round((totalBytes * (now - beganAt)) / (endsAt - beganAt));
    this.set(side, { id, phase: 'sending', progress: { copiedBytes, totalBytes, bytesPerSecond } });
  }

  /** Sends the last of the guest's state. If that fails, the source waits to be told that the target never ran it. */
  private deliver(side: Side, now: number): void {
    const target = this.targetOf(side.id);
    const waiting = target?.sides.get(side.id);
    side.copy = undefined;
    const arrived = target && waiting?.plan && this.machine.passGuest(side, target.machine, waiting.plan, now);
    if (!arrived) return this.links.targets.get(side.id)?.lose(side.id);
    this.links.targets.delete(side.id);
    target.set(waiting, { id: side.id, phase: 'ran', pauseMs: PAUSE_MS, forwards: arrived.forwards });
    this.set(side, side.observed);
  }

  private lose(id: string): void {
    const side = this.sides.get(id);
    if (side) this.giveUp(side, 'the connection to the source was lost');
  }

  private giveUp(side: Side, error: string): void {
    const { id, observed } = side;
    if (observed.phase === 'waiting') {
      this.links.targets.delete(id);
      this.set(side, { id, phase: 'never', error });
    } else if (observed.phase === 'sending') {
      side.copy = undefined;
      this.set(side, { id, phase: 'stayed', error });
    }
  }

  private resume(side: Side, error: string | null, now: number): void {
    side.copy = undefined;
    this.machine.resumeGuest(side.vm, now);
    this.set(side, { id: side.id, phase: 'stayed', error });
  }
}
