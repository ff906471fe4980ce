import { BalancerCore } from '@billet/balancing';
import type { Bus } from '@billet/bus';
import { type Body, messageOf, PACE } from '@billet/contracts';
import { HaProxy, type HaProxyOptions } from '@billet/haproxy';
import { BUS, LOG, type Logger, OnNotice, WorkLoop } from '@billet/service';
import { Controller, Inject, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';

export const BALANCER_SETTINGS = Symbol('balancer settings');

export interface BalancerSettings extends HaProxyOptions {
  readonly name: string;
}

/** How often HAProxy is read. One that has restarted has no servers until the next time. */
const LOOK_MS = 200;

@Controller()
export class BalancerController implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly core: BalancerCore;
  private readonly proxy: HaProxy;
  private readonly loop = new WorkLoop(() => this.step());
  private fault: string | null = null;
  private logged = 'in reach';

  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(LOG) private readonly log: Logger,
    @Inject(BALANCER_SETTINGS) settings: BalancerSettings,
  ) {
    this.core = new BalancerCore(settings.name, PACE);
    this.proxy = new HaProxy(settings);
  }

  @OnNotice('endpoints')
  endpoints(body: Body<'endpoints'>): void {
    this.core.take(body);
    this.loop.nudge();
  }

  onApplicationBootstrap(): void {
    this.loop.nudge();
  }

  onModuleDestroy(): Promise<void> {
    return this.loop.stop();
  }

  private async step(): Promise<number> {
    const began = Date.now();
    const sight = await this.proxy.look().catch((error: unknown) => {
      this.fault = messageOf(error);
      return 'blind' as const;
    });
    const { changes, notices } = this.core.decide(sight, this.fault, Date.now());
    for (const notice of notices) this.bus.publish(notice);
    if (sight !== 'blind') this.fault = await this.proxy.apply(changes).then(() => null, messageOf);
    const condition = this.fault ?? (sight === 'down' ? 'not running' : 'in reach');
    if (condition !== this.logged) this.log.warn(`HAProxy: ${(this.logged = condition)}`);
    const moved = changes.add.length + changes.enable.length + changes.disable.length > 0;
    // A large proxy is read less often, so that reading never takes most of its time.
    return moved && this.fault === null ? 0 : Date.now() + Math.max(LOOK_MS, Math.min(4 * (Date.now() - began), 2000));
  }
}
