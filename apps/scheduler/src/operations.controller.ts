import { type Bus, examineStreams, ParkedCommands, requireNotOvertaken } from '@billet/bus';
import type { Query, Reply } from '@billet/contracts';
import { BUS, examineFaults, Freeze, LOG, type Logger, Metrics, OnQuery, SelfChecks } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import { FleetOwner } from './fleet-owner';

/** Answers for what belongs to the fleet as a whole: its hosts, and the bus's streams. */
@Controller()
export class OperationsController {
  private readonly parked: ParkedCommands;

  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(LOG) private readonly log: Logger,
    @Inject(SelfChecks) selfChecks: SelfChecks,
    @Inject(Metrics) metrics: Metrics,
    @Inject(Freeze) freeze: Freeze,
    @Inject(FleetOwner) fleet: FleetOwner,
  ) {
    const { connection } = bus;
    this.parked = new ParkedCommands(connection);
    selfChecks.add('bus', () => examineStreams(connection));
    selfChecks.add('store', () => Promise.resolve(examineFaults([fleet])), 'part');
    selfChecks.add('restore', () =>
      Promise.resolve(
        freeze.restoreState.frozen
          ? [{ check: 'restore', level: 'warn', text: 'frozen until "billet confirm-restore"' }]
          : [],
      ),
    );
    metrics.gauge('billet_hosts', 'Hosts, from the leading scheduler.', ['az', 'state'], () =>
      Array.from(fleet.currentState?.hosts.values() ?? [], ({ facts: { az }, silent, cordoned, fate }) => [
        { az, state: fate ?? (silent ? 'silent' : cordoned ? 'cordoned' : 'up') },
        1,
      ]),
    );
  }

  @OnQuery('parked')
  list({ limit }: Query<'parked'>): Promise<Reply<'parked'>> {
    return this.parked.list(limit);
  }

  @OnQuery('settleParked')
  async settle({ number, action }: Query<'settleParked'>): Promise<Reply<'settleParked'>> {
    // The consumer checks again when the command's turn comes. This check is the one that the operator hears of.
    const view = await this.parked.settle(number, action, (command, sentAt) =>
      requireNotOvertaken(this.bus, command, sentAt),
    );
    this.log.info({ task: view.id, action }, `parked command ${number} is settled`);
    return view;
  }
}
