import { randomUUID } from 'node:crypto';
import type { Bus } from '@billet/bus';
import { messageOf, type Notice, type Pace, type Stamp } from '@billet/contracts';
import { AgentCore, type AgentInput, type Job, type MigrationJob } from '@billet/host';
import { type Hypervisor, perform, type StampStore, stopAll } from '@billet/hypervisor';
import { type Logger, WorkLoop } from '@billet/service';
import { LoadMeter } from './load-meter';

export interface HostEquipment {
  readonly hypervisor: Hypervisor;
  readonly stamps: StampStore;
}

/** The shell around one host's core: store the stamps, then do the jobs and send the notices. */
export class HostAgent {
  /** Only a simulated host is ever `cut` from the bus, or `off`. */
  condition: 'on' | 'cut' | 'off' = 'on';
  private core: AgentCore | null = null;
  private meter: LoadMeter | null = null;
  private readonly inbox: AgentInput[] = [];
  private readonly unsaved = new Map<string, Stamp>();
  /** By deployment, the task of its newest orders. */
  private readonly tasks = new Map<string, string | undefined>();
  private readonly jobs = new Map<
    Job | MigrationJob,
    { readonly work: Promise<void>; readonly abandon: AbortController }
  >();
  private readonly loop = new WorkLoop(() => this.step());

  constructor(
    readonly equipment: HostEquipment,
    private readonly bus: Bus,
    private readonly log: Logger,
  ) {}

  async start(pace: Pace): Promise<void> {
    const { hypervisor, stamps } = this.equipment;
    const adopted = await hypervisor.adopt((state) => this.give({ kind: 'changed', state }));
    const { facts } = hypervisor;
    const known = await stamps.read();
    const migrations = hypervisor.migrations.adopt((state) => this.give({ kind: 'migration-changed', state }));
    hypervisor.diskJobs.follow((observed) => this.give({ kind: 'disk-job-changed', observed }));
    const core = (this.core = new AgentCore(facts, randomUUID(), pace, known, adopted, migrations));
    this.meter = new LoadMeter(hypervisor, core, (notice) => this.publish(notice));
    this.meter.loop.nudge();
    this.loop.nudge();
  }

  give(input: AgentInput): void {
    if (input.kind === 'orders' || input.kind === 'orderChanges')
      this.tasks.set(input.body.deployment, input.body.task);
    this.inbox.push(input);
    this.loop.nudge();
  }

  /** Ends the agent without telling anyone, as a power cut would. */
  async switchOff(): Promise<void> {
    this.condition = 'off';
    await this.close('keep');
    await this.abandonJobs();
  }

  /** Ends the agent. Guests that are shut down start again when the agent next has orders. */
  async close(guests: 'keep' | 'shut down'): Promise<void> {
    const { hypervisor } = this.equipment;
    await Promise.all([this.loop.stop(), this.meter?.loop.stop()]);
    if (guests === 'shut down') {
      await this.abandonJobs();
      await stopAll(hypervisor);
      this.bus.publish({
        kind: 'heartbeat',
        body: { host: hypervisor.facts.name, facts: hypervisor.facts, leaving: true },
      });
    }
    await hypervisor.close();
  }

  private async step(): Promise<number> {
    if (!this.core) return Infinity;
    this.inbox.push({ kind: 'facts', facts: this.equipment.hypervisor.facts });
    const { stamps, jobs, migrationJobs, diskJobActions, abandoned, notices } = this.core.decide(
      this.inbox.splice(0),
      Date.now(),
    );
    for (const [deployment, stamp] of stamps) this.unsaved.set(deployment, stamp);
    for (const job of abandoned) this.jobs.get(job)?.abandon.abort();
    const faults = await this.saveStamps();
    for (const job of jobs) {
      // If the stamp cannot be stored, no VM is created or started. Removals go on, since they are what frees a full
      // disk.
      const fault = job.action === 'create' || job.action === 'start' ? faults.get(job.plan.deployment) : undefined;
      if (fault === undefined) this.begin(job);
      else this.give({ kind: 'failed', job, error: `cannot record its orders: ${fault}` });
    }
    for (const job of migrationJobs) {
      const fault = job.action === 'receive' || job.action === 'send' ? faults.get(job.deployment) : undefined;
      if (fault === undefined) this.migrate(job);
      else this.give({ kind: 'migration-done', job, error: `cannot record its orders: ${fault}` });
    }
    for (const action of diskJobActions) this.equipment.hypervisor.diskJobs.perform(action);
    for (const notice of notices) this.publish(notice);
    return this.core.wakeAt();
  }

  private publish(notice: Notice): void {
    if (this.condition === 'on') this.bus.publish(notice);
  }

  /** Stores new stamps. Returns, by deployment, why its stamp could not be stored. */
  private async saveStamps(): Promise<Map<string, string>> {
    const faults = new Map<string, string>();
    for (const [deployment, stamp] of this.unsaved) {
      await this.equipment.stamps.write(deployment, stamp).then(
        () => this.unsaved.delete(deployment),
        (error: unknown) => faults.set(deployment, messageOf(error)),
      );
    }
    return faults;
  }

  /** Aborts creates and starts, which may never finish by themselves, and waits for the other jobs. */
  private async abandonJobs(): Promise<void> {
    for (const { abandon } of this.jobs.values()) abandon.abort();
    await Promise.all(Array.from(this.jobs.values(), ({ work }) => work));
  }

  private migrate(job: MigrationJob): void {
    const { hypervisor } = this.equipment;
    const { action, id, vm, deployment } = job;
    const about = { deployment, task: this.tasks.get(deployment), migration: id };
    const work = hypervisor.migrations
      .perform(job)
      .then(
        () => {
          this.log[hypervisor.facts.accelerator === 'simulated' ? 'debug' : 'info'](about, `${action} ${vm}: done`);
          this.give({ kind: 'migration-done', job, error: null });
        },
        (error: unknown) => {
          this.log.warn(about, `cannot ${action} ${vm}: ${messageOf(error)}`);
          this.give({ kind: 'migration-done', job, error: messageOf(error).slice(0, 2000) });
        },
      )
      .finally(() => this.jobs.delete(job));
    this.jobs.set(job, { work, abandon: new AbortController() });
  }

  private begin(job: Job): void {
    const { hypervisor } = this.equipment;
    const deployment = 'plan' in job ? job.plan.deployment : this.core?.deploymentOf(job.id);
    const about = { deployment, task: this.tasks.get(deployment ?? '') };
    // A simulated host logs at debug level, since it has its journal.
    const level = hypervisor.facts.accelerator === 'simulated' || job.action === 'watch' ? 'debug' : 'info';
    const abandon = new AbortController();
    const work = perform(hypervisor, job, abandon.signal)
      .then(
        (state) => {
          this.log[level](about, `${job.action} ${job.id}: done`);
          this.give({ kind: 'done', job, state });
        },
        (error: unknown) => {
          if (abandon.signal.aborted) this.log.info(about, `${job.action} ${job.id}: abandoned`);
          else this.log.warn(about, `cannot ${job.action} ${job.id}: ${messageOf(error)}`);
          this.give({ kind: 'failed', job, error: messageOf(error).slice(0, 2000) });
        },
      )
      .finally(() => this.jobs.delete(job));
    this.jobs.set(job, { work, abandon });
  }
}
