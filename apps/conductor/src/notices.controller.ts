import type { Bus } from '@billet/bus';
import type { Body } from '@billet/contracts';
import { type Broadcast, concerns, ordersToRemove } from '@billet/deployment';
import { BUS, Freeze, OnNotice } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import { Deployments } from './deployments';

@Controller()
export class NoticesController {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(Deployments) private readonly deployments: Deployments,
    @Inject(Freeze) private readonly freeze: Freeze,
  ) {}

  @OnNotice('answer', 'deployment')
  answer(body: Body<'answer'>): void {
    this.deployments.find(body.deployment)?.give({ kind: 'answer', body });
  }

  @OnNotice('report', 'deployment')
  async report(body: Body<'report'>): Promise<void> {
    const owner = this.deployments.find(body.deployment);
    if (owner) owner.give({ kind: 'report', body });
    else if (body.vms.length > 0) {
      await this.takeUnknown(body.deployment, body.host);
      // A deleted deployment's owner has now been opened, and removes the strays.
      this.deployments.find(body.deployment)?.give({ kind: 'report', body });
    }
  }

  @OnNotice('reportChanges', 'deployment')
  reportChanges(body: Body<'reportChanges'>): void {
    this.deployments.find(body.deployment)?.give({ kind: 'reportChanges', body });
  }

  @OnNotice('resendWanted')
  resendWanted(body: Body<'resendWanted'>): void {
    this.broadcast({ kind: 'resendWanted', body });
  }

  @OnNotice('verdicts', 'deployment')
  verdicts(body: Body<'verdicts'>): void {
    this.deployments.find(body.deployment)?.give({ kind: 'verdicts', body });
  }

  @OnNotice('load', 'deployment')
  load(body: Body<'load'>): void {
    this.deployments.find(body.deployment)?.give({ kind: 'load', body });
  }

  @OnNotice('hello')
  async hello(body: Body<'hello'>): Promise<void> {
    this.broadcast({ kind: 'hello', body });
    for (const deployment of body.deployments) await this.takeUnknown(deployment, body.host);
  }

  @OnNotice('hostVerdicts')
  hostVerdicts(body: Body<'hostVerdicts'>): void {
    this.broadcast({ kind: 'hostVerdicts', body });
    if (body.heard.length > 0) this.deployments.lookForUnknown();
  }

  @OnNotice('room')
  room(body: Body<'room'>): void {
    this.broadcast({ kind: 'room', body });
  }

  @OnNotice('bulletin')
  bulletin(body: Body<'bulletin'>): void {
    for (const name of body.drains.flatMap(({ deployments }) => deployments)) this.deployments.wake(name);
    this.broadcast({ kind: 'bulletin', body });
  }

  @OnNotice('balancerHello')
  balancerHello(body: Body<'balancerHello'>): void {
    for (const name of body.deployments ?? []) this.deployments.wake(name)?.give({ kind: 'balancerHello', body });
    this.broadcast({ kind: 'balancerHello', body });
  }

  @OnNotice('applied', 'deployment')
  applied(body: Body<'applied'>): void {
    this.deployments.find(body.deployment)?.give({ kind: 'applied', body });
  }

  private async takeUnknown(deployment: string, host: string): Promise<void> {
    if (this.freeze.restoreState.epoch > 0) return this.removeIfUnknown(deployment, host);
    if (!(await this.deployments.lookUp(deployment))) this.deployments.unknown.reported(deployment, host);
  }

  /**
   * Removes an unknown deployment's VMs from a host that was away when a restore was confirmed. Without a restore
   * nothing is removed, since the store may be the wrong one.
   */
  private async removeIfUnknown(deployment: string, host: string): Promise<void> {
    const { epoch, frozen } = this.freeze.restoreState;
    if (epoch === 0 || frozen || (await this.deployments.lookUp(deployment))) return;
    for (const notice of ordersToRemove(epoch, deployment, host)) this.bus.publish(notice);
  }

  private broadcast(notice: Broadcast): void {
    for (const owner of this.deployments.all())
      if (owner.currentState && concerns(notice, owner.currentState)) owner.give(notice);
  }
}
