import { type HostFacts, messageOf, type Notice, type Pace, type Stamp } from '@billet/contracts';
import { AgentCore, type AgentInput, type AgentOutcome, type Job, type SimulatedMachine } from '@billet/host';
import { Actor } from './actor';
import type { Clock } from './clock';

/** The real agent's logic over a simulated machine. The machine and the stamps outlive the agent. */
export class SimulatedHost {
  readonly agent: Actor<AgentInput, AgentOutcome, AgentCore>;
  private readonly stamps = new Map<string, Stamp>();
  private runs = 0;
  private bootAlarm = Infinity;

  constructor(
    readonly facts: HostFacts,
    readonly machine: SimulatedMachine,
    private readonly clock: Clock,
    private readonly pace: Pace,
    send: (notice: Notice) => void,
  ) {
    this.agent = new Actor(clock, this.newCore(), ({ stamps, jobs, notices }: AgentOutcome) => {
      for (const [deployment, stamp] of stamps) this.stamps.set(deployment, stamp);
      for (const job of jobs) this.perform(job);
      notices.forEach(send);
      this.watchBoots();
    });
  }

  restartAgent(): void {
    this.agent.kill();
    this.agent.revive(this.newCore());
  }

  crashVm(id: string): void {
    const state = this.machine.crash(id, this.clock.now);
    if (state) this.agent.give({ kind: 'changed', state });
  }

  private newCore(): AgentCore {
    return new AgentCore(this.facts, `run-${++this.runs}`, this.pace, this.stamps, this.machine.inventory());
  }

  private perform(job: Job): void {
    try {
      this.agent.give({ kind: 'done', job, state: this.machine.perform(job, this.clock.now) });
    } catch (error) {
      this.agent.give({ kind: 'failed', job, error: messageOf(error) });
    }
  }

  private watchBoots(): void {
    const at = this.machine.wakeAt();
    if (at >= this.bootAlarm) return;
    this.bootAlarm = at;
    this.clock.at(at, () => {
      this.bootAlarm = Infinity;
      for (const state of this.machine.advance(this.clock.now)) this.agent.give({ kind: 'changed', state });
      this.watchBoots();
    });
  }
}
