import { takeAll, type HostFacts, messageOf, type Notice, type Pace, type Stamp } from '@billet/contracts';
import {
  AgentCore,
  type AgentInput,
  type AgentOutcome,
  type GuestHealth,
  type HangingJob,
  type Job,
  type MigrationJob,
  type SimulatedMachine,
  withDiskFull,
} from '@billet/host';
import { Actor } from './actor';
import type { Clock } from './clock';

/** The real agent's logic over a simulated machine. The machine and the stamps outlive the agent. */
export class SimulatedHost {
  readonly agent: Actor<AgentInput, AgentOutcome, AgentCore>;
  private readonly stamps = new Map<string, Stamp>();
  /** Jobs that the machine has taken, and hangs on. */
  private readonly hung = new Set<Job>();
  private runs = 0;
  private bootTimer = Infinity;

  constructor(
    public facts: HostFacts,
    readonly machine: SimulatedMachine,
    private readonly clock: Clock,
    private readonly pace: Pace,
    send: (notice: Notice) => void,
  ) {
    this.agent = new Actor(
      clock,
      this.newCore(),
      ({ stamps, jobs, migrationJobs, diskJobActions, abandoned, notices }: AgentOutcome) => {
        for (const [deployment, stamp] of stamps) this.stamps.set(deployment, stamp);
        for (const job of jobs) this.perform(job);
        for (const job of migrationJobs) this.migrate(job);
        for (const action of diskJobActions) machine.diskJobs.perform(action, clock.now);
        for (const job of abandoned)
          if (this.hung.delete(job)) this.agent.give({ kind: 'failed', job, error: 'abandoned' });
        notices.forEach(send);
        this.watchBoots();
      },
    );
    machine.diskJobs.changed = (observed) => this.agent.give({ kind: 'disk-job-changed', observed });
    machine.migrations.changed = (state) => {
      this.agent.give({ kind: 'migration-changed', state });
      this.watchBoots();
    };
  }

  /** Restarts the agent, or a host that lost power. With `facts`, it returns in another zone, or with another size. */
  restartAgent(facts: Partial<Omit<HostFacts, 'name'>> = {}): void {
    this.facts = { ...this.facts, ...facts };
    this.hung.clear();
    this.agent.kill();
    this.machine.migrations.interrupt('its agent was restarted');
    this.machine.diskJobs.interrupt('its agent was restarted');
    this.agent.revive(this.newCore());
  }

  losePower(): void {
    this.agent.kill();
    this.hung.clear();
    this.machine.losePower(this.clock.now);
  }

  /** Makes jobs of this kind hang from now on. Any other job that was hanging is finished. */
  hangOn(action: HangingJob | null): void {
    this.machine.hangsOn = action;
    for (const job of takeAll(this.hung)) if (this.agent.running) this.perform(job);
    this.watchBoots();
  }

  setVmHealth(id: string, health: GuestHealth): void {
    const state = this.machine.setHealth(id, health, this.clock.now);
    if (state) this.agent.give({ kind: 'changed', state });
    this.watchBoots();
  }

  rebootVm(id: string): void {
    const state = this.machine.reboot(id, this.clock.now);
    if (state) this.agent.give({ kind: 'changed', state });
    this.watchBoots();
  }

  setDiskFull(full: boolean): void {
    this.facts = withDiskFull(this.facts, full);
    this.agent.give({ kind: 'facts', facts: this.facts });
    for (const state of this.machine.setDiskFull(full, this.clock.now)) this.agent.give({ kind: 'changed', state });
    this.watchBoots();
  }

  crashVm(id: string): void {
    const state = this.machine.crash(id, this.clock.now);
    if (state) this.agent.give({ kind: 'changed', state });
  }

  private newCore(): AgentCore {
    return new AgentCore(
      this.facts,
      `run-${++this.runs}`,
      this.pace,
      this.stamps,
      this.machine.inventory(),
      this.machine.migrations.list(),
    );
  }

  private perform(job: Job): void {
    if (job.action === this.machine.hangsOn) return void this.hung.add(job);
    try {
      this.agent.give({ kind: 'done', job, state: this.machine.perform(job, this.clock.now) });
    } catch (error) {
      this.agent.give({ kind: 'failed', job, error: messageOf(error) });
    }
  }

  private migrate(job: MigrationJob): void {
    try {
      this.machine.migrations.perform(job, this.clock.now);
      this.agent.give({ kind: 'migration-done', job, error: null });
    } catch (error) {
      this.agent.give({ kind: 'migration-done', job, error: messageOf(error) });
    }
  }

  private watchBoots(): void {
    const at = this.machine.wakeAt();
    if (at >= this.bootTimer) return;
    this.bootTimer = at;
    this.clock.at(at, () => {
      this.bootTimer = Infinity;
      for (const state of this.machine.advance(this.clock.now)) this.agent.give({ kind: 'changed', state });
      this.watchBoots();
    });
  }
}
