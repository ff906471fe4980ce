import {
  type Aggregate,
  type CloudConfig,
  entry,
  type HostFacts,
  type Resource,
  RESOURCES,
  type Size,
} from '@billet/contracts';

export type Metadata = ReadonlyMap<string, readonly string[]>;

/** A host's limits and aggregates, as the cloud config sets them. */
export interface HostConfig {
  /** What is left for VMs once the host has its own reserve. */
  readonly physical: Size;
  /** The same, after overcommit. */
  readonly limit: Size;
  readonly aggregates: readonly { readonly name: string; readonly exclusive: boolean; readonly metadata: Metadata }[];
  readonly metadata: Metadata;
}

export interface Host {
  readonly name: string;
  facts: HostFacts;
  config: HostConfig;
  silent: boolean;
  cordoned: boolean;
  /** Whether the host is barred from the storage pools, or may be. */
  barred: boolean;
  /** Whether the host recently failed to create a VM. */
  failing: boolean;
  readonly used: Size;
  /** How many claims hold room on the host. */
  vms: number;
  /** VMs by affinity group. */
  readonly members: Map<string, number>;
  /** The same, without VMs that are being replaced. */
  readonly stayingMembers: Map<string, number>;
  /** VMs by DEPLOYMENT/GROUP, without those that are being replaced. */
  readonly stayingVms: Map<string, number>;
}

/** As in Nova, a value with commas is a list. */
function metadataOf(aggregates: readonly Aggregate[]): Metadata {
  const metadata = new Map<string, string[]>();
  for (const [key, values] of aggregates.flatMap((aggregate) => aggregate.metadata)) {
    entry(metadata, key, () => []).push(...values.split(',').map((value) => value.trim()));
  }
  return metadata;
}

export function aggregatesByHost(config: CloudConfig): Map<string, Aggregate[]> {
  const byHost = new Map<string, Aggregate[]>();
  for (const aggregate of config.aggregates) {
    for (const host of new Set(aggregate.hosts)) entry(byHost, host, () => []).push(aggregate);
  }
  return byHost;
}

export function hostConfigOf(facts: HostFacts, config: CloudConfig, aggregates: readonly Aggregate[]): HostConfig {
  const physical = { cpu: 0, ram: 0, disk: 0 };
  const limit = { ...physical };
  for (const resource of RESOURCES) {
    const overrides = aggregates.flatMap(({ overcommit }) => overcommit[resource] ?? []);
    // Where aggregates disagree, the lowest ratio wins.
    const ratio = overrides.length > 0 ? Math.min(...overrides) : config.scheduler.overcommit[resource];
    physical[resource] = Math.max(0, facts.capacity[resource] - config.scheduler.reserved[resource]);
    // The small addition stops floating point from rounding 100 × 1.15 down to 114.
    limit[resource] = Math.floor(physical[resource] * ratio + 1e-6);
  }
  return {
    physical,
    limit,
    aggregates: aggregates.map((one) => ({ name: one.name, exclusive: one.exclusive, metadata: metadataOf([one]) })),
    metadata: metadataOf(aggregates),
  };
}

export const newHost = (facts: HostFacts, config: HostConfig): Host => ({
  name: facts.name,
  facts,
  config,
  silent: false,
  cordoned: false,
  barred: false,
  failing: false,
  used: { cpu: 0, ram: 0, disk: 0 },
  vms: 0,
  members: new Map(),
  stayingMembers: new Map(),
  stayingVms: new Map(),
});

/** What the hypervisor itself would take of a resource, with `more` VMs than the host has now. */
export const overheadOf = ({ facts, vms }: Host, resource: Resource, more = 1): number =>
  resource === 'ram' ? (facts.vmOverhead ?? 0) * (vms + more) : 0;
