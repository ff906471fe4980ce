import pLimit from 'p-limit';
import { type Bus, Unanswered } from '@billet/bus';
import { NotFound, type Query, Refused, type Reply } from '@billet/contracts';
import { BUS, OnQuery } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';

const ANSWER_MS = 10_000;

const unansweredBy =
  (host: string) =>
  (error: unknown): never => {
    if (!(error instanceof Unanswered)) throw error;
    throw new Refused(`The agent that simulates ${host} does not answer. It is not running, or is too old.`);
  };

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
    return this.bus.ask('simulateOnHost', fault, ANSWER_MS).catch(unansweredBy(host.name));
  }

  /** Every simulated host is told, since any of them may get a VM of the group later. */
  @OnQuery('simulateLoad')
  async load(load: Query<'simulateLoad'>): Promise<Reply<'simulateLoad'>> {
    const { deployment, group, cpu, ram } = load;
    if (cpu === undefined && ram === undefined) throw new Refused('Give a share of CPU, of memory, or of both.');
    const hosts = (await this.bus.ask('hosts', {})).filter(({ accelerator }) => accelerator === 'simulated');
    if (hosts.length === 0) throw new Refused('Load can be simulated only on simulated hosts, and there are none.');
    const [view] = await this.bus.ask('deployments', { deployment });
    if (!view?.groups.includes(group)) throw new NotFound(`${deployment} has no group ${group}.`);
    await pLimit(64).map(hosts, ({ name: host, state }) =>
      this.bus
        .ask('simulateLoadOnHost', { host, load }, ANSWER_MS)
        .catch(state === 'silent' ? () => undefined : unansweredBy(host)),
    );
    return load;
  }
}
