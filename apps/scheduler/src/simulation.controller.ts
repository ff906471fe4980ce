import { type Bus, Unanswered } from '@billet/bus';
import { NotFound, type Query, Refused, type Reply } from '@billet/contracts';
import { BUS, OnQuery } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';

const ANSWER_MS = 10_000;

/** Passes an operator's simulated fault on to the host's agent. A real host is never asked. */
@Controller()
export class SimulationController {
  constructor(@Inject(BUS) private readonly bus: Bus) {}

  @OnQuery('simulate')
  async simulate(fault: Query<'simulate'>): Promise<Reply<'simulate'>> {
    const host = (await this.bus.ask('hosts', {})).find(({ name }) => name === fault.host);
    if (!host) throw new NotFound(`There is no host ${fault.host}. "billet hosts" lists them.`);
    if (host.accelerator !== 'simulated')
      throw new Refused(`${host.name} is a real host. Faults can be simulated only on a simulated one.`);
    return this.bus.ask('simulateOnHost', fault, ANSWER_MS).catch((error: unknown) => {
      if (!(error instanceof Unanswered)) throw error;
      throw new Refused(`The agent that simulates ${host.name} does not answer. It is not running, or is too old.`);
    });
  }
}
