import { lookup } from 'node:dns/promises';
import { hostname as ownName, networkInterfaces } from 'node:os';
import { dirname, resolve } from 'node:path';
import { readSource } from '@billet/client';
import {
  type CephSettings,
  type Listen,
  type MigrationPorts,
  problemText,
  Refused,
  type Size,
} from '@billet/contracts';
import {
  type Accelerator,
  bestAccelerator,
  bridgesHere,
  discoverCapacity,
  type BlockedAddress,
  requirePrograms,
  runsGuests,
  VM_OVERHEAD_MIB,
} from '@billet/hypervisor';
import { dataFolderIn, loadDocument, readAgentFile } from '@billet/manifest';
import type { Logger } from '@billet/service';
import { type AgentHost, qemuHost, shutDown, simulatedHosts } from './hosts';
import { holdFolder } from './processes';
import { checkedCeph, readFleet } from './settings';

/* Builds an agent's host from its flags or its file. */

export interface AgentOptions extends Partial<Size> {
  readonly name: string;
  readonly az: string;
  readonly networks?: string[];
  readonly bridges?: ReadonlyMap<string, string>;
  readonly accelerator?: Accelerator;
  readonly cpuModel?: string;
  readonly forwardAddress: string;
  readonly migration?: MigrationPorts;
  readonly ceph?: CephSettings;
}

export interface AgentRequest {
  readonly data: string;
  readonly host: AgentOptions | { readonly simulate: string };
  readonly credentials?: string;
  readonly listen?: Listen;
}

export type AgentSource = AgentRequest | ({ readonly config: string } & Pick<AgentRequest, 'credentials' | 'listen'>);

const hasKvm = async (): Promise<boolean> => (await bestAccelerator()) === 'kvm';

export async function agentFrom(source: AgentSource, log: Logger): Promise<AgentRequest> {
  if (!('config' in source)) return source;
  await requirePrograms();
  const document = loadDocument({ file: await readSource(source.config) });
  const { data, credentials, listen, warnings, ...host } = await readAgentFile(document, {
    bridges: bridgesHere,
    addresses: () => Object.values(networkInterfaces()).flatMap((all = []) => all.map(({ address }) => address)),
    hasKvm,
    runsCpuModel: runsGuests,
  });
  for (const warning of warnings) log.warn(problemText(warning));
  const beside = (path: string): string => resolve(dirname(source.config), path);
  return {
    host: { ...host, ceph: host.ceph && { ...host.ceph, config: beside(host.ceph.config) } },
    data: beside(data),
    credentials: credentials === undefined ? source.credentials : beside(credentials),
    listen: listen ?? source.listen,
  };
}

/**
 * Resolves the addresses that guests must not reach. A name that does not resolve now is one that the agent cannot
 * reach either.
 */
async function blockedAddressesAt(places: readonly string[], log: Logger): Promise<BlockedAddress[]> {
  const addresses = places.map(async (place) => {
    const { hostname, port } = new URL(place.includes('://') ? place : `nats://${place}`);
    const found = await lookup(hostname, { all: true, family: 4 }).catch(() => []);
    if (found.length === 0) log.warn(`${hostname} has no IPv4 address, so guests are not kept from it`);
    return found.map(({ address }) => ({ ip: address, port: Number(port || 4222) }));
  });
  return (await Promise.all(addresses)).flat();
}

/** `offLimits` are the bus and the store, as URLs or HOST:PORT. */
export async function hostsFor(
  { data, host }: AgentRequest,
  offLimits: readonly string[],
  log: Logger,
): Promise<AgentHost[]> {
  const dataFolder = resolve(data);
  const found = await discoverCapacity(dataFolder);
  await holdFolder(dataFolder, 'agent');
  if ('simulate' in host) return (await simulatedHosts(dataFolder, await readFleet(host.simulate))).hosts;
  await requirePrograms();
  if (host.accelerator === 'kvm' && !(await hasKvm()))
    throw new Refused("KVM cannot run guests on this host. Check /dev/kvm, and this user's right to it.");
  const {
    name,
    az,
    forwardAddress,
    bridges,
    networks = null,
    cpu = found.cpu,
    ram = found.ram,
    disk = found.disk,
  } = host;
  const accelerator = host.accelerator ?? (await bestAccelerator());
  if (accelerator === 'tcg' && host.accelerator === undefined)
    log.warn('KVM cannot run guests here, so they run under software emulation, which is many times slower');
  const wiring = {
    forwardAddress,
    bridges,
    migration: host.migration,
    ceph: await checkedCeph(host.ceph),
    offLimits: await blockedAddressesAt(offLimits, log),
  };
  // Memory that an operator has stated is offered exactly.
  const room = {
    capacity: { cpu, ram, disk },
    vmOverhead: host.ram === undefined ? VM_OVERHEAD_MIB[accelerator] : undefined,
  };
  return [qemuHost({ name, az, networks, dataFolder, accelerator, cpuModel: host.cpuModel, ...room, ...wiring })];
}

/** Shuts down the guests of a host whose agent has stopped. They start again once the agent has its orders. */
export async function stopGuests(config: string): Promise<number> {
  const dataFolder = resolve(dirname(config), dataFolderIn(loadDocument({ file: await readSource(config) })));
  const capacity = await discoverCapacity(dataFolder);
  await holdFolder(dataFolder, 'agent');
  const unused = { name: ownName(), az: '', networks: null, accelerator: 'tcg', forwardAddress: '127.0.0.1' } as const;
  return shutDown(qemuHost({ ...unused, capacity, dataFolder }));
}
