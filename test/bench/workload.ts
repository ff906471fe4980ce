import { execFileSync } from 'node:child_process';
import {
  type Body,
  type ClaimRequest,
  EMPTY_CLOUD_CONFIG,
  PACE,
  type Pairs,
  type Shape,
  type Size,
} from '@billet/contracts';
import { FleetCore, fleetFromCopy } from '@billet/fleet';

/* Hosts and requests in one form, for both Billet and Nova. */

export interface HostSpec {
  readonly name: string;
  readonly capacity: Size;
  readonly architectures: string[];
  /** The metadata of each aggregate that it is in. */
  readonly aggregates: Pairs[];
}

export interface RequestSpec {
  readonly size: Size;
  readonly architecture: string;
  readonly extraSpecs: Pairs;
}

export const askNova = (mode: 'rate' | 'eligible', input: object): unknown =>
  JSON.parse(
    execFileSync('/usr/bin/python3', ['test/bench/peer_nova.py', mode], {
      input: JSON.stringify(input),
      maxBuffer: 2 ** 28,
    }).toString(),
  );

/** The scheduler's real core: what is timed includes its claims, events and answers. */
export function schedulerOver(hosts: readonly HostSpec[]): FleetCore {
  const aggregates = hosts.flatMap(({ name, aggregates: own }) =>
    own.map((metadata, i) => ({ name: `${name}-${i}`, hosts: [name], metadata, exclusive: false, overcommit: {} })),
  );
  const kind = {
    az: 'z1',
    networks: null,
    imageFormats: ['qcow2'],
    hypervisor: 'qemu',
    accelerator: 'simulated' as const,
  };
  const enrolled = hosts.map(({ name, capacity, architectures }) => ({
    facts: { name, capacity, architectures, ...kind },
    silent: false,
    failing: false,
    fate: null,
    cordoned: false,
  }));
  return new FleetCore(
    fleetFromCopy(
      { config: { ...EMPTY_CLOUD_CONFIG, aggregates }, hosts: enrolled, healing: true, disks: [], claims: [] },
      0,
    ),
    PACE,
  );
}

export const shapeOf = ({ size, architecture, extraSpecs }: RequestSpec, group: string): Shape => ({
  group,
  size,
  image: { format: 'qcow2', architecture, hypervisor: null },
  networks: [],
  extraSpecs,
  affinityGroups: [],
});

export const claimRequest = (index: number): ClaimRequest => ({
  vm: `vm-${index}`,
  instance: `instance-${index}`,
  index,
  az: 'z1',
  elsewhere: [],
  after: null,
  beside: null,
  avoid: [],
  ips: [],
  disk: null,
});

export function ask(core: FleetCore, shape: Shape, vms: ClaimRequest[]): Body<'answer'> | undefined {
  const body = {
    deployment: 'bench',
    asOf: 1,
    task: null,
    together: true,
    requests: [{ shape, vms }],
    reviews: [],
    releases: [],
    disks: [],
  };
  return core.decide([{ kind: 'ask', body }], 0).notices.find((notice) => notice.kind === 'answer')?.body;
}
