import { History, type ReplayJobs, Workers } from '@billet/workers';
import 'reflect-metadata';
import { Bus, type BusAddress, examineConnection } from '@billet/bus';
import { type Listen, VERSION } from '@billet/contracts';
import type { EventStore } from '@billet/event-store';
import type { DynamicModule, Provider, Type } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { MicroserviceOptions } from '@nestjs/microservices';
import type { Logger } from 'pino';
import { type Observable, throwError } from 'rxjs';
import { BusTransport, type TransportOptions } from './bus-transport';
import { AuditLog } from './commands/audit-log';
import { Proofs } from './commands/proofs';
import { connectPatiently } from './first-connection';
import { watchCertificates } from './monitoring/certificates';
import { Freeze } from './streams/freeze';
import { Metrics } from './monitoring/metrics';
import { serveProbes } from './monitoring/probes';
import { PulseThread } from './streams/pulse-thread';
import { Replicas } from './streams/replicas';
import { ReplicaController, StatusController } from './monitoring/status.controller';
import { losesStore } from './monitoring/store-watchdog';
import { BUS, HOSTS, LOG, STORE } from './tokens';
import { SelfChecks } from './monitoring/self-checks';

export interface ServiceOptions {
  readonly bus: BusAddress;
  readonly log: Logger;
  /** Where to serve metrics, liveness and readiness. */
  readonly listen?: Listen;
  /** Is given the service's metrics, for a process that serves those of several. */
  readonly onMetrics?: (metrics: Metrics) => void;
  /** The folder that has the scripts of worker threads. If absent, it is the one that this code runs from. */
  readonly bundle?: URL;
}

export interface RunningService {
  /** Resolves if the bus refuses the service for good, as when its credentials are revoked. */
  readonly rejected: Promise<Error>;
  /** Resolves if the service cannot reach the store, and has work that another replica could do. */
  readonly storeLost: Promise<void>;
  close(): Promise<void>;
}

interface Blueprint extends Pick<TransportOptions, 'hosts' | 'backoff'> {
  readonly service: string;
  readonly module: Type;
  /** Whether the service's replicas share their work through leases. */
  readonly shared?: boolean;
  readonly store?: EventStore;
  /** The certificate that the service itself shows, in PEM. */
  readonly certificate?: string | Buffer;
  /** What the module needs from outside, beyond what every service has. */
  readonly providers?: readonly Provider[];
}

/** Starts a Nest application with its own connection to the bus. */
export async function startService(
  options: ServiceOptions,
  { service, module, shared = false, store, certificate, providers = [], ...transport }: Blueprint,
): Promise<RunningService> {
  const log = options.log.child({ service });
  const bus = await connectPatiently(() => Bus.connect(options.bus, service, 'service'), log);
  const scriptOf = (name: string): URL => new URL(`${name}-worker.js`, options.bundle ?? import.meta.url);
  const replicas = new Replicas(service, bus, log, new PulseThread(scriptOf('pulse'), options.bus, log));
  const [metrics, selfChecks] = [new Metrics(), new SelfChecks()];
  options.onMetrics?.(metrics);
  let phase: 'starting' | 'ready' | 'stopping' = 'starting';
  const closers: (() => unknown)[] = [() => bus.close()];
  const close = async (): Promise<void> => {
    phase = 'stopping';
    for (const closer of closers.splice(0).reverse()) await closer();
  };
  selfChecks.add('bus', () => examineConnection(bus.connection));
  if (store) selfChecks.add('store', () => store.examine());
  metrics.gauge('billet_info', 'Always 1.', ['service', 'version'], () => [[{ service, version: VERSION }, 1]]);
  watchCertificates(metrics, { authority: options.bus.ca, [service]: certificate });
  if (shared)
    metrics.gauge('billet_replicas', 'Replicas that it shares work with.', [], () => [[{}, replicas.members.length]]);

  try {
    if (options.listen) {
      const probes = await serveProbes(options.listen, [metrics], async () =>
        phase === 'ready' ? selfChecks.whyNotReady() : [`it is ${phase}`],
      );
      closers.push(() => probes.close().closeAllConnections());
      log.info({ address: probes.address() }, 'serving metrics');
    }
    const given = new Map<symbol | Type | typeof Freeze, unknown>([
      [BUS, bus],
      [LOG, log],
      [HOSTS, transport.hosts ?? []],
      [Replicas, replicas],
      [Metrics, metrics],
      [SelfChecks, selfChecks],
    ]);
    if (store) given.set(STORE, store).set(Freeze, await Freeze.watch(store, log));
    const proofs = store && new Proofs(store);
    if (store) given.set(Proofs, proofs).set(AuditLog, new AuditLog(store, log));
    const workers = store && new Workers<ReplayJobs>(scriptOf(service), store);
    if (store && workers) given.set(Workers, workers).set(History, new History(store, workers));
    const root: DynamicModule = {
      module,
      controllers: shared ? [StatusController, ReplicaController] : [StatusController],
      providers: [...Array.from(given, ([provide, useValue]) => ({ provide, useValue })), ...providers],
    };
    const strategy = new BusTransport({ bus, log, replicas, metrics, selfChecks, proofs, ...transport });
    // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- Nest declares its options as a class
    const app = await NestFactory.createMicroservice<MicroserviceOptions>(root, {
      strategy,
      logger: false,
      abortOnError: false,
    });
    // Nest would turn every error into "Internal server error". The transport needs to see which kind it is.
    app.useGlobalFilters({ catch: (error: unknown): Observable<never> => throwError(() => error) });
    // The service finishes its work in hand, and saves its checkpoints, before the other replicas are told to take
    // over.
    closers.push(
      () => replicas.leave(),
      () => Promise.all([app.close(), workers?.close()]),
    );
    await app.listen();
    if (shared) await replicas.join();
    phase = 'ready';
    log.info({ replica: replicas.id, version: VERSION }, 'ready');
    const rejected = new Promise<Error>((resolve) => {
      void bus.connection.closed().then((error) => error && resolve(error));
    });
    const storeLost = new Promise<void>((resolve) => {
      const isOver = (): boolean => phase === 'stopping';
      if (store) void losesStore({ store, replicas, bus, isOver }).then((is) => is && resolve());
    });
    return { rejected, storeLost, close };
  } catch (error) {
    await close();
    throw error;
  }
}
