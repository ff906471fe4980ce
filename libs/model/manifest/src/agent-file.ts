import {
  bridgeSchema,
  CEPH_USERS,
  type CephSettings,
  ipSchema,
  type Listen,
  MIGRATION_PORTS,
  type MigrationPorts,
  parseListen,
  parsePortRange,
  PORT_RANGE,
  type Problem,
  type Size,
} from '@billet/contracts';
import type { Document } from './document/document';
import { cores, field, label, listOrOne, maybe, mebibytes, name, oneOf, or, pairs } from './schema/fields';
import { section } from './schema/sections';
import { Reader } from './schema/reader';

const path = field('a path', (value) => value.trim() || undefined);

/** A model's name, and any of QEMU's flags for it after commas. */
const CPU_MODEL = /^\w[\w.-]*(,[\w.=+-]+)*$/;

const ipv4 = field('an IPv4 address', (value) => ipSchema.safeParse(value.trim()).data);

const agentFileSchema = section({
  name,
  zone: label,
  data: path,
  credentials: maybe(path),
  bridges: or(pairs, []),
  networks: or(listOrOne(label), []),
  accelerator: or(oneOf(['kvm', 'tcg']), 'kvm' as const),
  cpu_model: maybe(field("one of QEMU's CPU models, such as EPYC-Rome", (value) => CPU_MODEL.exec(value.trim())?.[0])),
  cpu: maybe(cores),
  ram: maybe(mebibytes(1)),
  disk: maybe(mebibytes(1)),
  forward_address: or(ipv4, '127.0.0.1'),
  migration: maybe(section({ address: ipv4, ports: or(field(PORT_RANGE, parsePortRange), MIGRATION_PORTS) })),
  ceph: maybe(section({ config: or(path, '/etc/ceph/ceph.conf'), user: or(label, CEPH_USERS.host) })),
  listen: maybe(field('HOST:PORT, or a port', parseListen)),
});

export interface AgentFile extends Partial<Size> {
  readonly name: string;
  readonly az: string;
  readonly data: string;
  readonly credentials?: string;
  readonly bridges: ReadonlyMap<string, string>;
  /** The networks that the host is on. If absent, it is on all of them. */
  readonly networks?: string[];
  readonly accelerator: 'kvm' | 'tcg';
  readonly cpuModel?: string;
  readonly forwardAddress: string;
  readonly migration?: MigrationPorts;
  readonly ceph?: CephSettings;
  readonly listen?: Listen;
  readonly warnings: readonly Problem[];
}

/** What the machine has, for the file to be checked against. */
export interface Machine {
  bridges(): Promise<readonly (string | undefined)[]>;
  addresses(): readonly string[];
  hasKvm(): Promise<boolean>;
  runsCpuModel(accelerator: AgentFile['accelerator'], model: string): Promise<boolean>;
}

export async function readAgentFile(document: Document, machine: Machine): Promise<AgentFile> {
  const reader = new Reader(document);
  const { zone: az, forward_address: forwardAddress, cpu_model: cpuModel, ...written } = reader.read(agentFileSchema);
  const bridges = new Map(written.bridges.map(([network, bridge]) => [network.trim(), bridge.trim()]));
  const present = bridges.size > 0 ? await machine.bridges() : [];
  for (const [network, bridge] of bridges) {
    if (!bridgeSchema.safeParse(bridge).success)
      reader.fail(['bridges', network], "must be a bridge's name, such as br0");
    else if (!present.includes(bridge))
      reader.fail(['bridges', network], `is ${bridge}, and this host has no such bridge`);
  }
  if (written.accelerator === 'kvm' && !(await machine.hasKvm()))
    reader.fail(
      ['accelerator'],
      'is kvm unless it is set, and KVM cannot run guests on this host. Check /dev/kvm, or accept software emulation, which is many times slower, with "accelerator: tcg"',
    );
  else if (cpuModel !== undefined && !(await machine.runsCpuModel(written.accelerator, cpuModel)))
    reader.fail(
      ['cpu_model'],
      `is ${cpuModel}, which QEMU cannot run here. "qemu-system-x86_64 -cpu help" lists the models`,
    );
  const migration = written.migration && { address: written.migration.address, ...written.migration.ports };
  if (migration && !machine.addresses().includes(migration.address))
    reader.fail(['migration', 'address'], `is ${migration.address}, and this host has no such address`);
  reader.stopIfFailed();
  const networks = [...new Set([...bridges.keys(), ...written.networks])];
  return {
    ...written,
    az,
    cpuModel,
    forwardAddress,
    migration,
    bridges,
    networks: networks.length > 0 ? networks : undefined,
    warnings: reader.warnings,
  };
}

/** Only the data folder, for work that must not depend on the host's bridges or on KVM. */
export const dataFolderIn = (document: Document): string => new Reader(document).read(agentFileSchema).data;
