import { resolve } from 'node:path';
import type { BalancerSettings } from '@billet/balancer';
import { findBus, readSource } from '@billet/client';
import { Refused, type Size } from '@billet/contracts';
import { openStore } from '@billet/event-store';
import { type Accelerator, bestAccelerator, discoverCapacity, requirePrograms, runsGuests } from '@billet/hypervisor';
import { loadDocument, readFleetFile } from '@billet/manifest';
import { createLog, type RunningService, type ServiceOptions } from '@billet/service';
import { type AgentHost, qemuHost, simulatedHosts } from './hosts';
import { holdFolder, untilSignalled } from './processes';

export interface AgentOptions extends Partial<Size> {
  readonly name: string;
  readonly az: string;
  readonly networks?: string[];
  readonly accelerator?: Accelerator;
  readonly forwardAddress: string;
}

export type ServeRequest =
  | {
      readonly service: 'conductor' | 'scheduler';
      readonly store: string;
      readonly simulate?: string;
      readonly fenceCommand?: string;
    }
  | { readonly service: 'health-signal' }
  | ({ readonly service: 'balancer' } & BalancerSettings)
  | {
      readonly service: 'compute-agent';
      readonly data: string;
      readonly host: AgentOptions | { readonly simulate: string };
    };

const fleetIn = async (path: string): Promise<ReturnType<typeof readFleetFile>> =>
  readFleetFile(loadDocument({ file: await readSource(path) }));

async function realHost(dataFolder: string, found: Size, options: AgentOptions): Promise<AgentHost> {
  await requirePrograms();
  if (options.accelerator === 'kvm' && !(await runsGuests('kvm')))
    throw new Refused("KVM cannot run guests on this host. Check /dev/kvm, and this user's right to it.");
  const { name, az, forwardAddress, networks = null, cpu = found.cpu, ram = found.ram, disk = found.disk } = options;
  const accelerator = options.accelerator ?? (await bestAccelerator());
  return qemuHost({ name, az, networks, dataFolder, forwardAddress, accelerator, capacity: { cpu, ram, disk } });
}

async function start(request: ServeRequest, options: ServiceOptions): Promise<RunningService> {
  if (request.service === 'health-signal') return (await import('@billet/health-signal')).startHealthSignal(options);
  if (request.service === 'balancer') return (await import('@billet/balancer')).startBalancer(options, request);
  if (request.service === 'compute-agent') {
    const data = resolve(request.data);
    const found = await discoverCapacity(data);
    await holdFolder(data, 'agent');
    const { host } = request;
    const hosts =
      'simulate' in host
        ? (await simulatedHosts(data, await fleetIn(host.simulate))).hosts
        : [await realHost(data, found, host)];
    return (await import('@billet/compute-agent')).startComputeAgent(options, { hosts, guestsOnExit: 'keep' });
  }
  const presets =
    request.simulate === undefined ? [] : (await fleetIn(request.simulate)).images.map(({ image }) => image);
  const store = await openStore(request.store);
  const service = await (request.service === 'conductor'
    ? (await import('@billet/conductor')).startConductor(options, store)
    : (await import('@billet/scheduler')).startScheduler(options, store, presets, request.fenceCommand || null));
  return { close: () => service.close().finally(() => store.close()) };
}

/** Runs one service of a fleet until the process is told to end. */
export async function serve(request: ServeRequest): Promise<void> {
  const signalled = untilSignalled();
  const service = await start(request, { bus: findBus(), log: createLog() });
  await signalled;
  await service.close();
}
