import { type RunningService, type ServiceOptions, startService } from '@billet/service';
import { Module } from '@nestjs/common';
import { BALANCER_SETTINGS, BalancerController, type BalancerSettings } from './balancer.controller';

export type { BalancerSettings };

@Module({ controllers: [BalancerController] })
class BalancerModule {}

export const startBalancer = (options: ServiceOptions, settings: BalancerSettings): Promise<RunningService> =>
  startService(options, {
    service: 'balancer',
    module: BalancerModule,
    providers: [{ provide: BALANCER_SETTINGS, useValue: settings }],
  });
