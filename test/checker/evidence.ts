import type { BackendView, DiskView, Failure, HostFacts, HostView, InstanceView } from '@billet/contracts';
import type { WrittenConfig, WrittenManifest } from './written';

/* All that the checker is given. Times are milliseconds since 1970. */

/** One thing that a hypervisor did, as docs/running.md describes the journal. */
export interface JournalEntry {
  readonly time: number;
  readonly action: 'start' | 'ready' | 'unhealthy' | 'crash' | 'stop' | 'fail' | 'delete-disk' | 'migrate';
  readonly host: string;
  readonly vm: string;
  readonly deployment: string;
  /** GROUP/ID. */
  readonly instance: string;
  readonly image: string;
  readonly cpu: number;
  readonly ram: number;
  readonly ips: readonly string[];
  readonly disk: string | null;
  readonly root_disk: number;
  readonly disk_size: number;
  readonly pool?: string;
  readonly copy_of?: string;
  readonly restored_from?: string;
  readonly from?: string;
}

/** A command as the operator wrote it. Which fields it has depends on its type, as in docs/bus.md. */
export interface Request {
  readonly type: string;
  readonly force?: boolean;
  readonly manifest?: WrittenManifest;
  readonly config?: WrittenConfig;
  readonly group?: string;
  readonly instance?: string | null;
  readonly count?: number;
  readonly vmType?: string;
  readonly disk?: string;
  readonly snapshot?: string;
  readonly freshDisk?: boolean;
  readonly reattach?: boolean;
  readonly host?: string;
  readonly hosts?: readonly string[];
  readonly zone?: string | null;
  readonly on?: boolean;
  /** From the plan that the operator confirmed: how many VMs were to stop, and which disks to be orphaned. */
  readonly confirmed?: { readonly stops: number; readonly orphans: readonly string[] };
}

/** A line of a task's log. `order` sorts the lines of one deployment, of which many may share a time. */
export type Progress = { readonly at: number; readonly order: number } & (
  | { readonly step: 'accepted' | 'ended' }
  /** As `billet history` lists it. `restores` is the revision that a rollback returns to. */
  | { readonly step: 'revision'; readonly revision: number; readonly restores: number | null }
  | { readonly step: 'failed'; readonly rollsBack: boolean }
);

/** A command, and what the operator was told of it. */
export interface Command extends Request {
  readonly id: string;
  /** Null for a command to the fleet. */
  readonly deployment: string | null;
  /** The ids of the instances that its GROUP or GROUP/INDEX stood for when it was accepted. */
  readonly instances: readonly string[];
  readonly at: number;
  /** Infinity while it runs. */
  readonly endedAt: number;
  /** `refused`: it failed at once, and is said to have changed nothing. */
  readonly outcome: 'running' | 'done' | 'refused' | 'failed';
  readonly failure: Failure | null;
  readonly log: readonly Progress[];
}

/** How `billet instances` listed one instance over time. The journal has only its id. */
export interface Listing {
  readonly id: string;
  readonly deployment: string;
  /** One more for each rename of its group. */
  readonly names: readonly { readonly since: number; readonly group: string; readonly index: number }[];
  /** Infinity while it is listed. */
  readonly removedAt: number;
  /** When a VM was asked for on its behalf. An attempt that finds no host leaves nothing in the journal. */
  readonly attempts: readonly number[];
  /** The same times by VM, since an instance may have two attempts under way. */
  readonly requestedAt: Map<string, number>;
  /** The VMs whose start a host has reported. */
  readonly reported: Set<string>;
  /** When a migration's source had a VM paused and handed over, until it was given back. The journal does not show that. */
  readonly handovers: { readonly vm: string; readonly from: number; until: number }[];
}

/** A fault that the test caused. */
export interface Disturbance {
  /**
   * `unreachable`: messages did not get through. `hanging`: creates or starts did not finish. `sickness`: a guest was
   * made unhealthy. `shutdown`: `billet down` stopped the guests. `storage`: Ceph or the backup store did not answer.
   */
  readonly kind: 'unreachable' | 'hanging' | 'sickness' | 'shutdown' | 'storage';
  /** Null: a service, or no host in particular. */
  readonly host: string | null;
  readonly from: number;
  readonly until: number;
}

interface Views {
  readonly instances: readonly InstanceView[];
  readonly hosts: readonly HostView[];
  readonly disks: readonly DiskView[];
}

export interface Evidence {
  /** What the hypervisors did. */
  readonly journal: readonly JournalEntry[];
  /** One for each time that a command was accepted. */
  readonly commands: readonly Command[];
  /** Ids of the commands whose senders were told that they were accepted. */
  readonly acknowledged: readonly string[];
  readonly listings: readonly Listing[];
  /** What each host has said of itself. */
  readonly hostFacts: readonly { readonly since: number; readonly facts: HostFacts }[];
  readonly disturbances: readonly Disturbance[];
  /** When Ceph took no requests from a host. */
  readonly bars: readonly { readonly host: string; readonly from: number; readonly until: number }[];
  /** What the running services say at the end, and what the stored events alone give. */
  readonly live: Views & { readonly backends: readonly BackendView[] };
  readonly rebuilt: Views;
  /** The scheduler's claims at the end. One for a hard-stopped instance holds addresses, and no room. */
  readonly claims: readonly { vm: string; instance: string; host: string; holdsRoom: boolean }[];
  readonly now: number;
  /** Outside a disturbance, how long news may take to reach the conductor, or an order to take effect. */
  readonly lagMs: number;
}
