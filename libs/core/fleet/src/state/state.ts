import {
  type Bar,
  bug,
  type CloudConfig,
  type Disk,
  type DiskJob,
  type DiskPolicy,
  EMPTY_CLOUD_CONFIG,
  emptyStream,
  type Fate,
  type GrantedClaim,
  type Image,
  type Outage,
  type PoolRoom,
  type Quota,
  type Shape,
  type Snapshot,
  type SnapshotOutcome,
  type StreamState,
  type Task,
} from '@billet/contracts';
import type { Host } from '@billet/placement';

export interface FleetHost extends Host {
  /** The order and time of health-signal's last verdict on the host. */
  order: number;
  since: number;
  failedAt: number;
  /**
   * Whether the host is cordoned with nothing running on it. It may then be powered off, so its silence is no alarm.
   */
  drained: boolean;
  fate: Fate | null;
  /** Why the last try to fence the host failed. */
  fenceError: string | null;
  /** How many of its claims have a disk in a storage pool. */
  pooledVms: number;
}

export interface Claim {
  grant: GrantedClaim;
  readonly deployment: string;
  shape: Shape;
  /** Whether the VM is gone, and the claim holds only the addresses of a stopped instance. */
  parked: boolean;
  /** Claims that name this one as `after` or `beside`. */
  successors: readonly Claim[];
  /** When its VM was first placed. `billet explain` replays the fleet from the checkpoint before. */
  placedAt: number;
}

export interface Drain {
  readonly task: Task;
  readonly hosts: ReadonlySet<string>;
  /** How many claims are left on those hosts. */
  claims: number;
  readonly disks: DiskPolicy;
  readonly until: number | null;
  /** Whether the drain migrates VMs, whatever the cloud config says. */
  readonly live: boolean;
  /** For a consolidation: by VM, the host that its successor is to go to. */
  readonly targets: ReadonlyMap<string, string>;
  /** By host, the VMs that a consolidation moves off hosts which stay in use. */
  readonly shifts: ReadonlyMap<string, readonly string[]>;
  /** The deployments that had VMs on the drained hosts. */
  readonly deployments: ReadonlySet<string>;
  /** What the task's log last said about each instance that is held up. */
  readonly told: Map<string, string>;
}

export interface OpenDiskJob {
  readonly job: DiskJob;
  readonly host: string;
  readonly deadline: number;
  readonly task: string | null;
  /** The deployment that waits for the outcome. Null if the fleet's own task does. */
  readonly askedBy: string | null;
  /** The MiB that are claimed for it on its host. Null until the host has said what it needs. */
  scratch: number | null;
}

/** What is still to be removed from the backup store, of a snapshot that was deleted or never finished. */
export interface Erasure {
  readonly snapshot: string;
  readonly disk: string;
  /** Each goes unless another snapshot is made of it. */
  readonly files: readonly string[];
  readonly task: string | null;
}

export interface Fleet extends StreamState {
  config: CloudConfig | null;
  images: Image[];
  /** By task, the checksum of the image that it deleted. */
  readonly deletedImages: Map<string | null, string>;
  readonly hosts: Map<string, FleetHost>;
  readonly claims: Map<string, Claim>;
  readonly disks: Map<string, Disk>;
  /** The VMs that hold each address and each disk. There are two only while one waits for the other to stop. */
  readonly holders: Map<string, readonly string[]>;
  /** VMs by affinity group, over all hosts. */
  readonly members: Map<string, number>;
  /** By host, the claims of the migrations that it has a copy for, or is to get one from. */
  readonly migrations: Map<string, Set<Claim>>;
  readonly usage: Map<string, Required<Quota>>;
  /** By deployment, the MiB of its persistent disks that are not being deleted. */
  readonly diskUse: Map<string, number>;
  /** By deployment, its team. A deployment that is deleted stays its team's. */
  readonly teams: Map<string, string>;
  /** The newest version of each deployment whose ask changed something. */
  readonly asOf: Map<string, number>;
  readonly deletingDisks: Set<Disk>;
  /** By open task, the disk whose deletion it waits for. */
  readonly deletions: Map<string, string>;
  readonly diskJobs: Map<string, OpenDiskJob>;
  readonly snapshots: Map<string, Snapshot>;
  /** The same by disk, oldest first. */
  readonly snapshotsOfDisk: Map<string, readonly Snapshot[]>;
  readonly erasures: Map<string, Erasure>;
  /** By disk, the outcome of the last snapshot that its deployment asked for, which may ask again. */
  readonly lastOutcomes: Map<string, SnapshotOutcome>;
  /** By pool, its room, and the MiB that its disks take. */
  readonly pools: Map<string, PoolRoom>;
  readonly poolUse: Map<string, number>;
  /** By host. */
  readonly bars: Map<string, Bar>;
  readonly failingHosts: Set<FleetHost>;
  readonly writtenOff: Set<FleetHost>;
  /** Hosts that have come back in another zone. */
  readonly rezoned: Set<FleetHost>;
  /** Drains in progress, by task. */
  readonly drains: Map<string, Drain>;
  /** Hosts on which VMs that were stopped in place stay stopped, until they are uncordoned. */
  readonly stoppedInPlace: Set<string>;
  healing: boolean;
  outage: Outage | null;
  outageEndedAt: number;
  /** For the placer: hosts whose load changed, and whether it has to be built anew. */
  readonly changedHosts: Set<FleetHost>;
  rearranged: boolean;
}

export const emptyFleet = (): Fleet => ({
  ...emptyStream(),
  config: null,
  images: [],
  deletedImages: new Map(),
  hosts: new Map(),
  claims: new Map(),
  disks: new Map(),
  holders: new Map(),
  members: new Map(),
  migrations: new Map(),
  usage: new Map(),
  diskUse: new Map(),
  teams: new Map(),
  asOf: new Map(),
  deletingDisks: new Set(),
  deletions: new Map(),
  diskJobs: new Map(),
  snapshots: new Map(),
  snapshotsOfDisk: new Map(),
  erasures: new Map(),
  lastOutcomes: new Map(),
  pools: new Map(),
  poolUse: new Map(),
  bars: new Map(),
  failingHosts: new Set(),
  writtenOff: new Set(),
  rezoned: new Set(),
  drains: new Map(),
  stoppedInPlace: new Set(),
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

export const isLost = (fleet: Fleet, disk: Disk): boolean =>
  disk.pool === undefined && hostOf(fleet, disk.host).fate === 'forgotten';
