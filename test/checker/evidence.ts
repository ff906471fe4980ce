import type { DeploymentEvent, DiskView, FleetEvent, HostView, InstanceView, Recorded } from '@billet/contracts';
import type { JournalEntry } from '@billet/host';

export interface Evidence {
  /** What the hypervisors did. The events only say what was asked for, and when. */
  readonly journal: readonly JournalEntry[];
  readonly fleetEvents: readonly Recorded<FleetEvent>[];
  readonly deploymentEvents: ReadonlyMap<string, readonly Recorded<DeploymentEvent>[]>;
  /** Ids of the commands whose senders were told that they were accepted. */
  readonly acknowledged: readonly string[];
  /** What the running services say now, when all has come to rest. */
  readonly live: {
    readonly instances: readonly InstanceView[];
    readonly hosts: readonly HostView[];
    readonly disks: readonly DiskView[];
  };
  /** How long a failure may take to reach the conductor. */
  readonly blindMs: number;
}

/** Calls back at each start, with the VMs that were already running. Returns those that run at the end. */
export function atEachStart(
  journal: readonly JournalEntry[],
  look: (started: JournalEntry, running: ReadonlyMap<string, JournalEntry>) => void,
): ReadonlyMap<string, JournalEntry> {
  const running = new Map<string, JournalEntry>();
  for (const entry of journal) {
    if (entry.action === 'stop' || entry.action === 'crash') running.delete(entry.vm);
    if (entry.action !== 'start') continue;
    look(entry, running);
    running.set(entry.vm, entry);
  }
  return running;
}
