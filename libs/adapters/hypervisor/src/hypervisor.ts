import type { Duplex } from 'node:stream';
import type {
  AccessWay,
  Finding,
  HostFacts,
  ImportPiece,
  Inventory,
  KeptPlan,
  Names,
  ObservedDiskJob,
  Query,
  Reading,
  Reply,
  SimulatedLoad,
  Stamp,
} from '@billet/contracts';
import type {
  DiskJobAction,
  GuestHealth,
  Job,
  MigrationJob,
  MigrationState,
  StopOptions,
  VmPlan,
  VmState,
} from '@billet/host';

/** One host's hypervisor. Every operation is safe to repeat, and the agent runs one at a time for each VM. */
export interface Hypervisor {
  /** A new object whenever a fact changes. */
  readonly facts: HostFacts;
  /** Returns the VMs that are already there. From then on, `changed` is called when a VM changes by itself. */
  adopt(changed: (state: VmState) => void): Promise<VmState[]>;
  /**
   * The VMs on the host. One whose record cannot be read has an empty `deployment`, and `adopt` leaves it out, until
   * `create` names it.
   */
  inventory(): VmState[];
  planOf(id: string): KeptPlan | null;
  /** The host's own disks, or those of a storage pool. */
  listDisks(pool?: string): Promise<Inventory['disks']>;
  examine(): Promise<Finding[]>;
  /** Makes the VM and fetches its image, without starting it. If `abandon` cuts that short, `destroy` cleans up. */
  create(plan: VmPlan, abandon?: AbortSignal): Promise<VmState>;
  /** Starts the VM. If `abandon` cuts that short, the VM is left off. */
  start(plan: VmPlan, abandon?: AbortSignal): Promise<VmState>;
  watch(plan: VmPlan): Promise<VmState | null>;
  /** Calls the guest's drain hook, asks it to shut down, and kills it when its time is up. */
  stop(id: string, stopOptions?: StopOptions): Promise<VmState | null>;
  /** Removes the VM and its root disk, and never its persistent disk. */
  destroy(id: string): Promise<void>;
  deleteDisk(id: string, pool?: string): Promise<void>;
  /** Kills every QEMU that has a storage pool open. Their VMs count as crashed. */
  closePools(): Promise<void>;
  /** The end of what the guest wrote to its serial port. For a VM that failed, it is kept after the VM has gone. */
  console(id: string): Promise<string>;
  /** What the running ones among these VMs have used since the last call. */
  readings(ordered: () => readonly VmPlan[]): Promise<Reading[]>;
  /** Gives one deployment's DNS records to the guests' resolver. */
  setNames(names: Names): Promise<void>;
  /** Removes all other images from the host's cache, except those that back one of its VMs. */
  keepImages(sums: readonly string[]): Promise<void>;
  /** A chunk of an image in the host's cache. Null if it has no verified copy. */
  imageChunk(sha256: string, index: number): Promise<Uint8Array | null>;
  readonly migrations: Migrations;
  readonly diskJobs: DiskJobs;
  readonly access: Access | null;
  /** Reads this host's disks, for the host to which one is moving. */
  readonly disks: DiskExport | null;
  /** Fault injection. Null on a real host. */
  readonly simulation: Simulation | null;
  /** Stops watching the VMs, which keep running. */
  close(): Promise<void>;
}

/** One host's side of live migrations. While a job or a copy is under way, the agent does nothing else to that VM. */
export interface Migrations {
  /** Returns the migrations of which the host has a record. From then on, `changed` is called at each change. */
  adopt(changed: (state: MigrationState) => void): MigrationState[];
  perform(job: MigrationJob): Promise<void>;
  /** Whether the VM's guest may run on another host, so that it must not run here. */
  hasHandedOver(vm: string): boolean;
}

/** One host's snapshots, exports and imports. Whatever the agent does to a VM comes first, and fails a job in its way. */
export interface DiskJobs {
  /** From now on `changed` is called at each step of a job. */
  follow(changed: (observed: ObservedDiskJob) => void): void;
  perform(action: DiskJobAction): void;
  readExport(job: string, index: number): Promise<Reply<'exportFromHost'>>;
  writeImport(job: string, piece: ImportPiece): Promise<Reply<'importToHost'>>;
}

/** Faults on demand. Those on a VM return whether the VM was running. */
export interface Simulation {
  crash(id: string): boolean;
  reboot(id: string): boolean;
  setHealth(id: string, health: GuestHealth): boolean;
  setDiskFull(full: boolean): void;
  setLoad(load: SimulatedLoad): void;
  losePower(): void;
}

export interface Access {
  /** Opens a connection to the guest's sshd or serial port. */
  connect(id: string, way: AccessWay): Promise<Duplex>;
  certify(id: string, publicKey: string, identity: string): Promise<NonNullable<Reply<'tunnelOpen'>['login']>>;
}

export interface DiskExport {
  digest(disk: string): Promise<Reply<'diskDigest'>>;
  chunk(disk: string, index: number): Promise<Uint8Array>;
}

type BackupQuery = 'snapshotKey' | 'beginUpload' | 'uploadPart' | 'endUpload' | 'snapshotFile';

/** Asks the scheduler for leave to use one file of the backup store. */
export type BackupAccess = <Name extends BackupQuery>(
  name: Name,
  query: Omit<Query<Name>, 'host'>,
) => Promise<Reply<Name>>;

/** How a host fetches what is kept elsewhere: images, guest data, snapshots and other hosts' disks. */
export interface Supplies {
  /** One chunk of an image or of guest data. Null past the end. With `fromPeers`, it may come from another host. */
  chunk(
    kind: Query<'fetchChunk'>['kind'],
    hash: string,
    index: number,
    fromPeers?: boolean,
  ): Promise<Uint8Array | null>;
  /** Says that this host has an image, for other hosts to fetch. */
  offerImage(sha256: string): void;
  disksOf(host: string): DiskExport;
  readonly backups: BackupAccess;
}

/** The newest stamp that a host has seen from each deployment. It has to outlive the agent. */
export interface StampStore {
  /** Every deployment's stamp, leaving out any that cannot be read. */
  read(): Promise<[deployment: string, stamp: Stamp][]>;
  write(deployment: string, stamp: Stamp): Promise<void>;
  examine(): Finding[];
}

export async function perform(hypervisor: Hypervisor, job: Job, abandon?: AbortSignal): Promise<VmState | null> {
  if ('plan' in job) return hypervisor[job.action](job.plan, abandon);
  if (job.action === 'stop') return hypervisor.stop(job.id, job.stopOptions);
  if (job.action === 'delete-disk') await hypervisor.deleteDisk(job.id, job.pool);
  else await (job.action === 'destroy' ? hypervisor.destroy(job.id) : hypervisor.closePools());
  return null;
}

export async function stopAll(hypervisor: Hypervisor): Promise<void> {
  const running = hypervisor.inventory().filter(({ status }) => status === 'running');
  await Promise.all(running.map(({ id }) => hypervisor.stop(id)));
}
