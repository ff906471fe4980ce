import type { Image } from '@billet/contracts';
import type { JournalEntry, VmPlan } from '@billet/host';
import type { PersistentDisks } from '../disks/persistent-disks';
import type { Guest } from '../guests/guest';
import type { GuestRecord } from '../guests/guest-record';
import type { Firewall } from '../network/firewall';
import type { Incoming } from './incoming';

/** What migrations need from the rest of the hypervisor. */
export interface MigrationHost {
  readonly name: string;
  readonly dataFolder: string;
  readonly vmsFolder: string;
  readonly forwardAddress: string;
  readonly guests: ReadonlyMap<string, Guest>;
  readonly disks: PersistentDisks;
  readonly firewall: Firewall;
  isDiskFull(): boolean;
  imagePath(image: Image, abandon: AbortSignal): Promise<string>;
  /** Keeps the VM's image and its link's address for it until the work has ended. */
  reserving(plan: VmPlan, work: Promise<void>): Promise<void>;
  /** Starts a paused QEMU like the source's, and connects its networks. Returns the VM's record for this host. */
  startIncoming(
    plan: VmPlan,
    migration: string,
    incoming: Incoming,
    source: GuestRecord,
    abandon: AbortSignal,
  ): Promise<GuestRecord>;
  /** Writes the `migrate` line. Returns what the VM's record is to have as its last. */
  journalArrival(plan: VmPlan, migration: string, from: string, last: JournalEntry | null): JournalEntry;
  adoptArrived(plan: VmPlan): Promise<void>;
  /** Has a guest that was handed over watched again. */
  watchAgain(guest: Guest): Promise<void>;
  destroy(vm: string): Promise<void>;
  /** Runs the work once no disk job has the guest's disk. One that has it fails, for this reason. */
  withDiskOf<T>(guest: Guest, reason: string, work: () => Promise<T>): Promise<T>;
}
