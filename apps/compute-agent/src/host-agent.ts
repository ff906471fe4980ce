import { randomUUID } from 'node:crypto';
import type { Bus } from '@billet/bus';
import { messageOf, type Pace, type Stamp } from '@billet/contracts';
import { AgentCore, type AgentInput, type Job } from '@billet/host';
import { type Hypervisor, perform, type StampBook, stopAll } from '@billet/hypervisor';
import { type Logger, Pump } from '@billet/service';
import { LoadMeter } from './load-meter';

export interface HostEquipment {
  readonly hypervisor: Hypervisor;
  readonly stamps: StampBook;
}

/** The shell around one host's core: store the stamps, then do the jobs and send the notices. */
export class HostAgent {
  private core: AgentCore | null = null;
  private meter: LoadMeter | null = null;
  private readonly inbox: AgentInput[] = [];
  private readonly unsaved = new Map<string, Stamp>();
  /** By deployment, the task of its newest orders. */
  private readonly tasks = new Map<string, string | undefined>();
  private readonly jobs = new Set<Promise<void>>();
  private readonly pump = new Pump(() => this.turn());

  constructor(
    readonly equipment: HostEquipment,
    private readonly bus: Bus,
    private readonly log: Logger,
  ) {}

  async start(pace: Pace): Promise<void> {
    const { hypervisor, stamps } = this.equipment;
    const adopted = await hypervisor.adopt((state) => this.give({ kind: 'changed', state }));
    const { facts, cpuMs } = hypervisor;
    const core = (this.core = new AgentCore(facts, randomUUID(), pace, await stamps.read(), adopted));
    this.meter = cpuMs && new LoadMeter(facts.name, () => core.metered(), cpuMs, this.bus);
    this.meter?.pump.nudge();
    this.pump.nudge();
  }

  give(input: AgentInput): void {
    if (input.kind === 'orders') this.tasks.set(input.body.deployment, input.body.task);
    this.inbox.push(input);
    this.pump.nudge();
  }

  /** Guests keep running, unless told otherwise. They then start again when the agent next has orders. */
  async close(guests: 'keep' | 'shut down'): Promise<void> {
    const { hypervisor } = this.equipment;
    await Promise.all([this.pump.stop(), this.meter?.pump.stop()]);
    if (guests === 'shut down') {
      await Promise.all(this.jobs);
      await stopAll(hypervisor);
      this.bus.publish({
        kind: 'heartbeat',
        body: { host: hypervisor.facts.name, facts: hypervisor.facts, leaving: true },
      });
    }
    await hypervisor.close();
  }

  private async turn(): Promise<number> {
    if (!this.core) return Infinity;
    const { stamps, jobs, notices } = this.core.decide(this.inbox.splice(0), Date.now());
    for (const [deployment, stamp] of stamps) this.unsaved.set(deployment, stamp);
    const fault = await this.saveStamps().then(() => null, messageOf);
    for (const job of jobs) {
      // With no stamp on disk nothing new is begun. Removing goes on, since that is what frees a full disk.
      if (fault === null || !('plan' in job) || job.action === 'watch') this.begin(job);
      else this.give({ kind: 'failed', job, error: `cannot record its orders: ${fault}` });
    }
    for (const notice of notices) this.bus.publish(notice);
    return this.core.wakeAt();
  }

  private async saveStamps(): Promise<void> {
    for (const [deployment, stamp] of this.unsaved) {
      await this.equipment.stamps.write(deployment, stamp);
      this.unsaved.delete(deployment);
    }
  }

  private begin(job: Job): void {
    const { hypervisor } = this.equipment;
    const deployment = 'plan' in job ? job.plan.deployment : this.core?.deploymentOf(job.id);
    const about = { deployment, task: this.tasks.get(deployment ?? '') };
    // A simulated host has its journal.
    const level = hypervisor.facts.accelerator === 'simulated' || job.action === 'watch' ? 'debug' : 'info';
    const work = perform(hypervisor, job)
      .then(
        (state) => {
          this.log[level](about, `${job.action} ${job.id}: done`);
          this.give({ kind: 'done', job, state });
        },
        (error: unknown) => {
          this.log.warn(about, `cannot ${job.action} ${job.id}: ${messageOf(error)}`);
          this.give({ kind: 'failed', job, error: messageOf(error).slice(0, 2000) });
        },
      )
      .finally(() => this.jobs.delete(work));
    this.jobs.add(work);
  }
}
