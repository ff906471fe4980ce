import { type RunningService, type ServiceOptions, startService } from '@billet/service';
import { Module } from '@nestjs/common';
import { MultiStepRoutes } from './multi-step-routes';
import { EventStreams } from './event-streams';
import { Authenticator } from './authenticator';
import { HttpServer } from './http-server';
import { Oidc } from './oidc';
import { API_SETTINGS, type ApiSettings, BUS_ADDRESS, LISTENING } from './settings';
import { Tasks } from './tasks';

export type { ApiSettings };

@Module({ providers: [Authenticator, Oidc, Tasks, MultiStepRoutes, EventStreams, HttpServer] })
class ApiModule {}

export async function startApi(
  options: ServiceOptions,
  settings: ApiSettings,
): Promise<RunningService & { url: string }> {
  const listening = { url: '' };
  const service = await startService(options, {
    service: 'api',
    module: ApiModule,
    certificate: settings.tls,
    providers: [
      { provide: API_SETTINGS, useValue: settings },
      { provide: BUS_ADDRESS, useValue: options.bus },
      { provide: LISTENING, useValue: listening },
    ],
  });
  return { ...service, ...listening };
}
