import { setFlagsFromString } from 'node:v8';
import type { BalancerSettings } from '@billet/balancer';
import { findBus, readCredentials } from '@billet/client';
import { type CephSettings, type Credentials, type Listen, Refused, type Role } from '@billet/contracts';
import { openStore, withEncryption } from '@billet/event-store';
import { connectPatiently, createLog, type RunningService, type ServiceOptions } from '@billet/service';
import { type AgentRequest, type AgentSource, agentFrom, hostsFor } from './agent';
import { type ApiRequest, apiSettings } from './api';
import { requireStoresKey, serviceKeyFile } from './encryption';
import { untilSignalled } from './processes';
import { checkedCeph, checkedKey, readFleet } from './settings';
import { storeOf } from './stores';

type Service =
  | {
      readonly service: 'conductor' | 'scheduler';
      /** The store's location. If absent, the credentials name it. */
      readonly store?: string;
      readonly simulate?: string;
      readonly fenceCommand?: string;
      readonly backupKey?: string;
      readonly storeKey?: string;
      readonly ceph?: CephSettings;
    }
  | { readonly service: 'health-signal' }
  | ({ readonly service: 'api' } & ApiRequest)
  | ({ readonly service: 'balancer' } & BalancerSettings);

interface Common {
  readonly credentials?: string;
  readonly listen?: Listen;
  readonly logLevel?: string;
}

export type ServeRequest = Common & (Service | ({ readonly service: 'compute-agent' } & AgentSource));
type Resolved = Common & (Service | ({ readonly service: 'compute-agent' } & AgentRequest));

/**
 * Refuses credentials of another role or name. The service would run with them, and the bus would drop all that it
 * sends.
 */
function requireFitting({ role, name }: Credentials, request: Resolved): void {
  const own: [Role, string] | null =
    request.service === 'balancer'
      ? ['balancer', request.name]
      : request.service === 'compute-agent' && 'name' in request.host
        ? ['host', request.host.name]
        : null;
  if (role === 'service' || (role === own?.[0] && name === own[1])) return;
  const wanted = own ? `the ${own.join(' ')}` : 'a service';
  throw new Refused(`${request.credentials ?? ''} is for the ${role} ${name}. This needs credentials for ${wanted}.`);
}

async function start(request: Resolved, options: ServiceOptions, credentials?: Credentials): Promise<RunningService> {
  if (request.service === 'health-signal') return (await import('@billet/health-signal')).startHealthSignal(options);
  if (request.service === 'api') return (await import('@billet/api')).startApi(options, await apiSettings(request));
  if (request.service === 'balancer') return (await import('@billet/balancer')).startBalancer(options, request);
  if (request.service === 'compute-agent') {
    const hosts = await hostsFor(
      request,
      [...options.bus.url.split(','), ...(credentials?.offLimits ?? [])],
      options.log,
    );
    return (await import('@billet/compute-agent')).startComputeAgent(options, { hosts, guestsOnExit: 'keep' });
  }
  const presets =
    request.simulate === undefined ? [] : (await readFleet(request.simulate)).images.map(({ image }) => image);
  const { location, ca } = storeOf(request.store, credentials) ?? {};
  if (location === undefined) throw new Refused(`${request.service} needs --store: its credentials name none.`);
  const storage = {
    simulated: request.simulate !== undefined,
    backupKey: await checkedKey(request.service === 'scheduler' ? request.backupKey : undefined),
    ceph: await checkedCeph(request.service === 'scheduler' ? request.ceph : undefined),
  };
  const stored = await connectPatiently(() => openStore(location, ca), options.log);
  const keyFile = serviceKeyFile(request.storeKey, request.credentials);
  await requireStoresKey(stored, keyFile);
  const store = await withEncryption(stored, keyFile);
  const service = await (request.service === 'conductor'
    ? (await import('@billet/conductor')).startConductor(options, store)
    : (await import('@billet/scheduler')).startScheduler(
        options,
        store,
        presets,
        request.fenceCommand || null,
        storage,
      ));
  return { ...service, close: () => service.close().finally(() => store.close()) };
}

/** Runs one service of a fleet until the process is told to end. */
export async function serve(asked: ServeRequest): Promise<void> {
  // With memory to spare, V8 lets a heap grow to four times what is live before it collects.
  setFlagsFromString('--heap-growing-percent=30');
  const signalled = untilSignalled();
  const log = createLog(undefined, asked.logLevel);
  const request: Resolved = asked.service === 'compute-agent' ? { ...asked, ...(await agentFrom(asked, log)) } : asked;
  const credentials = request.credentials ? readCredentials(request.credentials) : undefined;
  if (credentials) requireFitting(credentials, request);
  const service = await start(
    request,
    { bus: { ...findBus(credentials), seedFile: request.credentials }, log, listen: request.listen },
    credentials,
  );
  // The service ends without closing in good order, since that would wait for the store.
  const storeLost = service.storeLost.then(() => {
    throw new Refused('This replica cannot reach the store, and another can. It ends, so that its work moves there.');
  });
  const rejected = await Promise.race([signalled, service.rejected, storeLost]);
  await service.close();
  if (rejected) throw new Refused(`The bus has turned this service away: ${rejected.message}`);
  log.info({ service: request.service }, 'stopped');
}
