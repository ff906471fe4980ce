import { type RunningService, type ServiceOptions, startService } from '@billet/service';
import { Module } from '@nestjs/common';
import { HealthController } from './health.controller';

@Module({ controllers: [HealthController] })
class HealthSignalModule {}

export const startHealthSignal = (options: ServiceOptions): Promise<RunningService> =>
  startService(options, { service: 'health-signal', module: HealthSignalModule, shared: true });
