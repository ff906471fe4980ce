import { join } from 'node:path';
import type { AgentSettings } from '@billet/compute-agent';
import { bug, type CephSettings, imageName, MIGRATION_PORTS } from '@billet/contracts';
import {
  bestAccelerator,
  discoverCapacity,
  openSimulatedRack,
  QemuHypervisor,
  type QemuOptions,
  requirePrograms,
  StampFiles,
  stopAll,
  VM_OVERHEAD_MIB,
} from '@billet/hypervisor';
import type { SimulatedFleet } from '@billet/manifest';

export type AgentHost = AgentSettings['hosts'][number];

export const qemuHost = (options: QemuOptions): AgentHost => ({
  name: options.name,
  equip: (supplies) => ({
    hypervisor: new QemuHypervisor(options, supplies),
    stamps: new StampFiles(options.dataFolder),
  }),
});

const LOCAL_HOSTS = [
  ['h1', 'z1'],
  ['h2', 'z2'],
  ['h3', 'z1'],
] as const;

/** The local cluster's three hosts, in two zones. They divide this machine's memory and disk, and share its cores. */
export async function localHosts(home: string, ceph?: CephSettings): Promise<AgentHost[]> {
  await requirePrograms();
  const [{ cpu, ram, disk }, accelerator] = await Promise.all([discoverCapacity(home), bestAccelerator()]);
  const capacity = { cpu, ram: Math.floor(ram / LOCAL_HOSTS.length), disk: Math.floor(disk / LOCAL_HOSTS.length) };
  return LOCAL_HOSTS.map(([name, az]) =>
    qemuHost({
      name,
      az,
      capacity,
      vmOverhead: VM_OVERHEAD_MIB[accelerator],
      accelerator,
      networks: null,
      ceph,
      dataFolder: join(home, 'hosts', name),
      forwardAddress: '127.0.0.1',
      migration: { address: '127.0.0.1', ...MIGRATION_PORTS },
    }),
  );
}

/** An image that the fleet file does not describe boots at once, and is healthy. */
export async function simulatedHosts(
  dataFolder: string,
  fleet: SimulatedFleet,
): Promise<{ hosts: AgentHost[]; close: () => void }> {
  const guests = new Map(fleet.images.map(({ image, guest }) => [imageName(image), guest]));
  const rack = await openSimulatedRack(
    join(dataFolder, 'simulated'),
    fleet.hosts,
    (image) => guests.get(image) ?? { bootMs: 0, behaviour: 'healthy' },
  );
  return {
    hosts: rack.hosts.map((host) => ({ name: host.hypervisor.facts.name, equip: () => host })),
    close: () => rack.close(),
  };
}

/** Shuts down the guests of a host that has no agent. Returns how many were running. */
export async function shutDown({ equip }: AgentHost): Promise<number> {
  const nothing = (): never => bug('shutting down needs no supplies');
  const { hypervisor } = equip({ chunk: nothing, offerImage: nothing, disksOf: nothing, backups: nothing });
  const running = (await hypervisor.adopt(() => undefined)).filter(({ status }) => status === 'running');
  await stopAll(hypervisor);
  await hypervisor.close();
  return running.length;
}

/** Shuts down the guests of a local cluster whose agents are gone. */
export async function shutDownGuests(home: string, fleet: SimulatedFleet | null): Promise<void> {
  const { hosts, close } = fleet
    ? await simulatedHosts(home, fleet)
    : { hosts: await localHosts(home), close: () => undefined };
  await Promise.all(hosts.map(shutDown));
  close();
}
