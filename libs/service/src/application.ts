import 'reflect-metadata';
import { Bus, type BusAddress } from '@billet/bus';
import type { DynamicModule, Provider, Type } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { MicroserviceOptions } from '@nestjs/microservices';
import { destination, type Logger, pino } from 'pino';
import { type Observable, throwError } from 'rxjs';
import { BusTransport, type TransportOptions } from './bus-transport';

export const BUS = Symbol('bus');
export const STORE = Symbol('store');
export const LOG = Symbol('log');

export interface ServiceOptions {
  readonly bus: BusAddress;
  readonly log: Logger;
}

export interface RunningService {
  close(): Promise<void>;
}

interface Blueprint extends Pick<TransportOptions, 'service' | 'hosts' | 'backoff'> {
  readonly module: Type;
  /** What the module needs from outside, beyond the bus and the log. */
  readonly providers?: readonly Provider[];
}

/** JSON lines, to a file or else to standard error. */
export const createLog = (file?: string): Logger =>
  pino(
    { base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
    destination({ dest: file ?? 2, sync: true, mode: 0o600 }),
  );

/** Starts a Nest application with its own connection to the bus. */
export async function startService(
  options: ServiceOptions,
  { module, providers = [], ...transport }: Blueprint,
): Promise<RunningService> {
  const log = options.log.child({ service: transport.service });
  const bus = await Bus.connect(options.bus, transport.service, 'service');
  try {
    const root: DynamicModule = {
      module,
      providers: [{ provide: BUS, useValue: bus }, { provide: LOG, useValue: log }, ...providers],
    };
    const strategy = new BusTransport({ bus, log, ...transport });
    // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- Nest declares its options as a class
    const app = await NestFactory.createMicroservice<MicroserviceOptions>(root, {
      strategy,
      logger: false,
      abortOnError: false,
    });
    // Nest would turn every error into "Internal server error". The transport needs to see which kind it is.
    app.useGlobalFilters({ catch: (error: unknown): Observable<never> => throwError(() => error) });
    await app.listen();
    log.info('ready');
    return { close: () => app.close().finally(() => bus.close()) };
  } catch (error) {
    await bus.close();
    throw error;
  }
}
