import type { Body } from '@billet/contracts';
import { OnNotice } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import { FleetOwner } from './fleet-owner';

@Controller()
export class NoticesController {
  constructor(@Inject(FleetOwner) private readonly fleet: FleetOwner) {}

  @OnNotice('ask')
  ask(body: Body<'ask'>): void {
    this.fleet.give({ kind: 'ask', body });
  }

  @OnNotice('hostVerdicts')
  hostVerdicts(body: Body<'hostVerdicts'>): void {
    this.fleet.give({ kind: 'hostVerdicts', body });
  }

  @OnNotice('drainStatus')
  drainStatus(body: Body<'drainStatus'>): void {
    this.fleet.give({ kind: 'drainStatus', body });
  }

  @OnNotice('diskReport')
  diskReport(body: Body<'diskReport'>): void {
    this.fleet.give({ kind: 'diskReport', body });
  }

  @OnNotice('poolsClosed')
  poolsClosed(body: Body<'poolsClosed'>): void {
    this.fleet.give({ kind: 'poolsClosed', body });
  }

  @OnNotice('diskDeleted')
  diskDeleted(body: Body<'diskDeleted'>): void {
    this.fleet.give({ kind: 'diskDeleted', body });
  }
}
