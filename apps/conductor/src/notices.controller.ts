import type { Body } from '@billet/contracts';
import { type Broadcast, concerns } from '@billet/deployment';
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

  @OnNotice('load')
  load(body: Body<'load'>): void {
    this.deployments.find(body.deployment)?.give({ kind: 'load', body });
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

  @OnNotice('bulletin')
  bulletin(body: Body<'bulletin'>): void {
    this.broadcast({ kind: 'bulletin', body });
  }

  @OnNotice('balancerHello')
  balancerHello(body: Body<'balancerHello'>): void {
    this.broadcast({ kind: 'balancerHello', body });
  }

  @OnNotice('applied')
  applied(body: Body<'applied'>): void {
    this.deployments.find(body.deployment)?.give({ kind: 'applied', body });
  }

  private broadcast(notice: Broadcast): void {
    for (const owner of this.deployments.all())
      if (owner.glimpse && concerns(notice, owner.glimpse)) owner.give(notice);
  }
}
