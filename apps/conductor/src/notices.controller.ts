import type { Body, Notice } from '@billet/contracts';
import { concerns } from '@billet/deployment';
import { OnNotice } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import { Deployments } from './deployments';

@Controller()
export class NoticesController {
  constructor(@Inject(Deployments) private readonly deployments: Deployments) {}

  @OnNotice('answer')
  answer(body: Body<'answer'>): void {
    this.deployments.find(body.deployment)?.give({ kind: 'answer', body });
  }

  @OnNotice('report')
  report(body: Body<'report'>): void {
    this.deployments.find(body.deployment)?.give({ kind: 'report', body });
  }

  @OnNotice('verdicts')
  verdicts(body: Body<'verdicts'>): void {
    this.deployments.find(body.deployment)?.give({ kind: 'verdicts', body });
  }

  @OnNotice('hello')
  hello(body: Body<'hello'>): void {
    this.broadcast({ kind: 'hello', body });
  }

  @OnNotice('hostVerdicts')
  hostVerdicts(body: Body<'hostVerdicts'>): void {
    this.broadcast({ kind: 'hostVerdicts', body });
  }

  @OnNotice('room')
  room(body: Body<'room'>): void {
    this.broadcast({ kind: 'room', body });
  }

  private broadcast(notice: Notice<'hello' | 'hostVerdicts' | 'room'>): void {
    for (const owner of this.deployments.all())
      if (owner.glimpse && concerns(notice, owner.glimpse)) owner.give(notice);
  }
}
