import type { BilletEvent, EventFilter, Recorded } from '@billet/contracts';

/* Which events concern an instance or a host. Events name VMs, instances and disks by id, so each stream is followed from its start. */

type Event = Recorded<BilletEvent>;

/** Returns the event, cut down to what was asked for, or null if it has nothing about that. */
export type Selector = (event: Event) => Event | null;

/** Keeps the items of a list that pass, and the event only if some do. */
function narrowed<E extends Event, Key extends keyof E>(
  event: E,
  key: Key,
  passes: (item: E[Key] extends readonly (infer Item)[] ? Item : never) => boolean,
): E | null {
  const items = (event[key] as never[]).filter(passes);
  return items.length > 0 ? { ...event, [key]: items } : null;
}

/** The name and host of each instance and VM, as of the last event that was taken. */
class Whereabouts {
  /** GROUP/INDEX, by instance. */
  readonly labels = new Map<string, string>();
  private readonly owners = new Map<string, string>();
  /** By the id of a VM, an instance or a disk. */
  readonly hosts = new Map<string, string>();

  take(event: Event): void {
    if (event.type === 'InstanceAdded' || event.type === 'InstanceMigrated')
      this.labels.set(event.instance, `${event.group}/${event.index}`);
    else if (event.type === 'VmRequested' || event.type === 'VmAdopted') this.owners.set(event.vm, event.instance);
    else if (event.type === 'VmPlaced') this.hosts.set(event.vm, event.host);
    else if (event.type === 'VmSeated') this.hosts.set(this.instanceOf(event) ?? '', this.hosts.get(event.vm) ?? '');
    else if (event.type === 'DisksFound') for (const { id, host } of event.disks) this.hosts.set(id, host);
    else if (event.type === 'DiskJobBegan') this.hosts.set(event.job.id, event.host);
    else if (event.type === 'ClaimsGranted')
      for (const { vm, disk, host } of event.claims)
        for (const id of disk ? [vm, disk.id] : [vm]) this.hosts.set(id, host);
  }

  instanceOf(event: Event): string | undefined {
    return 'instance' in event ? event.instance : 'vm' in event ? this.owners.get(event.vm) : undefined;
  }
}

/**
 * Selects an instance's events. GROUP/INDEX means whichever instance had that name at the time, and also `holder`,
 * which has it now, under its earlier names.
 */
function onInstance(wanted: string, holder: string | undefined, known: Whereabouts): Selector {
  const isIt = (id: string | undefined): boolean =>
    id !== undefined && (id === holder || wanted.endsWith(`/${id}`) || known.labels.get(id) === wanted);
  const names = new Set([wanted]);
  return (event) => {
    if (
      event.type === 'InstancesHeld' ||
      event.type === 'RecreateRequested' ||
      event.type === 'RestartRequested' ||
      event.type === 'SnapshotsWanted'
    ) {
      const one = narrowed(event, 'instances', isIt);
      const fresh = 'freshDisks' in event && { freshDisks: event.freshDisks?.filter(isIt) };
      return one && { ...one, ...fresh, about: known.labels.get(one.instances[0] ?? '') ?? null };
    }
    // A rename is the last event under the old name.
    if (isIt(known.instanceOf(event)) || event.about === wanted) {
      if (event.about !== null) names.add(event.about);
      return event;
    }
    const failure = event.type === 'TaskEnded' ? event.failure : null;
    return failure && 'instance' in failure && names.has(failure.instance) ? event : null;
  };
}

function onHost(wanted: string, known: Whereabouts): Selector {
  const isIt = (name: string): boolean => name === wanted;
  const isOnIt = (id: string): boolean => known.hosts.get(id) === wanted;
  const tasks = new Set<string>();
  return (event) => {
    switch (event.type) {
      case 'TaskAccepted':
        if (event.hosts?.includes(wanted)) tasks.add(event.id);
        return tasks.has(event.id) ? { ...event, hosts: [wanted] } : null;
      case 'TaskFaltered':
      case 'TaskEnded':
      case 'DrainBegan':
        return tasks.has(event.id) ? event : null;
      case 'HostsHeard':
        return narrowed(event, 'hosts', ({ facts }) => isIt(facts.name));
      case 'HostsFellSilent':
        return narrowed(event, 'hosts', ({ name }) => isIt(name));
      case 'HostsDrained':
        return narrowed({ ...event, disks: event.disks.filter(isOnIt) }, 'hosts', isIt);
      case 'HostsWrittenOff':
      case 'HostsCordoned':
      case 'HostsUncordoned':
      case 'DrainJoined':
      case 'DrainLeft':
        return narrowed(event, 'hosts', isIt);
      case 'DrainHeldUp':
        return narrowed(event, 'stragglers', ({ host }) => isIt(host));
      case 'ClaimsGranted':
        return narrowed(event, 'claims', ({ host }) => isIt(host));
      case 'ClaimsReleased':
        return narrowed(event, 'releases', ({ vm }) => isOnIt(vm));
      case 'DisksReturned':
        return narrowed(event, 'disks', ({ disk }) => isOnIt(disk));
      case 'DisksFound':
        return narrowed(event, 'disks', ({ host }) => isIt(host));
      case 'ScratchClaimed':
      case 'DiskJobFailed':
      case 'DiskExported':
      case 'DiskImported':
        return isOnIt(event.job) ? event : null;
      case 'DiskJobBegan':
        return isIt(event.host) ? event : null;
      case 'SnapshotTaken':
        return isOnIt(event.snapshot.id) ? event : null;
      case 'DiskDeletionOrdered':
      case 'DiskDeleted':
        return isOnIt(event.disk) ? event : null;
      case 'InstancesHeld':
      case 'RecreateRequested':
      case 'RestartRequested':
      case 'SnapshotsWanted':
        return narrowed(event, 'instances', isOnIt);
      case 'InstanceFailed':
      case 'EvictionBlocked':
        return ('host' in event.failure ? isIt(event.failure.host) : isOnIt(event.instance)) ? event : null;
      default:
        return ('host' in event ? isIt(event.host) : 'vm' in event && isOnIt(event.vm)) ? event : null;
    }
  };
}

/**
 * A selector for the filter. Give it every event of one stream, in order. `holder` is the id of the instance that now
 * has the filter's name.
 */
export function selectorFor({ instance, host, task, since, until }: EventFilter, holder?: string): Selector {
  const known = new Whereabouts();
  const selectors = [
    ...(instance === undefined ? [] : [onInstance(instance, holder, known)]),
    ...(host === undefined ? [] : [onHost(host, known)]),
  ];
  return (event) => {
    if (selectors.length > 0) known.take(event);
    const kept = selectors.reduce<Event | null>((left, select) => left && select(left), event);
    const inTime = event.at >= (since ?? 0) && event.at <= (until ?? Infinity);
    return inTime && (task === undefined || event.task === task) ? kept : null;
  };
}
