import type { Bus } from '@billet/bus';
import { type Body, PACE } from '@billet/contracts';
import { HealthCore, type HealthInput } from '@billet/health';
import { BUS, OnNotice, WorkLoop, Replicas } from '@billet/service';
import { Controller, Inject, type OnModuleDestroy } from '@nestjs/common';

@Controller()
export class HealthController implements OnModuleDestroy {
  private readonly core = new HealthCore(PACE, (host) => this.replicas.owns(host));
  private readonly inbox: HealthInput[] = [];
  private readonly loop = new WorkLoop(() => {
    for (const notice of this.core.decide(this.inbox.splice(0), Date.now()).notices) this.bus.publish(notice);
    return this.core.wakeAt();
  });

  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(Replicas) private readonly replicas: Replicas,
  ) {
    replicas.onChange(() => bus.publish({ kind: 'resendWanted', body: {} }));
  }

  @OnNotice('heartbeat', 'host')
  heartbeat(body: Body<'heartbeat'>): void {
    this.give({ kind: 'heartbeat', body });
  }

  @OnNotice('report', 'host')
  report(body: Body<'report'>): void {
    this.give({ kind: 'report', body });
  }

  @OnNotice('reportChanges', 'host')
  reportChanges(body: Body<'reportChanges'>): void {
    this.give({ kind: 'reportChanges', body });
  }

  @OnNotice('roll')
  roll(body: Body<'roll'>): void {
    this.give({ kind: 'roll', body });
  }

  @OnNotice('verdictsRecorded')
  verdictsRecorded(body: Body<'verdictsRecorded'>): void {
    this.give({ kind: 'verdictsRecorded', body });
  }

  onModuleDestroy(): Promise<void> {
    return this.loop.stop();
  }

  private give(input: HealthInput): void {
    this.inbox.push(input);
    this.loop.nudge();
  }
}
