import type { Duplex } from 'node:stream';
import type { AccessWay, Finding, HostFacts, Inventory, Names, Query, Reply, Stamp } from '@billet/contracts';
import type { GuestHealth, Job, Parting, VmPlan, VmState } from '@billet/host';

/** One host's hypervisor. Every operation is safe to repeat, and the agent runs one at a time for each VM. */
export interface Hypervisor {
  readonly facts: HostFacts;
  /** The VMs that are already there. From now on, what happens to a VM by itself is told to `changed`. */
  adopt(changed: (state: VmState) => void): Promise<VmState[]>;
  /** A VM whose record cannot be read has an empty `deployment`, and `adopt` leaves it out, until `create` names it. */
  inventory(): VmState[];
  listDisks(): Promise<Inventory['disks']>;
  examine(): Promise<Finding[]>;
  /** Makes the VM and secures its image, and does not start it. If `abandon` cuts it short, `destroy` clears up. */
  create(plan: VmPlan, abandon?: AbortSignal): Promise<VmState>;
  /** If `abandon` cuts it short, the VM is left off. */
  start(plan: VmPlan, abandon?: AbortSignal): Promise<VmState>;
  watch(plan: VmPlan): Promise<VmState | null>;
  /** Calls the guest's drain hook, asks it to shut down, and ends it when its time is up. */
  stop(id: string, parting?: Parting): Promise<VmState | null>;
  /** Removes the VM and its root disk, and never its persistent disk. */
  destroy(id: string): Promise<void>;
  deleteDisk(id: string): Promise<void>;
  /** The end of what the guest wrote to its serial port. For a VM that failed, it is kept after the VM has gone. */
  console(id: string): Promise<string>;
  /** The processor time that a running VM has used since it started. Null for a driver whose VMs use none. */
  readonly cpuMs: ((id: string) => Promise<number | null>) | null;
  /** For its guests' resolver. */
  setNames(names: Names): Promise<void>;
  /** Removes the other images from its cache, except those that a VM of its own rests on. */
  keepImages(sums: readonly string[]): Promise<void>;
  readonly access: Access | null;
  /** For the host to which a disk is moving. */
  readonly disks: DiskExport | null;
  /** Null on a real host. */
  readonly simulation: Simulation | null;
  /** Lets go of the VMs, which keep running. */
  close(): Promise<void>;
}

/** Faults on demand. The two on a VM return whether it was running. */
export interface Simulation {
  crash(id: string): boolean;
  setHealth(id: string, health: GuestHealth): boolean;
  losePower(): void;
}

export interface Access {
  /** To the guest's sshd or serial port. */
  connect(id: string, way: AccessWay): Promise<Duplex>;
  certify(id: string, publicKey: string, identity: string): Promise<NonNullable<Reply<'tunnelOpen'>['login']>>;
}

export interface DiskExport {
  digest(disk: string): Promise<Reply<'diskDigest'>>;
  chunk(disk: string, index: number): Promise<Uint8Array>;
}

/** How a host gets at what is kept elsewhere. */
export interface Supplies {
  /** Null: past the end. */
  chunk(kind: Query<'fetchChunk'>['kind'], hash: string, index: number): Promise<Uint8Array | null>;
  disksOf(host: string): DiskExport;
}

/** The newest stamp that a host has seen from each deployment. It has to outlive the agent. */
export interface StampBook {
  /** Leaves out a stamp that cannot be read. */
  read(): Promise<[deployment: string, stamp: Stamp][]>;
  write(deployment: string, stamp: Stamp): Promise<void>;
  examine(): Finding[];
}

export async function perform(hypervisor: Hypervisor, job: Job, abandon?: AbortSignal): Promise<VmState | null> {
  if ('plan' in job) return hypervisor[job.action](job.plan, abandon);
  if (job.action === 'stop') return hypervisor.stop(job.id, job.parting);
  await (job.action === 'destroy' ? hypervisor.destroy(job.id) : hypervisor.deleteDisk(job.id));
  return null;
}

export async function stopAll(hypervisor: Hypervisor): Promise<void> {
  const running = hypervisor.inventory().filter(({ status }) => status === 'running');
  await Promise.all(running.map(({ id }) => hypervisor.stop(id)));
}
