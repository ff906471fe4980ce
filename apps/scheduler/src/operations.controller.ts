import { type Bus, examineStreams, ParkedCommands, requireNotOvertaken } from '@billet/bus';
import type { Query, Reply } from '@billet/contracts';
import { type FleetHost, isAlarming } from '@billet/fleet';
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
    const ofHosts = (name: string, help: string, is: (host: FleetHost) => boolean): void =>
      metrics.gauge(`billet_host_${name}`, help, ['host', 'az'], () =>
        Array.from(fleet.currentState?.hosts.values() ?? [], (one) => [
          { host: one.name, az: one.facts.az },
          Number(is(one)),
        ]),
      );
    ofHosts('alarm', '1 for a host that is silent, and was neither drained nor forgotten.', isAlarming);
    ofHosts('disk_full', '1 for a host whose disk is full.', ({ facts }) => facts.diskFull === true);
    metrics.gauge('billet_drain_remaining', 'Claims that are left on the hosts of a running drain.', ['task'], () =>
      Array.from(fleet.currentState?.drains ?? [], ([task, { claims }]) => [{ task }, claims]),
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
