import {
  bug,
  type CloudConfig,
  type Disk,
  EMPTY_CLOUD_CONFIG,
  type Fate,
  type GrantedClaim,
  type Image,
  type Outage,
  type Quota,
  type Shape,
  type StreamState,
} from '@billet/contracts';
import type { Host } from '@billet/placement';

export interface FleetHost extends Host {
  /** The order and time of health-signal's last verdict. */
  order: number;
  since: number;
  failedAt: number;
  vms: number;
  fate: Fate | null;
  /** Why the last try to fence it failed. */
  fenceError: string | null;
}

export interface Claim {
  readonly grant: GrantedClaim;
  readonly deployment: string;
  shape: Shape;
  /** Its VM is gone, and it holds only addresses, for a stopped instance. */
  parked: boolean;
  /** Claims that name this one as `after` or `beside`. */
  successors: readonly Claim[];
}

export interface Fleet extends StreamState {
  config: CloudConfig | null;
  readonly images: Image[];
  readonly hosts: Map<string, FleetHost>;
  readonly claims: Map<string, Claim>;
  readonly disks: Map<string, Disk>;
  /** The VMs that hold each address and each disk. There are two only while one waits for the other to stop. */
  readonly holders: Map<string, readonly string[]>;
  /** VMs by affinity group, over all hosts. */
  readonly members: Map<string, number>;
  readonly usage: Map<string, Required<Quota>>;
  /** The newest version of each deployment whose ask changed something. */
  readonly asOf: Map<string, number>;
  readonly deletingDisks: Set<Disk>;
  readonly failingHosts: Set<FleetHost>;
  readonly writtenOff: Set<FleetHost>;
  healing: boolean;
  outage: Outage | null;
  outageEndedAt: number;
  /** For the placer: hosts whose load changed, and whether it has to be built anew. */
  readonly changedHosts: Set<FleetHost>;
  rearranged: boolean;
}

export const emptyFleet = (): Fleet => ({
  version: 0,
  tasks: new Map(),
  openTasks: new Set(),
  config: null,
  images: [],
  hosts: new Map(),
  claims: new Map(),
  disks: new Map(),
  holders: new Map(),
  members: new Map(),
  usage: new Map(),
  asOf: new Map(),
  deletingDisks: new Set(),
  failingHosts: new Set(),
  writtenOff: new Set(),
  healing: true,
  outage: null,
  outageEndedAt: 0,
  changedHosts: new Set(),
  rearranged: true,
});

export const configOf = (fleet: Fleet): CloudConfig => fleet.config ?? EMPTY_CLOUD_CONFIG;

export const hostOf = (fleet: Fleet, name: string): FleetHost => fleet.hosts.get(name) ?? bug(`unknown host ${name}`);

export const claimOf = (fleet: Fleet, vm: string | null): Claim | undefined =>
  vm === null ? undefined : fleet.claims.get(vm);

export const isLost = (fleet: Fleet, disk: Disk): boolean => hostOf(fleet, disk.host).fate === 'forgotten';
